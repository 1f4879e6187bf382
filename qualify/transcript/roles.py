"""What stays the same in an agent's system prompt when the date or the task in it changes."""

import re
from typing import NamedTuple

_END_CHARS = 4000  # Of a longer prompt, only both ends are compared. Its middle is mostly documents.
_MOST_NAME_CHARS = 48
_SHORTEST_TASK = 9  # A shorter one may be in the prompt by chance.
_SHORTEST_OPENING = 16  # A task's label before this many characters would leave too little to compare.
_WORDS = r"[A-Za-z][A-Za-z_-]{0,23}(?: [A-Za-z][A-Za-z_-]{0,23}){0,3}?"
_KINDS = (
    "agent|assistant|specialist|expert|bot|manager|supervisor|analyst|writer|researcher|reviewer|planner|critic|editor"
    "|engineer|representative|worker|coordinator|orchestrator|router|translator|checker|desk|team|officer|clerk"
)
_GENERIC = (
    r"an?|the|our|ai|helpful|friendly|useful|smart|polite|concise|virtual|intelligent|very|and|assistant|agent|bot"
)
# "Your name is Ada" and "You are the billing agent", in the order of how surely each names the agent.
# They leave out the Y, which may be in either case.
_INTRODUCTIONS = [
    re.compile(r"our (?:internal )?name is [\"'`]?(?P<name>[A-Za-z][\w-]{0,31})"),
    re.compile(
        rf"ou(?: are|'re) (?P<name>(?:{_WORDS} )??(?i:{_KINDS})\b|{_WORDS}(?=[.,:;!\n]|$))(?P<rest>[^.,:;!\n]{{0,80}})"
    ),
]
_NOT_A_ROLE = re.compile(
    rf"^(?!.*(?:{_KINDS})$)\w+ing \w"  # As in "helping Jane".
    r"|\b(?:not|now|given|sure|done|to|with|for|of|in|on|at|by|from)\b"
)
_CONDITION = re.compile(r"(?i)\b(?:if|when|whenever|once|until|unless|after) y\Z")  # As in "if you are unsure".
_CALENDAR = (
    "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?"
    "|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|[ap]m"
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# What differs from run to run: a UUID, a word with a digit in it, or the name of a day or a month.
_CHANGING = re.compile(rf"\b(?:{_UUID}|[^\W\d]*+\d\w*+|(?:{_CALENDAR})\b)")
# A label such as "Question:", after which a prompt holds this run's task.
_TASK = re.compile(
    r"(?<!your )\b(?:task|question|request|query|goal|topic|context|ticket|input|message|issue|problem|customer|user"
    r"|asked|says?|said|wrote|history|memory|notes?)\b[\w' ]{0,20}:"
)


class Role(NamedTuple):
    """Who a system prompt says its agent is."""

    name: str  # A word or a few, or none if the prompt gives its agent no name.
    key: str  # Equal for the prompts of one agent.


def role_of(prompt: str, task: str = "") -> Role:
    """Return the role that the prompt introduces, as in "You are the billing agent".

    If it introduces none, the role is the prompt's words, less the task and others that tend to change.
    """
    if len(task) >= _SHORTEST_TASK and task != prompt:
        prompt = prompt.replace(task, " ")
    if len(prompt) > 2 * _END_CHARS:
        prompt = f"{prompt[:_END_CHARS]}\n{prompt[-_END_CHARS:]}"
    lowered = prompt.lower()
    labels = (found.start() for found in _TASK.finditer(lowered) if found.start() >= _SHORTEST_OPENING)
    task_start = min(labels, default=len(prompt))
    for text in (prompt[:task_start], prompt):
        if role := _introduction(text):
            return role
    return Role("", _steady(lowered[:task_start]))


def _introduction(prompt: str) -> Role | None:
    """Return the role in the prompt's surest introduction, if it has one."""
    for pattern in _INTRODUCTIONS:
        for found in pattern.finditer(prompt):
            if _CONDITION.search(prompt, max(0, found.start() - 12), found.start()):
                continue
            words = [word for word in found["name"].lower().split() if not re.fullmatch(_GENERIC, word)]
            rest = found.groupdict().get("rest", "").strip().lower()
            if re.fullmatch(r"#?\d{1,2}", rest):  # As in "worker 2".
                words = [*(words or ["agent"]), rest.lstrip("#")]
                rest = ""
            if words and not _NOT_A_ROLE.search(" ".join(words)):
                name = "-".join(words).rstrip("-_")  # Never cut, since a fact is hidden only where all of it stands.
                return Role(name if len(name) <= _MOST_NAME_CHARS else "", f"{' '.join(words)}|{_steady(rest)}")
    return None


def steady_parts(phrase: str) -> list[str]:
    """Split a phrase at its dates, numbers and ids. A number that ends an introduction, as in "worker 2", stays."""
    if re.fullmatch(r"(?i)you\D* #?\d{1,2}", phrase):
        return [phrase]
    return re.split(rf"(?i)(?:\w+-)*(?:{_CHANGING.pattern})", phrase)


def _steady(text: str) -> str:
    """Return the text's words, less those that differ from run to run."""
    return " ".join(re.findall(r"\w+", _CHANGING.sub("", text)))
