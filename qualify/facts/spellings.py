"""The other ways in which programs write the same value."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from qualify.facts.decoding import SHORTEST_BASE64

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_PHONE = re.compile(r"(?:[+(0]|1[ (.-])[\d ().-]+")
_NATIONAL_DIGITS = 9  # What is left of most phone numbers without their country's code or their leading 0.
_MOST_PHONE_DIGITS = 15
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")
_NAMED_MONTH = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


class Spelling(NamedTuple):
    """One way to write a value. Its letter case and punctuation do not count."""

    text: str
    may_follow_digits: bool = False  # As a phone number follows its country's code.


def spellings_of(value: str) -> Iterator[Spelling]:
    """Yield the value itself, and then what programs make of such a value."""
    yield Spelling(value)
    digits = re.sub(r"\D", "", value)
    if _PHONE.fullmatch(value) and _NATIONAL_DIGITS <= len(digits) <= _MOST_PHONE_DIGITS:
        yield Spelling(digits[-_NATIONAL_DIGITS:], may_follow_digits=True)
    elif re.fullmatch(r"\d{3}[ .-]\d{4}", value):  # A phone number without its area's code.
        yield Spelling(value, may_follow_digits=True)
    if re.fullmatch(r"0+[1-9]\d{5,}", value):  # An id that went through an integer.
        yield Spelling(value.lstrip("0"))
    if re.fullmatch(r"\W?[\d,]+\.\d*0", value):  # An amount that went through a float.
        yield Spelling(value.rstrip("0"))
    if name := re.fullmatch(r"([^\W\d]{2,}),? ([^\W\d]{2,})", value):  # As in "Doe, Jane".
        yield Spelling(f"{name[2]} {name[1]}")
    for day in _dates(value):
        yield from map(Spelling, _date_spellings(day))
    if len(encoded := base64.b64encode(value.encode(errors="replace")).rstrip(b"=")) < SHORTEST_BASE64:
        yield Spelling(encoded.decode())  # Too short to be recognised as base64 and decoded.


def _dates(value: str) -> Iterator[date]:
    """Yield the days that the value may stand for. 03/04/1985 stands for two."""
    readings = []
    if found := _YEAR_FIRST.fullmatch(value):
        readings = [found.group(1, 2, 3)]
    elif found := _YEAR_LAST.fullmatch(value):
        readings = [found.group(3, 1, 2), found.group(3, 2, 1)]
    for year, month, day in readings:
        with suppress(ValueError):
            yield date(int(year), int(month), int(day))
    for layout in _NAMED_MONTH:
        with suppress(ValueError):
            yield datetime.strptime(re.sub(r",|(?<=\d)(?:st|nd|rd|th)", "", value), layout).date()


def _date_spellings(when: date) -> Iterator[str]:
    """Yield the usual ways to write a day, with its month as a number or a name, first or second."""
    yield when.isoformat()
    name = _MONTHS[when.month - 1]
    ending = "th" if 11 <= when.day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(when.day % 10, "th")
    pairs = [(f"{when.month:02}", f"{when.day:02}"), (str(when.month), str(when.day))]
    pairs += [(month, day) for month in (name, name[:3]) for day in (str(when.day), f"{when.day:02}")]
    pairs.append((name, f"{when.day}{ending}"))
    for month, day in pairs:
        yield f"{month} {day} {when.year}"
        yield f"{day} {month} {when.year}"
