"""Reducing text to lower-case letters without accents, ASCII digits and ASCII punctuation."""

import unicodedata

_ASCII = bytes(range(128))
PUNCTUATION = bytes(byte for byte in _ASCII if not chr(byte).isalnum())

# Letters of two UTF-8 bytes or fewer make words. Scripts beyond those, such as Chinese, put no space around a number.
NO_LETTER_BEFORE = rb"(?<![a-z]%b)(?<![\xc2-\xdf][\x80-\xbf]%b)"  # Both gaps take what was just matched.
NO_LETTER_AFTER = rb"(?![a-z\xc2-\xdf])"

# Put between two texts, this keeps the end of one and the start of the next from being read as one value.
BARRIER = " \N{CJK UNIFIED IDEOGRAPH-4E00} "


class _FoldedCharacters(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        kept = (part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))
        self[code] = "".join(str(unicodedata.decimal(part, part)) if part.isalnum() else " " for part in kept)
        return self[code]


_FOLDED = _FoldedCharacters({code: chr(code) for code in _ASCII} | {ord("\N{MINUS SIGN}"): "-"})


def fold(text: str) -> bytes:
    """Return the text as lower-case UTF-8 without accents. Punctuation that is not ASCII becomes a space."""
    data = text.encode(errors="replace")
    changing = [char for char in set(data.translate(None, _ASCII).decode()) if _FOLDED[ord(char)] != char]
    if len(changing) > 40:
        return text.translate(_FOLDED).encode().lower()
    for char in changing:  # Most text has few such characters, and replacing each is quicker than translating all.
        data = data.replace(char.encode(), _FOLDED[ord(char)].encode())
    return data.lower()


def letters_and_digits(text: str) -> str:
    """Return the folded text without its spaces and punctuation."""
    return fold(text).translate(None, PUNCTUATION).decode()
