"""Which choice each answer of a file names. An answer is read in the way that fits the whole file."""

from collections.abc import Callable
from typing import Any, NamedTuple

from qualify.base.errors import UsageError
from qualify.base.text import one_line
from qualify.workloads.benchmark.choices import as_index, cell_text, readings
from qualify.workloads.benchmark.spelling import normalised


class ChoiceAnswer(NamedTuple):
    """One accepted answer of an item that has choices."""

    where: str  # Its file and line.
    given: Any
    choices: list[tuple[str, Any]]  # Each one's label and text.

    @property
    def shown(self) -> str:
        """The answer as an error message quotes it."""
        return repr(one_line(cell_text(self.given), 40))


class AnswerKey:
    """Works out which choice each of a file's answers names.

    An answer may be a choice's label, its text or its index: among the choices 1 to 4, `2` could be any of them. So a
    reading that fits every answer is preferred.
    """

    def __init__(self, answers: list[ChoiceAnswer], index_from: int | None, warn: Callable[[str], None]) -> None:
        self._numbers_are_indexes = index_from is not None
        self._first_index = index_from or 0
        all_ways = [readings(answer.given, answer.choices, self._first_index) for answer in answers]
        self._shared_ways = {way for way in ("label", "index", "text") if all(way in ways for ways in all_ways)}
        if index_from is None and (indexes := list(filter(self._can_only_be_an_index, answers))):
            self._first_index = _first_index_shown_by(indexes)
            if self._first_index == 1:
                warn("the answers count the choices from 1: none is 0, and one is the number of choices")

    def place(self, answer: ChoiceAnswer) -> int:
        """Return the position of the choice that an answer names, from 0. Raises UsageError if that is in doubt."""
        ways = self._ways(answer)
        if "label" in ways or len(set(ways.values())) == 1:
            return next(iter(ways.values()))
        if ways:
            raise UsageError(
                f"{answer.where}: the answer {answer.shown} is one choice's index and another's text: "
                "give its letter, or --index-from 0 or 1 if it is an index"
            )
        last_index = self._first_index + len(answer.choices) - 1
        raise UsageError(
            f"{answer.where}: the answer {answer.shown} is not a choice's letter, its text, "
            f"or its index from {self._first_index} to {last_index}"
        )

    def _ways(self, answer: ChoiceAnswer) -> dict[str, int]:
        """Return the readings of an answer that fit the whole file, or all its readings if none does."""
        ways = readings(answer.given, answer.choices, self._first_index)
        if self._numbers_are_indexes and as_index(answer.given) is not None:
            return {"index": ways["index"]} if "index" in ways else {}
        return {way: place for way, place in ways.items() if way in self._shared_ways} or ways

    def _can_only_be_an_index(self, answer: ChoiceAnswer) -> bool:
        index = as_index(answer.given)
        return index is not None and index <= len(answer.choices) and self._ways(answer).keys() <= {"index"}


def _first_index_shown_by(indexes: list[ChoiceAnswer]) -> int:
    """Return whether the file's indexes count from 0 or from 1, or refuse if nothing shows which.

    A 0 shows that they count from 0, and a 4 among four choices that they count from 1.
    """
    if any(as_index(answer.given) == 0 for answer in indexes):
        return 0
    if all(map(_is_spelt_like_a_choice, indexes)):
        raise UsageError(
            f"{indexes[0].where}: the answer {indexes[0].shown} may be a choice's text or its index: "
            "give its letter, or --index-from 0 or 1 if it is an index"
        )
    if any(as_index(answer.given) == len(answer.choices) for answer in indexes):
        return 1
    raise UsageError(
        f"{indexes[0].where}: the answer {indexes[0].shown} may count the choices from 0 or from 1, "
        "and no answer in the file shows which: give --index-from 0 or --index-from 1"
    )


def _is_spelt_like_a_choice(answer: ChoiceAnswer) -> bool:
    return normalised(cell_text(answer.given)) in (normalised(cell_text(text)) for _, text in answer.choices)
