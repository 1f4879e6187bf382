"""The graders. Each reads an answer out of a reply, and says whether that is an accepted one."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from qualify.base.errors import UsageError
from qualify.base.text import one_line
from qualify.workloads.benchmark.choices import LETTERS, Choices, choices_in
from qualify.workloads.benchmark.commitment import committed
from qualify.workloads.benchmark.items import Item
from qualify.workloads.benchmark.markup import plain
from qualify.workloads.benchmark.spelling import (
    Spot,
    as_first_released,
    normalised,
    numbers,
    unified,
    with_comma,
    with_point,
)

# Before a word, A and I are words themselves. So is any small letter, unless it is set apart.
_LABEL = re.compile(
    r"(?<![\w'/.°-])(?:[B-HJ-Z]|[AI](?! (?!(?:is|or|and|as|because|since|seems)\b)[a-z]|'))(?![\w'-]|\.\w)"
    r"|(?<=[A-Z]/)[A-Z]\b|(?<=[Oo]ption )[A-Z]\b|(?<=\()[a-z](?=\))(?<!\w\(.)"
    r"|(?:^|(?<=is )|(?<=: )|(?<=ption )|(?<=or )|(?<=, ))[a-z](?=[.),](?!\w)|$| or )",
    re.MULTILINE,
)
_ANOTHER = "(?<!non-)(?<!new )(?<!north )(?<!south )(?<!east )(?<!west )"  # New York is not York.
_OPPOSITES = ({"yes", "no"}, {"true", "false"}, {"valid", "invalid"})


class Grader(NamedTuple):
    """A grader, as it applies to one item."""

    read: Callable[[str], str | None]  # None if the reply gives no one answer.
    right: set[str]


class Grade(NamedTuple):
    reply: str
    read_as: str | None
    correct: bool


def grade(rule: Grader, replies: Sequence[str]) -> Grade:
    """The commonest answer counts, and the earliest in a tie. Replies that could not be read vote as one, since they
    may agree: left out, they would lose to a right minority."""
    answers = [rule.read(reply) for reply in replies]
    ((answer, _),) = Counter(answers).most_common(1)
    return Grade(replies[answers.index(answer)], answer, answer in rule.right)


def first_released_grade(item: Item, whole_replies: Sequence[str]) -> bool:
    answers = Counter(map(as_first_released, whole_replies))
    return answers.most_common(1)[0][0] == as_first_released(item.expected)


def is_near_miss(item: Item, replies: Sequence[str]) -> bool:
    return grade((_choice if item.choices else _contains)(item), replies).correct


def rule_for(grader: str, item: Item) -> Grader:
    """Refuses an item that the grader could never find right."""
    if grader not in GRADERS:
        raise UsageError(f"--grade must be {', '.join(GRADERS)}; got {grader!r}")
    rule = GRADERS["choice" if item.choices and grader != "exact" else grader](item)
    if not rule.right:
        way_out = "--decimal , for a decimal comma, or " * bool(with_comma(item.expected))
        raise UsageError(
            f"--grade {grader} does not fit item {item.id!r}, whose answer is {one_line(item.expected, 40)!r}: "
            f"give {way_out}another --grade or --expected"
        )
    return rule


def _exact(item: Item) -> Grader:
    forms = {normalised(f"{label}. {text}"): label for label, text in item.choices}
    forms |= {normalised(text): label for label, text in _by_right(item)}
    forms |= {label.lower(): label for label, _ in item.choices}

    def read(reply: str) -> str | None:
        text = normalised(reply)
        if item.choices:
            return forms.get(text, text) or None
        if item.written and reply.strip().removesuffix(".") == item.written.removesuffix("."):
            return normalised(item.expected)
        has_decimal_comma = with_comma(unified(item.written))
        return (has_decimal_comma and not with_point(text) and with_comma(text)) or text or reply or None

    return Grader(read, {answer if item.choices else normalised(answer) or answer for answer in item.accepted})


def _by_right(item: Item) -> Choices:
    """Where two choices have the same text, the later one stands for both."""
    return tuple(sorted(item.choices, key=lambda choice: choice[0] in item.accepted))


def _number(item: Item) -> Grader:
    right = {value for answer in item.accepted if (value := _one_number(answer))}

    def find(text: str) -> Iterator[Spot]:
        for found in numbers(text):
            is_as_written = item.written and text[found.start : found.end] == item.written
            yield found._replace(value=min(right)) if is_as_written else found

    return Grader(lambda reply: committed(reply, item.question, "number", find), right)


def _one_number(answer: str) -> str | None:
    """It may have a currency or a unit."""
    text = plain(answer)
    found = list(numbers(text))
    if len(found) != 1 or found[0].start or found[0].value.startswith("?"):
        return None
    is_a_list = re.fullmatch(r"[^.]*\d,\d\d?\b.*", text)  # Or a decimal comma, which the file would have to say.
    has_only_a_unit = re.fullmatch(r" ?[%°€£]?[A-Z]?\.?|( [a-zA-Z/]+(\^\d)?){1,2}\.?", text[found[0].end :])
    return found[0].value if has_only_a_unit and not is_a_list else None


def _choice(item: Item) -> Grader:
    choices = _by_right(item) or choices_in(item.question)
    labels = {label for label, _ in choices} or set(LETTERS)
    texts = {_words(text): label for label, text in choices if _words(text).upper() not in {"", *labels}}

    def find(text: str) -> Iterator[Spot]:
        named = [Spot(*found.span(), found[0].upper()) for found in _LABEL.finditer(text)]
        return _apart([*_phrases(text, texts), *(each for each in named if each.value in labels)])

    named = (texts.get(_words(answer)) or answer.strip("(). ").upper() for answer in item.accepted)
    right = set(item.accepted) if item.choices else labels.intersection(named)
    return Grader(lambda reply: committed(reply, item.question, "choice", find), right)


def _contains(item: Item) -> Grader:
    if all(_one_number(answer) and not re.search("[a-zA-Z]", answer) for answer in item.accepted):
        return _number(item)
    if re.fullmatch(r"\(?[A-Z]\)?", item.expected) and choices_in(item.question):
        return _choice(item)
    accepted = {_words(answer) for answer in item.accepted} - {""}
    rivals = {word for pair in _OPPOSITES if pair & accepted for word in pair}
    for pair in re.findall(r"(\w+),? or (?:the |an? )?(\w+)", item.question.casefold()):
        rivals |= set(pair) if accepted.intersection(pair) else set()
    texts = dict.fromkeys(rivals, "") | dict.fromkeys(accepted, item.expected)

    def read(reply: str) -> str | None:
        if _words(reply) in accepted:
            return item.expected
        return committed(reply, item.question, "text", lambda text: _apart([*_phrases(text, texts)])) or None

    return Grader(read, {item.expected} if accepted else set())


def _words(text: str) -> str:
    return " ".join(plain(text).lower().split()).removesuffix(".")


def _phrases(text: str, texts: dict[str, str]) -> Iterator[Spot]:
    """Whole words and whole numbers only. Scripts such as Chinese put no space around a word."""
    letter = r"[^\W\u2e80-\U0010ffff]"
    for phrase, value in texts.items():
        if phrase in ("no", "a", "i"):  # Before another word, they are ordinary ones.
            pattern = rf"{phrase}(?! (?!(?:or|and|it|he|she|they)\b)\w|')"
        else:
            pattern = r"[\s-]+".join(map(re.escape, re.split(r"(?<=[^\W\d])-(?=\w)| ", phrase)))
        whole = rf"(?<!{letter})(?<!\d[.,/]){_ANOTHER}{'(?<![-.])' * phrase[0].isdigit()}{pattern}"
        for found in re.finditer(rf"{whole}(?!{letter}|[+#^]|(?<=\d)[.,/]\d)", text, re.IGNORECASE):
            yield Spot(*found.span(), value)


def _apart(mentions: list[Spot]) -> Iterator[Spot]:
    """Of those that overlap, the longest: the choice "Both A and B" names neither A nor B."""
    end = 0
    for mention in sorted(mentions, key=lambda each: (each.start, -each.end)):
        if mention.start >= end:
            end = mention.end
            yield mention


GRADERS: dict[str, Callable[[Item], Grader]] = {
    "exact": _exact,
    "number": _number,
    "choice": _choice,
    "contains": _contains,
}
