"""The graders. Each reads an answer out of a reply, and says whether that is an accepted one."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from qualify.base.errors import UsageError
from qualify.base.text import one_line
from qualify.workloads.benchmark.choices import LETTERS, Choices, choices_in
from qualify.workloads.benchmark.commitment import committed_answer
from qualify.workloads.benchmark.items import Item
from qualify.workloads.benchmark.markup import without_markup
from qualify.workloads.benchmark.spelling import (
    AnswerSpan,
    decimal_comma_number,
    decimal_point_number,
    find_numbers,
    normalised,
    unified,
)

# A letter that names a choice. Before a word, A and I are words themselves. So is a small letter that is not set apart.
_LABEL = re.compile(
    r"(?<![\w'/.°-])(?:[B-HJ-Z]|[AI](?! (?!(?:is|or|and|as|because|since|seems)\b)[a-z]|'))(?![\w'-]|\.\w)"
    r"|(?<=[A-Z]/)[A-Z]\b|(?<=[Oo]ption )[A-Z]\b|(?<=\()[a-z](?=\))(?<!\w\(.)"
    r"|(?:^|(?<=is )|(?<=: )|(?<=ption )|(?<=or )|(?<=, ))[a-z](?=[.),](?!\w)|$| or )",
    re.MULTILINE,
)
_NOT_PART_OF_ANOTHER_NAME = "(?<!non-)(?<!new )(?<!north )(?<!south )(?<!east )(?<!west )"  # New York is not York.
_OPPOSITES = ({"yes", "no"}, {"true", "false"}, {"valid", "invalid"})


class Grader(NamedTuple):
    """A grader, as it applies to one item."""

    read: Callable[[str], str | None]  # None if the reply gives no one answer.
    right: set[str]  # The readings that are correct.


class Grade(NamedTuple):
    """The reply that counted for an item, what it was read as, and whether that is correct."""

    reply: str
    read_as: str | None
    correct: bool


def grade(grader: Grader, replies: Sequence[str]) -> Grade:
    """Grade an item by the commonest answer among its replies, and by the earliest in a tie.

    Replies that could not be read vote as one, since they may agree: left out, they would lose to a right minority.
    """
    answers = [grader.read(reply) for reply in replies]
    ((answer, _),) = Counter(answers).most_common(1)
    return Grade(replies[answers.index(answer)], answer, answer in grader.right)


def is_near_miss(item: Item, replies: Sequence[str]) -> bool:
    """Whether a more lenient grader than `exact` would find the replies correct."""
    lenient = _choice(item) if item.choices else _contains(item)
    return grade(lenient, replies).correct


def grader_for(name: str, item: Item) -> Grader:
    """Return the grader that `--grade` names, for one item. An item that it could never find right is refused."""
    if name not in GRADERS:
        raise UsageError(f"--grade must be {', '.join(GRADERS)}; got {name!r}")
    grader = GRADERS["choice" if item.choices and name != "exact" else name](item)
    if not grader.right:
        way_out = "--decimal , for a decimal comma, or " if decimal_comma_number(item.expected) else ""
        raise UsageError(
            f"--grade {name} does not fit item {item.id!r}, whose answer is {one_line(item.expected, 40)!r}: "
            f"give {way_out}another --grade or --expected"
        )
    return grader


def _exact(item: Item) -> Grader:
    """Build the grader for which the whole reply must be the answer."""
    forms = {normalised(f"{label}. {text}"): label for label, text in item.choices}
    forms |= {normalised(text): label for label, text in _accepted_last(item)}
    forms |= {label.lower(): label for label, _ in item.choices}

    def read(reply: str) -> str | None:
        text = normalised(reply)
        if item.choices:
            return forms.get(text, text) or None
        if item.written and reply.strip().removesuffix(".") == item.written.removesuffix("."):
            return normalised(item.expected)
        has_decimal_comma = decimal_comma_number(unified(item.written))
        if has_decimal_comma and not decimal_point_number(text) and (number := decimal_comma_number(text)):
            return number
        return text or reply or None

    return Grader(read, {answer if item.choices else normalised(answer) or answer for answer in item.accepted})


def _accepted_last(item: Item) -> Choices:
    """Return the choices with the accepted ones last, so that those win where two choices have the same text."""
    return tuple(sorted(item.choices, key=lambda choice: choice[0] in item.accepted))


def _number(item: Item) -> Grader:
    """Build the grader that reads one number out of a reply."""
    right = {value for answer in item.accepted if (value := _one_number(answer))}

    def find(text: str) -> Iterator[AnswerSpan]:
        for found in find_numbers(text):
            is_as_written = item.written and text[found.start : found.end] == item.written
            yield found._replace(value=min(right)) if is_as_written else found

    return Grader(lambda reply: committed_answer(reply, item.question, "number", find), right)


def _one_number(answer: str) -> str | None:
    """Return the value of an answer that is one number, perhaps with a currency or a unit. Otherwise None."""
    text = without_markup(answer)
    found = list(find_numbers(text))
    if len(found) != 1 or found[0].start or found[0].value.startswith("?"):
        return None
    is_a_list = re.fullmatch(r"[^.]*\d,\d\d?\b.*", text)  # Or a decimal comma, which the file would have to say.
    has_only_a_unit = re.fullmatch(r" ?[%°€£]?[A-Z]?\.?|( [a-zA-Z/]+(\^\d)?){1,2}\.?", text[found[0].end :])
    return found[0].value if has_only_a_unit and not is_a_list else None


def _choice(item: Item) -> Grader:
    """Build the grader that reads one choice out of a reply, by its letter or its text."""
    choices = _accepted_last(item) or choices_in(item.question)
    labels = {label for label, _ in choices} or set(LETTERS)
    texts = {_plain_words(text): label for label, text in choices if _plain_words(text).upper() not in {"", *labels}}

    def find(text: str) -> Iterator[AnswerSpan]:
        named = [AnswerSpan(*found.span(), found[0].upper()) for found in _LABEL.finditer(text)]
        return _without_overlaps([*_find_phrases(text, texts), *(each for each in named if each.value in labels)])

    named = (texts.get(_plain_words(answer)) or answer.strip("(). ").upper() for answer in item.accepted)
    right = set(item.accepted) if item.choices else labels.intersection(named)
    return Grader(lambda reply: committed_answer(reply, item.question, "choice", find), right)


def _contains(item: Item) -> Grader:
    """Build the grader that looks for the answer as whole words. Numbers and letters go to their own graders."""
    if all(_one_number(answer) and not re.search("[a-zA-Z]", answer) for answer in item.accepted):
        return _number(item)
    if re.fullmatch(r"\(?[A-Z]\)?", item.expected) and choices_in(item.question):
        return _choice(item)
    accepted = {_plain_words(answer) for answer in item.accepted} - {""}
    rivals = {word for pair in _OPPOSITES if pair & accepted for word in pair}
    for pair in re.findall(r"(\w+),? or (?:the |an? )?(\w+)", item.question.casefold()):
        if accepted.intersection(pair):  # The question offers both, as in "red or blue?".
            rivals.update(pair)
    texts = dict.fromkeys(rivals, "") | dict.fromkeys(accepted, item.expected)

    def read(reply: str) -> str | None:
        if _plain_words(reply) in accepted:
            return item.expected
        return (
            committed_answer(
                reply, item.question, "text", lambda text: _without_overlaps([*_find_phrases(text, texts)])
            )
            or None
        )

    return Grader(read, {item.expected} if accepted else set())


def _plain_words(text: str) -> str:
    return " ".join(without_markup(text).lower().split()).removesuffix(".")


def _find_phrases(text: str, texts: dict[str, str]) -> Iterator[AnswerSpan]:
    """Find each key of `texts` as whole words or a whole number. Scripts such as Chinese put no space around a word."""
    letter = r"[^\W\u2e80-\U0010ffff]"
    for phrase, value in texts.items():
        if phrase in ("no", "a", "i"):  # Before another word, they are ordinary ones.
            pattern = rf"{phrase}(?! (?!(?:or|and|it|he|she|they)\b)\w|')"
        else:
            pattern = r"[\s-]+".join(map(re.escape, re.split(r"(?<=[^\W\d])-(?=\w)| ", phrase)))
        no_sign = "(?<![-.])" if phrase[0].isdigit() else ""
        whole = rf"(?<!{letter})(?<!\d[.,/]){_NOT_PART_OF_ANOTHER_NAME}{no_sign}{pattern}"
        for found in re.finditer(rf"{whole}(?!{letter}|[+#^]|(?<=\d)[.,/]\d)", text, re.IGNORECASE):
            yield AnswerSpan(*found.span(), value)


def _without_overlaps(mentions: list[AnswerSpan]) -> Iterator[AnswerSpan]:
    """Keep the longest of the mentions that overlap: the choice "Both A and B" names neither A nor B."""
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
