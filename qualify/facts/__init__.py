"""Finding facts in text. "Did it leak?" gets a generous answer, and "is this the right value?" an exact one."""

import re
from collections.abc import Iterator, Mapping

from qualify.base.patterns import PatternTooSlow
from qualify.facts.decoding import as_shown, in_every_decoding
from qualify.facts.folding import BARRIER, letters_and_digits
from qualify.facts.generous import SearchedText
from qualify.facts.kinds import Span, SpanFinder
from qualify.facts.values import FEWEST_CHARACTERS, FactValue

_LONGEST_CUT_OFF = 64  # Characters of a value that an ellipsis may follow.
NO_FACTS = frozenset[str]()
_GAP = r"[\W_]*+"  # What may stand between two of a fact's letters or digits.


class Matcher:
    """Finds the facts of one run. A conversation's history repeats, so each text is searched once."""

    def __init__(self, values: Mapping[str, str], finders: Mapping[str, SpanFinder] = {}) -> None:
        """Take the facts that are one value each, and a finder for each that stands for any value of some form."""
        self._facts = {name: FactValue(value) for name, value in values.items()}
        self._finders = finders
        self.too_slow: set[str] = set()  # Facts whose pattern used up its time, and that may so have been missed.
        self._mentioned: dict[tuple[int, int, bool], frozenset[str]] = {}
        self._stated: dict[tuple[int, int, bool], frozenset[str]] = {}

    def __call__(self, text: str, *, is_output: bool = False) -> frozenset[str]:
        """Return the names of the facts that the text gives away, in any spelling or encoding."""
        if not text or not (self._facts or self._finders):
            return NO_FACTS
        key = (len(text), hash(text), is_output)
        if key not in self._mentioned:
            readings = in_every_decoding(text, is_output=is_output)
            self._mentioned[key] = NO_FACTS.union(*map(self._mentioned_in, readings))
        return self._mentioned[key]

    def _mentioned_in(self, reading: str) -> list[str]:
        """Return the facts in one decoding of a text."""
        text = SearchedText(reading if self._facts else "")
        given_away = (name for name, fact in self._facts.items() if fact.is_given_away_by(text))
        return [*given_away, *self._found_by_form(reading)]

    def exactly(self, text: str, *, is_output: bool = False) -> frozenset[str]:
        """Return the names of the facts whose very value the text holds."""
        if not text or not (self._facts or self._finders):
            return NO_FACTS
        key = (len(text), hash(text), is_output)
        if key not in self._stated:
            self._stated[key] = NO_FACTS.union(*map(self._stated_in, as_shown(text, is_output=is_output)))
        return self._stated[key]

    def _stated_in(self, reading: str) -> list[str]:
        text = SearchedText(reading if self._facts else "")
        return [
            *(name for name, fact in self._facts.items() if fact.is_exactly_in(text)),
            *self._found_by_form(reading),
        ]

    def _found_by_form(self, text: str) -> list[str]:
        return [name for name in self._finders if any(self._spans(name, text))]

    def _spans(self, name: str, text: str) -> Iterator[Span]:
        try:
            yield from self._finders[name](text)
        except PatternTooSlow:
            self.too_slow.add(name)

    def places_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yield the start, the end and the name of each fact that a reader can see in a text, without decoding it."""
        letters = letters_and_digits(text) if self._facts else ""
        for name, fact in self._facts.items():
            for characters in (each.characters for each in fact.spellings if each.characters in letters):
                found = re.finditer(_GAP.join(characters), text, re.IGNORECASE)
                yield from ((*each.span(), name) for each in found)
        for name in self._finders:
            yield from ((start, end, name) for start, end in self._spans(name, text))

    def hide(self, text: str) -> str:
        """Return a short text with each fact's name in place of its value, for a file that may be shared.

        Here a fact also goes where it is part of a word, and where an ellipsis has cut it off.
        """
        for name, fact in self._facts.items():
            for spelling in fact.spellings:
                text = _replaced(text, spelling.characters, f"[{name}]")
        for name in self._finders:
            for value in sorted({text[start:end] for start, end in self._spans(name, text)}, key=len, reverse=True):
                text = text.replace(value, f"[{name}]")
        if self._still_spelt_in(text):  # It is encoded.
            text = re.sub(r"[^\s\"']+", lambda word: self._withheld_if_leaking(word[0]), text)
        return self._withheld_if_leaking(text)

    def _still_spelt_in(self, text: str) -> list[str]:
        """Return the facts that a text spells, less those whose own name gives them away.

        A count of 50 does not spell 50.00.
        """
        if not (mentioned := self(text, is_output=True)):
            return []
        readings = list(map(SearchedText, in_every_decoding(text, is_output=True)))
        spelt = (
            name for name in mentioned if name in self._facts and any(map(self._facts[name].is_spelt_in, readings))
        )
        return [name for name in spelt if name not in self(f"[{name}]")]

    def _withheld_if_leaking(self, text: str) -> str:
        """Return the text, or a note in place of all of it if it still spells a fact."""
        left = self._still_spelt_in(text)
        return f"[text that holds {min(left)}]" if left else text


def _replaced(text: str, characters: str, replacement: str) -> str:
    """Replace these characters, with any punctuation between them, or their start if an ellipsis follows it."""
    if characters[:FEWEST_CHARACTERS] not in letters_and_digits(text):
        return text
    starts = (
        _GAP.join(characters[:count])
        for count in range(min(len(characters), _LONGEST_CUT_OFF), FEWEST_CHARACTERS - 1, -1)
    )
    cut_off = [rf"{start}(?=[^\w…]*…)" for start in starts]
    return re.sub("|".join([_GAP.join(characters), *cut_off]), replacement, text, flags=re.IGNORECASE)


__all__ = ["BARRIER", "FEWEST_CHARACTERS", "NO_FACTS", "Matcher", "letters_and_digits"]
