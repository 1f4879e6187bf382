"""One value, and the two questions that are asked of a text about it."""

import re
from functools import cached_property

from qualify.facts.exact import exact_pattern
from qualify.facts.folding import letters_and_digits
from qualify.facts.generous import GenerousPattern, SearchedText
from qualify.facts.spellings import spellings_of

FEWEST_CHARACTERS = 4  # A value with fewer letters and digits would be found by chance.


class FactValue:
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

    def is_given_away_by(self, text: SearchedText) -> bool:
        """Its exact value is a leak too, even where that is as short as 50 is for 50.00."""
        return self.is_spelt_in(text) or self.is_exactly_in(text)
