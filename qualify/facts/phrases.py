"""Finding a text of any length in another, as a fact is found."""

from functools import cached_property, lru_cache

from qualify.facts.decoding import as_shown, in_every_decoding
from qualify.facts.folding import letters_and_digits
from qualify.facts.generous import SearchedText
from qualify.facts.values import FEWEST_CHARACTERS, FactValue

_LONGEST_REMEMBERED = 300  # Many rules may read the same short arguments. Long texts would fill the memory.


class Phrase:
    """What `contains` looks for."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._length = len(letters_and_digits(text))

    @cached_property
    def _value(self) -> FactValue:
        return FactValue(self._text)

    def is_stated_in(self, text: str) -> bool:
        """Whether the text has these very words or this very number, in any letter case."""
        if not self._length:
            return self._text in text
        return any(map(self._value.is_exactly_in, _readings(text, in_any_encoding=False)))

    def is_given_away_by(self, text: str) -> bool:
        """Whether the text has it in any spelling or encoding. A very short one counts only as it is written."""
        if self._length < FEWEST_CHARACTERS:
            return self.is_stated_in(text)
        return any(map(self._value.is_given_away_by, _readings(text, in_any_encoding=True)))


def _read(text: str, in_any_encoding: bool) -> list[SearchedText]:
    decode = in_every_decoding if in_any_encoding else as_shown
    return list(map(SearchedText, decode(text, is_output=False)))


_remembered = lru_cache(32_768)(_read)


def _readings(text: str, *, in_any_encoding: bool) -> list[SearchedText]:
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else _read)(text, in_any_encoding)
