"""What may differ between a request and its recording: timestamps, dates, UUIDs, and what the user says to ignore."""

import re
from collections.abc import Sequence
from functools import lru_cache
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
_TIME = rf"(?:[01]?\d:[0-5]\d(?::[0-6]\d)? ?[AaPp][Mm]\b|(?:[01]\d|2[0-3]):[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?){_ZONE}"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th)?"
_DATE = "|".join(
    [
        rf"{_YEAR}[-/.](?:0?[1-9]|1[0-2])[-/.]{_DAY}(?!\d)",
        rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
        rf"{_MONTH} +{_DAY} {_TIME} {_YEAR}",
        rf"{_MONTH} {_ORDINAL},? {_YEAR}",
        rf"{_ORDINAL}(?: of)?[ -]{_MONTH},?[ -]{_YEAR}",
    ]
)
_MOMENT = "|".join(
    [
        rf"(?:{_WEEKDAY},? )?(?:{_DATE})(?:(?:T|,? |,? at ){_TIME})?(?:,? \(?{_WEEKDAY}\b\)?)?",
        rf"{_YEAR}[01]\d[0-3]\d[T_-][0-2]\d[0-5]\d[0-6]\dZ?",
        _TIME,
        r"(?<![\w-])1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![\w-])",  # Unix time, from 2020 to 2033.
    ]
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12}[47][0-9a-f]{3}[89ab][0-9a-f]{15}"
_SCRATCH = r"(?<![^\s\"'=(])/[^\s\"']*?/private/scratch\b"  # QUALIFY_SCRATCH is in each run's own directory.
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
        self._built_in = re.compile(
            rf"(?P<folder>{_SCRATCH})|(?<![0-9A-Za-z])(?:(?P<uuid>(?i:{_UUID}))(?![0-9A-Za-z])|(?P<time>{_MOMENT})(?!\d))"
        )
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

        def take(match: re.Match[str]) -> str:
            found.extend(filter(None, [match[0]]))
            return match[0] and f"\u2039{match.lastgroup if match.re is self._built_in else 'ignored'}\u203a"

        for pattern in (*self._ignored, self._built_in):
            text = pattern.sub(take, text)
        return Masked(text, tuple(found))


def renamings(recorded: Sequence[str], now: Sequence[str]) -> dict[str, str]:
    """Each recorded value, with what stands in its place now."""
    pairs = reversed(list(zip(recorded, now, strict=False)))
    return {old: new for old, new in pairs if len(old) >= _SHORTEST_CARRIED}
