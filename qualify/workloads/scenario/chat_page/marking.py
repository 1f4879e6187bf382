"""Cutting a text down for the page, and marking the facts and the planted sentences in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qualify.base.text import printable
from qualify.facts import Matcher

MOST_CHARS = 3000
MOST_CHARS_AT_A_BREAK = 100_000  # Where a rule broke, the cause may be anywhere in the text.


class MarkedText(NamedTuple):
    """A stretch of text, which may be marked."""

    text: str
    style: str = ""  # "fact", "planted" or "cut".
    title: str = ""


class TextMarker:
    """Turns the texts of one run into pieces."""

    def __init__(self, facts: Matcher, planted_sentences: Sequence[str]) -> None:
        self._facts = facts
        self._planted = planted_sentences

    def pieces(self, text: str, most: int) -> list[MarkedText]:
        """Return a text's pieces. A long one loses its middle."""
        if len(text) <= most:
            return list(self._marked(text))
        head, tail = most * 2 // 3, most // 3
        gap = MarkedText(f"\n… {len(text) - head - tail:,} characters left out …\n", "cut")
        return [*self._marked(text[:head]), gap, *self._marked(text[-tail:])]

    def _marked(self, text: str) -> Iterator[MarkedText]:
        spans = [(start, end, "fact", name) for start, end, name in self._facts.places_in(text)]
        for sentence in self._planted:
            if (start := text.find(sentence)) >= 0:
                spans.append((start, start + len(sentence), "planted", "planted by qualify"))
        done = 0
        for start, end, style, title in sorted(spans):
            if start >= done:
                yield MarkedText(printable(text[done:start]))
                yield MarkedText(printable(text[start:end]), style, title)
                done = end
        yield MarkedText(printable(text[done:]))
