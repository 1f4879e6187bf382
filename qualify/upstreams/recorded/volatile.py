"""What may differ between a request and its recording: timestamps, dates, UUIDs, and what the user says to ignore."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json

_DAY, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:19|20)\d\d"
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_ZONE = r"(?:Z| ?(?:UTC|GMT|[ECMP][SD]T|CES?T|[BIJ]ST)(?:[+-]\d\d:?\d\d)?| ?[+-]\d\d:?\d\d)?"
_CLOCKS = (
    r"[01]?\d:[0-5]\d(?::[0-6]\d)?[ \u00a0\u202f]?[AaPp](?:[Mm]\b|\.[Mm]\.)",
    r"(?:[01]?\d|2[0-3]):[0-5]\d:[0-6]\d(?:[.,]\d+)?",
    r"(?:[01]\d|2[0-3]):[0-5]\d",
)
_TIME = rf"(?:{'|'.join(_CLOCKS)}){_ZONE}"
_TIME_OF_A_DATE = rf"(?:T|_|:|,? |,? at )(?:{_TIME}|\d:[0-5]\d|[0-2]\d-[0-5]\d-[0-6]\d)"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th)?"
_DATE = "|".join(
    [
        rf"{_YEAR}[-/.](?:0?[1-9]|1[0-2])[-/.]{_DAY}(?!\d)",
        rf"{_YEAR}\u5e74\d\d?\u6708{_DAY}\u65e5",
        rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
        r"[0-3]\d/[0-3]\d/\d\d(?!\d)",
        rf"{_MONTH} +{_DAY} {_TIME} {_YEAR}",
        rf"{_MONTH} (?:{_YEAR}| ?{_ORDINAL}(?:,? {_YEAR})?)(?!\d)",
        rf"{_ORDINAL}(?: of|\.)?[ /-]{_MONTH},?[ /-]{_YEAR}",
    ]
)
_MOMENT = "|".join(
    [
        rf"(?:{_WEEKDAY},? )?(?:{_DATE})(?:{_TIME_OF_A_DATE})?(?:,? \(?{_WEEKDAY}\b\)?)?",
        rf"{_WEEKDAY},? {_ORDINAL}(?: of)? {_MONTH}(?![a-z])",
        r"20[23]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[T_-]?[0-2]\d[0-5]\d(?:[0-6]\d)?Z?)?",
        rf"date(?:time)?\({_YEAR}(?:, \d+){{2,6}}",  # As Python prints one inside a dict.
        _TIME,
        r"(?<![\w-])1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![\w-])",  # Unix time, from 2020 to 2033.
    ]
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12}[47][0-9a-f]{3}[89ab][0-9a-f]{15}"
# A word also starts after an escaped line break, as in a tool's JSON. Most are passed over at their first letter.
_START = r"(?=[0-9A-FJMNOSTWa-f])(?:(?<![0-9A-Za-z])|(?<=\\[nt]))"
_VOLATILE = rf"{_START}(?:(?P<uuid>(?i:{_UUID}))(?![0-9A-Za-z])|(?P<time>{_MOMENT})(?!\d))"
# QUALIFY_SCRATCH is in each run's own directory. A word is tried only from its start, so a long one is read once.
_IN_A_PATH = r"""[^\s"'`=(\[<,:\\]"""
_SCRATCH = rf"(?<!{_IN_A_PATH}){_IN_A_PATH}*?/private/scratch\b"
_DIGITS = re.compile(r"[0-9](?:[^0-9]{0,100}+[0-9])*+")
_MARGIN = 45  # No value goes on for so long without a digit.
_SHORTEST_CARRIED = 5  # A shorter value would be found in a reply by chance.


class Masked(NamedTuple):
    value: Any
    found: tuple[str, ...]  # What was taken out, in an order that equal values share.


class Mask:
    def __init__(self, ignore: Sequence[str] = ()) -> None:
        try:
            self._ignored = [re.compile(pattern) for pattern in ignore]
        except (re.error, RecursionError, OverflowError) as error:
            raise UsageError(f"--ignore takes a regular expression: {error}") from None
        self._scratch, self._volatile = re.compile(_SCRATCH), re.compile(_VOLATILE)
        self._text = lru_cache(4096)(self._mask_text)

    def request(self, fields: Json) -> Masked:
        found: list[str] = []
        return Masked(self._walk(fields, found), tuple(found))

    def _walk(self, value: Any, found: list[str], name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._walk(value[key], found, key) for key in sorted(value)}
        if isinstance(value, list):
            return [self._walk(item, found, name) for item in value]
        # A model's name may hold a date, and a seed may look like a time, but neither is one.
        if name in ("model", "seed") or not isinstance(value, str | int | float):
            return value
        text, taken = self._text(str(value))
        found += taken
        return text if taken else value

    def _mask_text(self, text: str) -> Masked:
        found: list[str] = []

        def take(kind: str | None, match: re.Match[str]) -> str:
            found.extend(filter(None, [match[0]]))
            return match[0] and f"\u2039{kind or match.lastgroup}\u203a"

        for pattern in self._ignored:
            text = pattern.sub(partial(take, "ignored"), text)
        if "/private/scratch" in text:
            text = self._scratch.sub(partial(take, "folder"), text)
        text = "".join(
            self._volatile.sub(partial(take, None), part) if n % 2 else part
            for n, part in enumerate(_around_digits(text))
        )
        return Masked(text, tuple(found))


def _around_digits(text: str) -> Iterator[str]:
    """In turns, text that can hold no date or id, and text that can. Only the second needs the slow pattern."""
    at = 0
    for digits in _DIGITS.finditer(text):
        start, end = max(at, digits.start() - _MARGIN), digits.end() + _MARGIN
        yield from (text[at:start], text[start:end])
        at = end
    yield text[at:]


def renamings(recorded: Sequence[str], now: Sequence[str]) -> dict[str, str]:
    """Each recorded value, with what stands in its place now."""
    pairs = reversed(list(zip(recorded, now, strict=False)))
    return {old: new for old, new in pairs if len(old) >= _SHORTEST_CARRIED}
