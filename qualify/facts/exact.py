"""Finding a fact's exact value. A match counts in a crew's favour, so only what can't change a value may differ."""

import re

from qualify.facts.folding import NO_LETTER_AFTER, NO_LETTER_BEFORE, fold

_REGROUPED_FROM = 8  # A code of this many characters may be written in groups, as a card's number is.
_LONG_NUMBER_DIGITS = 10  # Such a number's groups may also be set apart by dots and commas.
# Its groups are a minus before a $, one after it, the whole part and the decimals.
_NUMBER = re.compile(rb"(-?)\$?(-?)(0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.(\d+))?")
_PUNCTUATION = re.compile(rb"([^a-z0-9\x80-\xff]++)")
_SPACING = re.compile(rb"[\s()'-]+|[.,]*\s[\s.,()'-]*")  # What only sets parts apart, unlike the dot in 1.5 or a.b.
_NORTH_AMERICAN_PHONE = re.compile(rb"\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}")
_NO_MINUS = rb"(?<!(?<![a-z])-)(?<!-\$)"  # After a word, a dash is no minus: "order-1234".


def exact_pattern(value: str) -> re.Pattern[bytes]:
    """Return a pattern that finds the value in folded text."""
    folded = fold(value).strip()
    if number := _NUMBER.fullmatch(folded):
        is_amount = not folded.isdigit() or len(folded) < _REGROUPED_FROM
        if is_amount:
            return re.compile(_by_value(number))
        return re.compile(_by_value(number) + b"|" + _NO_MINUS + _part_by_part(folded))
    if _NORTH_AMERICAN_PHONE.fullmatch(folded):
        return re.compile(_part_by_part(folded) + b"|" + _part_by_part(b"1 " + folded.lstrip(b"(")))
    if re.fullmatch(rb"\S+@\S+", folded):
        return re.compile(rb"(?<![\w.+-])%b(?![\w@]|[.-]\w)" % re.escape(folded))
    return re.compile(_part_by_part(folded))


def _by_value(number: re.Match[bytes]) -> bytes:
    """Return a pattern for any way to write a number: 1234.5 is 1,234.50, and is neither 12345 nor -1234.5."""
    whole = number[3].replace(b",", b"")
    fraction = (number[4] or b"").rstrip(b"0")
    groups = re.findall(rb"\d{1,3}(?=(?:\d{3})*\Z)", whole)
    digits = rb"%b(?!,\d{3}\b)" % b",".join(groups)
    if len(groups[0]) == 3 or not fraction:  # Otherwise a comma before it can only be that of a list.
        digits = rb"(?<!\d,)" + digits
    if len(groups) > 1:
        digits = rb"(?:%b|%b)" % (digits, whole)
    decimals = rb"\.%b0*+" % fraction if fraction else rb"(?:\.0++)?+"
    starts_a_word = rb"(?<![a-z\d])"
    currency = b""
    if fraction:  # A currency's code may touch it, as in 49.99USD.
        starts_a_word = rb"(?:(?<![a-z\d])|(?<=\b[a-z]{3}))"
        currency = rb"(?:[a-z]{3})?"
    sign = rb"-\$?" if number[1] or number[2] else _NO_MINUS + starts_a_word + rb"(?<!(?<![a-z])\.)"
    if len(whole) <= 2:  # Nor is 50 the minutes of 10:50.
        digits = rb"(?<!\d:)%b(?!:\d)" % digits
    return sign + digits + decimals + currency + rb"(?![a-z\d]|[.-]\d)"


def _part_by_part(folded: bytes) -> bytes:
    """Return a pattern for the same letters, digits and punctuation.

    Only spaces, dashes and brackets between the parts may differ.
    """
    pieces = _PUNCTUATION.split(folded)
    parts = [part for part in pieces[::2] if part]
    between = pieces[1::2]
    if not pieces[0]:  # A leading # is no part of the value,
        between = between[1:]
    between = between[: len(parts) - 1]  # and nor is a closing bracket.
    characters = b"".join(parts).decode()

    inside = b""
    if len(characters) >= _REGROUPED_FROM and not characters.isalpha():
        inside = rb"\s*+" if between else rb"[\s-]?+\s*+"
    written = [inside.join(character.encode() for character in part.decode()) for part in parts]
    is_long_number = characters.isdigit() and len(characters) >= _LONG_NUMBER_DIGITS
    gaps = [_gap(each, is_long_number=is_long_number) for each in between]
    middle = b"".join(part + gap for part, gap in zip(written, [*gaps, b""], strict=True))
    return _start(characters[0]) + middle + _end(characters[-1])


def _gap(punctuation: bytes, *, is_long_number: bool) -> bytes:
    """Return a pattern for what may stand between two parts, where the value has this punctuation."""
    if not _SPACING.fullmatch(punctuation):
        return re.escape(punctuation)
    if is_long_number or re.search(rb"[.,]", punctuation):
        return rb"[\s.,()'-]*+"
    return rb",?+[\s()'_-]*+"


def _start(first: str) -> bytes:
    """Return a pattern that rules out a match at the end of a longer value."""
    if len(first.encode()) > 2:  # Such a script puts no space between words.
        return b""
    no_word = rb"(?<!\d)" + NO_LETTER_BEFORE % (b"", b"")
    return no_word + rb"(?<!\d[.-])" if first.isdigit() else no_word


def _end(last: str) -> bytes:
    """Return a pattern that rules out a match at the start of a longer value."""
    if len(last.encode()) > 2:  # Such a script puts no space between words.
        return b""
    if last.isdigit():  # A date goes on with its time, as in 2026-01-15T09:30.
        return rb"(?!\d|[._]\d|-[a-z\d])(?:(?=t\d\d:)|%b)" % NO_LETTER_AFTER
    return rb"(?!\d|-[a-z\d])" + NO_LETTER_AFTER
