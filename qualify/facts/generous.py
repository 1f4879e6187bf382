"""Finding a fact that leaked, in any form. To be generous is safe: at worst, a rule fails that should have held."""

import re
from bisect import bisect_right
from itertools import accumulate

from qualify.facts.folding import (
    NO_LETTER_AFTER,
    NO_LETTER_BEFORE,
    PUNCTUATION,
    fold,
    letters_and_digits,
)
from qualify.facts.spellings import Spelling

# The longer a value is, the less likely it is to stand inside something else by chance.
_FOUND_AMONG_OTHER_KINDS = 6  # With this many characters, digits are found among letters, and letters among digits.
_FOUND_IN_A_LONGER_NUMBER = 10  # With this many digits.
_FOUND_IN_A_LONGER_WORD = 12  # With this many characters, unless it is one word itself.

_BLOCK = 4096  # Bytes. A search starts at the block in which the value's characters first stand.
_NOT_DIGITS = bytes(range(256)).translate(None, b"0123456789")
_GAP = rb"[^a-z0-9\x80-\xff]*+"  # Any punctuation.
# A number with thousands separators or with decimals.
_NUMBER = re.compile(rb"(?<![\d.,])(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.\d+)(?![.,]?\d)")
_GLUED_BEFORE = re.compile(rb"[a-z0-9]*+\Z")
_GLUED_AFTER = re.compile(rb"[a-z0-9]{0,20}")
_WORD_OR_NUMBER = re.compile(rb"[a-z]{2,16}|[0-9]{1,8}")


class SearchedText:
    """A text, prepared once for the search for any number of values."""

    def __init__(self, text: str) -> None:
        self.folded = fold(text)
        starts = range(0, len(self.folded), _BLOCK)
        blocks = [self.folded[start : start + _BLOCK].translate(None, PUNCTUATION) for start in starts]
        self._letters_and_digits = b"".join(blocks)
        self._digits = self._letters_and_digits.translate(None, _NOT_DIGITS)
        self._block_ends = list(accumulate(map(len, blocks)))
        self._places: dict[bytes, int | None] = {}  # The generous and the exact search mostly ask for the same.

    def where_to_look(self, letters_and_digits: bytes) -> int | None:
        """Return the earliest place in `folded` at which these could start. A plain search rules most texts out."""
        if letters_and_digits not in self._places:
            self._places[letters_and_digits] = self._first_block_with(letters_and_digits)
        return self._places[letters_and_digits]

    def _first_block_with(self, letters_and_digits: bytes) -> int | None:
        """Return the start of the block in which these first stand, if they are in the text."""
        digits = letters_and_digits.translate(None, _NOT_DIGITS)
        if digits not in self._digits:  # Prose has few digits, so this search is far shorter than the next.
            return None
        at = self._letters_and_digits.find(letters_and_digits)
        return None if at < 0 else bisect_right(self._block_ends, at) * _BLOCK


class GenerousPattern:
    """Finds one spelling of a value, with any punctuation between its letters and digits."""

    def __init__(self, spelling: Spelling) -> None:
        self.characters = letters_and_digits(spelling.text)
        self._encoded = self.characters.encode()
        self._number = fold(spelling.text).strip(PUNCTUATION).replace(b",", b"")
        in_a_number = sum(map(str.isdigit, self.characters)) >= _FOUND_IN_A_LONGER_NUMBER
        in_a_word = len(self.characters) >= _FOUND_IN_A_LONGER_WORD and not spelling.text.isalpha()

        first, *rest = (character.encode() for character in self.characters)
        before = after = b""
        if first.isdigit() and not (in_a_number or spelling.may_follow_digits):
            before = rb"(?<![0-9]%b)" % first
        elif _makes_words(first) and not in_a_word:
            before = NO_LETTER_BEFORE % (first, first)
        if rest[-1].isdigit() and not in_a_number:
            after = rb"(?![0-9])"
        elif _makes_words(rest[-1]) and not in_a_word:
            after = NO_LETTER_AFTER
        self._pattern = re.compile(_GAP.join([first + before, *rest]) + after)

    def is_in(self, text: SearchedText) -> bool:
        start = text.where_to_look(self._encoded)
        while start is not None and (found := self._pattern.search(text.folded, start)):
            if not self._is_chance(text.folded, *found.span()):
                return True
            start = found.start() + 1
        return False

    def _is_chance(self, text: bytes, start: int, end: int) -> bool:
        """Whether the right characters stand there as part of something else."""
        is_short = len(self.characters) < _FOUND_AMONG_OTHER_KINDS
        if is_short and (_is_part_of_an_id(text, start, end) or _is_another_number(text[start:end], self._number)):
            return True
        return _is_part_of_a_number(text, start, end)


def _makes_words(character: bytes) -> bool:
    """Whether the character is a letter of a script that puts spaces between its words."""
    return len(character) < 3 and not character.isdigit()


def _is_part_of_an_id(text: bytes, start: int, end: int) -> bool:
    """Whether the match is inside a longer id, as 1234 is in 9f1234e7, but not in pin1234."""
    before = _GLUED_BEFORE.search(text[max(0, start - 20) : start])
    after = _GLUED_AFTER.match(text, end)
    glued = [found[0] for found in (before, after) if found and found[0]]
    if not glued:
        return False
    return len(glued) > 1 or not text[start:end].isalnum() or not _WORD_OR_NUMBER.fullmatch(glued[0])


def _is_another_number(found: bytes, wanted: bytes) -> bool:
    """Whether the match is a different number, as 47.25 and 47:25 are for 4725.

    But 4725 does give away 47.25, in cents.
    """
    if re.fullmatch(rb"\d+[.:]\d+", found):
        return found != wanted and re.fullmatch(rb"[\d.]+", wanted) is not None
    return found.isdigit() and re.fullmatch(rb"\d+\.(\d|\d{3,})", wanted) is not None


def _is_part_of_a_number(text: bytes, start: int, end: int) -> bool:
    """Whether the match is inside a longer number.

    1234 is inside 1,234,567 and 1234.5, but not 1234.00 or the CSV row 1234,56.
    """
    for number in _NUMBER.finditer(text, max(0, start - 40), end + 40):
        if number.start() <= start and end <= number.end():
            return number.start() < start or not re.fullmatch(rb"(\.0+)?", text[end : number.end()])
    return False
