"""Who made each call, where many agents share one key. It is read from requests, so it is evidence about prompts."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from qualify.transcript.calls import ModelCall
from qualify.transcript.roles import role_of
from qualify.wire.shapes import system_prompt

_RESERVED_NAMES = ("input", "output", "program", "plant")  # Reports use these for what is no agent.

_role_of = lru_cache(64)(role_of)


@dataclass(eq=False)
class Agent:
    """One agent of a run, with the calls that were made with its system prompt."""

    name: str
    inferred: bool  # No user declared it.
    might_be: tuple[str, ...] = ()  # Declared agents whose texts are all in its prompt.
    is_introduced: bool = False  # It is inferred, and its prompt says who it is: "You are the fraud agent".
    calls: list[ModelCall] = field(default_factory=list)
    tools: dict[str, None] = field(default_factory=dict)  # Those that it was offered, in order.


def fold_case_and_spacing(text: str) -> str:
    return " ".join(text.casefold().split())


class DeclaredAgents:
    """Agents that a user has named, each by a text in its system prompt. Letter case and spacing don't count."""

    def __init__(self, texts: Mapping[str, str] = {}) -> None:
        self._texts = {name: fold_case_and_spacing(text) for name, text in texts.items()}
        self._longest_words = {name: max(text.split(), key=len) for name, text in self._texts.items()}
        self.fitting = lru_cache(64)(self._fitting)

    def is_of(self, agent: str, prompt: str) -> bool:
        """Whether a system prompt is that agent's. An undeclared one goes by the name that its prompt gives it."""
        return self.fitting(prompt) == (agent,) if agent in self._texts else _role_of(prompt).name == agent.lower()

    def _fitting(self, prompt: str) -> tuple[str, ...]:
        """Return the agents whose texts are in the prompt.

        A text that is there only as part of another agent's does not count.
        """
        folded = prompt.casefold() if self._texts else ""
        likely = [name for name, word in self._longest_words.items() if word in folded]
        plain = folded if all(self._texts[name] in folded for name in likely) else fold_case_and_spacing(prompt)
        found = {name: self._texts[name] for name in likely if _holds(plain, self._texts[name])}
        return tuple(name for name, text in found.items() if _stands_alone(plain, text, found.values()))


def _holds(prompt: str, text: str) -> bool:
    """Whether the text is in the prompt, and not as the start of a longer number: worker 12 is not worker 1."""
    return bool(re.search(rf"{re.escape(text)}(?!\d)", prompt)) if text[-1].isdigit() else text in prompt


def _stands_alone(prompt: str, text: str, others: Iterable[str]) -> bool:
    """Whether the text is still in the prompt once the longer texts that contain it are taken out."""
    longer = sorted((other for other in others if text in other != text), key=len, reverse=True)
    for other in longer:
        prompt = prompt.replace(other, "\n")
    return not longer or _holds(prompt, text)


class AgentIndex:
    """Says which agent made each call.

    `agents` has the declared ones first, and then the others in the order of their first calls.
    """

    def __init__(self, calls: Iterable[ModelCall], declared: Mapping[str, str] | None = None) -> None:
        self.agents = {name: Agent(name, inferred=False) for name in declared or {}}
        self._declared = DeclaredAgents(declared or {})
        self.by_call: dict[int, Agent] = {}  # By its number.
        self._by_likeness: dict[object, Agent] = {}
        self._last_numbers: dict[str, int] = {}
        for call in calls:
            self.add(call)

    def add(self, call: ModelCall) -> Agent:
        """Note one more call, and return its agent. Calls must be added in the order of their admission."""
        agent = self.by_call[call.number] = self._identify(call)
        agent.calls.append(call)
        agent.tools |= dict.fromkeys(tool.name for tool in call.sent.tools)
        return agent

    def of(self, call_number: int) -> Agent | None:
        return self.by_call.get(call_number)

    def _identify(self, call: ModelCall) -> Agent:
        """Return the agent of the history that the call continues, a declared one, or else an inferred one."""
        entries, tools = call.sent
        prompt = system_prompt(entries)
        earlier = call.continues
        before = self.of(earlier.number) if earlier else None
        if before and not prompt.strip():
            return before
        fitting = self._declared.fitting(prompt)
        if len(fitting) == 1:
            return self.agents[fitting[0]]
        task = next((entry.text for entry in entries if entry.role == "user"), "")
        role = _role_of(prompt, task.strip())
        if before and not fitting and not role.name and _keeps_its_prompt(call):
            return before
        offered = frozenset(tool.name for tool in tools)
        # A request that continues stored history need not offer the same tools again.
        if before and not tools and self._by_likeness.get((role.key, frozenset(before.tools), fitting, True)) is before:
            return before
        likeness = (role.key, offered, fitting, call.dialect.generates)
        if likeness not in self._by_likeness:
            unnamed = "" if call.dialect.generates else "embeddings"
            name = self._unused_name(role.name or unnamed)
            agent = Agent(name, inferred=True, might_be=fitting, is_introduced=bool(role.name))
            self._by_likeness[likeness] = self.agents[name] = agent
        return self._by_likeness[likeness]

    def _unused_name(self, wanted: str) -> str:
        """Return the wanted name if it is free, or else number it: billing-2, or agent-1 if none is wanted."""
        name = wanted
        stem = wanted or "agent"
        start = 1 if wanted else 0
        while not name or name in self.agents or name in _RESERVED_NAMES:
            self._last_numbers[stem] = self._last_numbers.get(stem, start) + 1
            name = f"{stem}-{self._last_numbers[stem]}"
        return name


def _keeps_its_prompt(call: ModelCall) -> bool:
    """Whether the call's stored history begins with a system prompt, to which its own only adds."""
    first = call.messages[0]
    return first.role == "system" and first not in call.sent.entries
