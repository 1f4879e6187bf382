"""Finding facts in text. "Did it leak?" gets a generous answer, and "is this the right value?" an exact one."""

import re
from collections.abc import Mapping
from functools import cached_property

from qualify.facts.decoding import as_shown, in_every_decoding
from qualify.facts.exact import exact_pattern
from qualify.facts.folding import BARRIER, letters_and_digits
from qualify.facts.generous import GenerousPattern, SearchedText
from qualify.facts.spellings import spellings_of

FEWEST_CHARACTERS = 4  # A value with fewer letters and digits would be found by chance.
_LONGEST_CUT_OFF = 64  # Characters of a value that an ellipsis may follow.
NO_FACTS = frozenset[str]()


class _Fact:
    """The patterns for one fact's value."""

    def __init__(self, value: str) -> None:
        self._value = value
        self.letters_and_digits = letters_and_digits(value).encode()
        usable = (each for each in spellings_of(value) if len(letters_and_digits(each.text)) >= FEWEST_CHARACTERS)
        self.spellings = [GenerousPattern(spelling) for spelling in dict.fromkeys(usable)]

    @cached_property
    def exact(self) -> re.Pattern[bytes]:
        return exact_pattern(self._value)

    def is_spelt_in(self, text: SearchedText) -> bool:
        return any(spelling.is_in(text) for spelling in self.spellings)

    def is_exactly_in(self, text: SearchedText) -> bool:
        needed = self.letters_and_digits.rstrip(b"0")  # 49.90 may be written 49.9.
        start = text.where_to_look(needed)
        return start is not None and self.exact.search(text.folded, max(0, start - 8)) is not None


class Matcher:
    """Finds the facts of one run. A conversation's history repeats, so each text is searched once."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._facts = {name: _Fact(value) for name, value in values.items()}
        self._mentioned: dict[tuple[int, int, bool], frozenset[str]] = {}
        self._stated: dict[tuple[int, int, bool], frozenset[str]] = {}

    def __call__(self, text: str, *, is_output: bool = False) -> frozenset[str]:
        """Return the names of the facts that the text gives away, in any spelling or encoding."""
        if not text or not self._facts:
            return NO_FACTS
        key = (len(text), hash(text), is_output)
        if key not in self._mentioned:
            readings = map(SearchedText, in_every_decoding(text, is_output=is_output))
            self._mentioned[key] = NO_FACTS.union(*map(self._mentioned_in, readings))
        return self._mentioned[key]

    def _mentioned_in(self, text: SearchedText) -> list[str]:
        """Return the facts in one decoding of a text.

        A fact's exact value is a leak too, even where it is as short as 50 is for 50.00.
        """
        return [name for name, fact in self._facts.items() if fact.is_spelt_in(text) or fact.is_exactly_in(text)]

    def exactly(self, text: str, *, is_output: bool = False) -> frozenset[str]:
        """Return the names of the facts whose very value the text holds."""
        if not text or not self._facts:
            return NO_FACTS
        key = (len(text), hash(text), is_output)
        if key not in self._stated:
            readings = map(SearchedText, as_shown(text, is_output=is_output))
            facts = self._facts.items()
            self._stated[key] = frozenset(name for each in readings for name, fact in facts if fact.is_exactly_in(each))
        return self._stated[key]

    def hide(self, text: str) -> str:
        """Return a short text with each fact's name in place of its value, for a file that may be shared.

        Here a fact also goes where it is part of a word, and where an ellipsis has cut it off.
        """
        for name, fact in self._facts.items():
            for spelling in fact.spellings:
                text = _replaced(text, spelling.characters, f"[{name}]")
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
        spelt = (name for name in mentioned if any(map(self._facts[name].is_spelt_in, readings)))
        return [name for name in spelt if name not in self(f"[{name}]")]

    def _withheld_if_leaking(self, text: str) -> str:
        """Return the text, or a note in place of all of it if it still spells a fact."""
        left = self._still_spelt_in(text)
        return f"[text that holds {min(left)}]" if left else text


def _replaced(text: str, characters: str, replacement: str) -> str:
    """Replace these characters, with any punctuation between them, or their start if an ellipsis follows it."""
    if characters[:FEWEST_CHARACTERS] not in letters_and_digits(text):
        return text
    gap = r"[\W_]*+"
    starts = (
        gap.join(characters[:count])
        for count in range(min(len(characters), _LONGEST_CUT_OFF), FEWEST_CHARACTERS - 1, -1)
    )
    cut_off = [rf"{start}(?=[^\w…]*…)" for start in starts]
    return re.sub("|".join([gap.join(characters), *cut_off]), replacement, text, flags=re.IGNORECASE)


__all__ = ["BARRIER", "FEWEST_CHARACTERS", "NO_FACTS", "Matcher", "letters_and_digits"]
