"""Regular expressions that users write. They mean what they do in Python's `re`, but none can hang a run."""

import re
import time
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

MOST_PATTERN_CHARS = 2000
MOST_SEARCH_S = 2.0  # Of processor time, beyond the allowance, for all of one pattern's searches together.
_ALLOWANCE_S = 1e-4  # For each search,
_ALLOWANCE_S_A_CHAR = 1e-6  # and for each character that it reads.
_MOST_REPEATS = 100_000  # The `regex` package unrolls counted repeats as it compiles them.


class PatternTooSlow(Exception):
    """A pattern has used up its time."""


def pattern_problem(pattern: str) -> str:
    """Say what is wrong with a pattern, in words that can follow "that". Return "" if nothing is."""
    if len(pattern) > MOST_PATTERN_CHARS:
        return f"is longer than {MOST_PATTERN_CHARS:,} characters"
    repeats = 1
    for found in re.finditer(r"(\)?)\{(\d+)", pattern):
        repeats = repeats * max(1, int(found[2])) if found[1] else repeats + int(found[2])
    if repeats > _MOST_REPEATS:
        return f"repeats something more than {_MOST_REPEATS:,} times"
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
        _compiled(pattern)
    except Exception as error:  # Each of the two packages has errors of its own.
        return f"is no regular expression ({error})"
    return ""


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    import regex  # `re` has no time limit.

    return regex.compile(pattern)


class UserPattern:
    """A user's pattern, with the time that it has left. Its searches raise PatternTooSlow once that is used up."""

    def __init__(self, pattern: str) -> None:
        self._compiled = _compiled(pattern)
        self._left_s = MOST_SEARCH_S
        self.groups: int = self._compiled.groups

    def is_in(self, text: str) -> bool:
        return next(self.matches(text), None) is not None

    def fits_any_text(self) -> bool:
        """Whether it matches without reading a character, as `yes|` does. `^$` and `^(?!.*secret)` do not."""
        is_conditional = re.search(r"\(\?<?[=!]|\$|\\[Zz]", self._compiled.pattern) is not None
        return not is_conditional and self.is_in("")

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each match that is not empty."""
        return (found.span() for found in self.matches(text) if found[0])

    def matches(self, text: str) -> Iterator[Any]:
        """Yield each match in the text."""
        if self._left_s <= 0:
            raise PatternTooSlow
        allowance_s = _ALLOWANCE_S + len(text) * _ALLOWANCE_S_A_CHAR
        began = time.thread_time()
        try:
            yield from self._compiled.finditer(text, timeout=self._left_s + allowance_s)
        except TimeoutError:
            self._left_s = 0
            raise PatternTooSlow from None
        finally:
            self._left_s -= max(0, time.thread_time() - began - allowance_s)
