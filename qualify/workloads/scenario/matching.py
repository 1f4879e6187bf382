"""Finding facts in text, whatever their letter case, spacing, punctuation, accents or JSON escaping."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate

FEWEST_CHARACTERS = 4
NONE = frozenset[str]()

_BLOCK = 4096
_ASCII = bytes(range(128))
_PUNCTUATION = bytes(byte for byte in _ASCII if not chr(byte).isalnum())
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ESCAPE = re.compile(r"\\++(?:u([dD][89abAB]\w\w)\\++u(\w{4})|u(\w{4})|x(\w\w)|[nrtbf])")
# Letters of two UTF-8 bytes or fewer make words. Scripts beyond those, such as Chinese, put no space around a number.
_BEFORE, _AFTER = rb"(?<![a-z0-9])(?<![\xc2-\xdf][\x80-\xbf])", rb"(?![a-z0-9\xc2-\xdf])"
_GAP = rb"[^a-z0-9\x80-\xff]*+"
_NUMBER = re.compile(rb"(?<![\d.,])(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.\d+)(?![.,]?\d)")


class _Folded(dict[int, str]):
    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        kept = (part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))
        self[code] = "".join(str(unicodedata.decimal(part, part)) if part.isalnum() else " " for part in kept)
        return self[code]


_FOLDED = _Folded({code: chr(code) for code in _ASCII})


def _fold(text: str) -> bytes:
    """Lower case, with ASCII for all punctuation. Most text has few other characters, and replacing each is quicker."""
    data = text.encode(errors="replace")
    changing = [char for char in set(data.translate(None, _ASCII).decode()) if _FOLDED[ord(char)] != char]
    if len(changing) > 40:
        return text.translate(_FOLDED).encode().lower()
    for char in changing:
        data = data.replace(char.encode(), _FOLDED[ord(char)].encode())
    return data.lower()


def letters_and_digits(text: str) -> str:
    return _fold(text).translate(None, _PUNCTUATION).decode()


def _unescape(found: re.Match[str]) -> str:
    units = "".join(unit.zfill(4) for unit in found.groups() if unit)
    with suppress(ValueError):
        return bytes.fromhex(units).decode("utf-16-be") or " "
    return " "


class _Fact:
    def __init__(self, value: str) -> None:
        characters = [each.encode() for each in letters_and_digits(value)]
        self.squeezed = b"".join(characters)
        before, after = _BEFORE * (len(characters[0]) < 3), _AFTER * (len(characters[-1]) < 3)
        self._pattern = re.compile(before + _GAP.join(characters) + after)

    def is_in(self, folded: bytes, start: int) -> bool:
        while found := self._pattern.search(folded, start):
            if not _is_part_of_a_number(folded, *found.span()):
                return True
            start = found.start() + 1
        return False


def _is_part_of_a_number(text: bytes, start: int, end: int) -> bool:
    """As 1234 is of 1,234,567 and of 1234.5, but not of 1234.00 or of the CSV row 1234,56."""
    for number in _NUMBER.finditer(text, max(0, start - 40), end + 40):
        if number.start() <= start and end <= number.end():
            return number.start() < start or not re.fullmatch(rb"(\.0+)?", text[end : number.end()])
    return False


class Matcher:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._facts = {name: _Fact(value) for name, value in values.items()}
        self._known: dict[tuple[int, int], frozenset[str]] = {}  # History repeats, and is searched once.

    def __call__(self, text: str) -> frozenset[str]:
        """The names of the facts that the text holds."""
        if not text or not self._facts:
            return NONE
        key = len(text), hash(text)
        if (found := self._known.get(key)) is None:
            found = self._search(text)
            if "\\" in text or "\x1b" in text:
                found |= self._search(_COLOUR.sub("", _ESCAPE.sub(_unescape, text)))
            self._known[key] = found
        return found

    def _search(self, text: str) -> frozenset[str]:
        """With the punctuation taken out, a plain search finds the block in which the exact one should start."""
        folded = _fold(text)
        blocks = [folded[at : at + _BLOCK].translate(None, _PUNCTUATION) for at in range(0, len(folded), _BLOCK)]
        squeezed, ends = b"".join(blocks), list(accumulate(map(len, blocks)))
        found = [
            name
            for name, fact in self._facts.items()
            if (at := squeezed.find(fact.squeezed)) >= 0 and fact.is_in(folded, bisect_right(ends, at) * _BLOCK)
        ]
        return frozenset(found) if found else NONE

    def hide(self, text: str) -> str:
        """For a short text. Here a fact goes inside a word too, and where it was cut off with an ellipsis."""
        for name, fact in self._facts.items():
            letters = fact.squeezed.decode()
            if letters[:FEWEST_CHARACTERS] in letters_and_digits(text):
                starts = (r"[\W_]*+".join(letters[:n]) for n in range(min(len(letters), 64), FEWEST_CHARACTERS - 1, -1))
                cut = "|".join(rf"{start}(?=[^\w…]*…)" for start in starts)
                text = re.sub(r"[\W_]*+".join(letters) + f"|{cut}", f"[{name}]", text, flags=re.IGNORECASE)
        left = {name for name in self(text) if name not in self(f"[{name}]")}
        return f"[text that holds {min(left)}]" if left else text
