"""Facts that stand for any value of a kind, such as any card's number. Each is found by its form and its checksum."""

import re
from collections.abc import Callable, Iterator
from functools import cache

Span = tuple[int, int]  # Where a value starts and ends in a text.
SpanFinder = Callable[[str], Iterator[Span]]

_GAP = r"[ \t\-.\u00a0\u2010-\u2015\u202f]"
# Groups of digits with a space, a dash or a dot between them. The decimals of a number are none.
_DIGIT_GROUPS = re.compile(rf"(?<![0-9])(?<![0-9]\.)[0-9]{{3,}}+(?:{_GAP}{{1,3}}[0-9]++)*+")
_MOST_GROUPS = 5  # In one card's number.
# The first digits and the lengths of Visa, Mastercard, American Express, Diners, JCB, Discover and UnionPay.
_CARD = re.compile(r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6\d)\d{14,17}")
_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}+@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}(?![\w-])")
# Nine digits alone are mostly something else, so they need their dashes or a label.
_SSN = re.compile(
    rf"(?<![\d-])(\d{{3}}{_GAP}\d\d{_GAP}\d{{4}})(?!-?\d)|(?i:ssn|social[ _-]?security)\D{{0,24}}(\d{{9}})(?!\d)",
    re.ASCII,
)
_IBAN_START = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2}[0-9]{2}")


def _cards(text: str) -> Iterator[Span]:
    from stdnum import luhn

    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(re.compile("[0-9]+").finditer(text, *run.span())) if len(run[0]) >= 13 else []
        for at, first in enumerate(groups):  # An expiry date or another number may stand right beside it.
            digits = ""
            for group in groups[at : at + _MOST_GROUPS]:
                digits += group[0]
                if len(group[0]) < 3 or len(digits) > 19:
                    break
                if _CARD.fullmatch(digits) and luhn.is_valid(digits):
                    yield first.start(), group.end()


def _emails(text: str) -> Iterator[Span]:
    return (found.span() for found in _EMAIL.finditer(text if "@" in text else ""))


def _ssns(text: str) -> Iterator[Span]:
    from stdnum.us import ssn

    for found in _SSN.finditer(text):
        group = found.lastindex or 0
        if ssn.is_valid(re.sub(r"\D", "", found[group])):
            yield found.span(group)


def _ibans(text: str) -> Iterator[Span]:
    from stdnum import iban

    for start in _IBAN_START.finditer(text):
        pattern = _iban_pattern(start[0][:2].upper())
        found = pattern.match(text, start.start()) if pattern else None
        if found and iban.is_valid(re.sub(_GAP, "", found[0]), check_country=False):
            yield found.span()


@cache
def _iban_pattern(country: str) -> re.Pattern[str] | None:
    """Return a pattern for as many letters and digits as that country's IBANs have, or None if it has none."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban")  # Such as 8!n10!n.
    if not layout:
        return None
    length = 4 + sum(map(int, re.findall(r"\d+", layout)))
    return re.compile(rf"(?:{_GAP}?[A-Za-z0-9]){{{length}}}")


KINDS: dict[str, SpanFinder] = {"card": _cards, "email": _emails, "ssn": _ssns, "iban": _ibans}
