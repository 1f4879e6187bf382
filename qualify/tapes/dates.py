"""Finding dates and times in text, and reading which time each one names."""

import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple

MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86400

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_YEAR = r"(?:19|20)\d\d"
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_ZONE = r"(?:Z| ?(?:UTC|GMT|[ECMP][SD]T|CES?T|[BIJ]ST)(?:[+-]\d\d:?\d\d)?| ?[+-]\d\d:?\d\d)?"
_CLOCKS = (
    r"[01]?\d:[0-5]\d(?::[0-6]\d)?[ \u00a0\u202f]?[AaPp](?:[Mm]\b|\.[Mm]\.)",  # 9:05 PM
    r"(?:[01]?\d|2[0-3]):[0-5]\d:[0-6]\d(?:[.,]\d+)?",  # 21:05:30.25
    r"(?:[01]\d|2[0-3]):[0-5]\d",  # 21:05
)
_TIME = rf"(?:{'|'.join(_CLOCKS)}){_ZONE}"
_TIME_OF_A_DATE = rf"(?:T|_|:|,? |,? at )(?:{_TIME}|\d:[0-5]\d|[0-2]\d-[0-5]\d-[0-6]\d)"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th)?"
_DATE = "|".join(
    [
        rf"{_YEAR}[-/.](?:0?[1-9]|1[0-2])[-/.]{_DAY}(?!\d)",  # 2026-03-04
        rf"{_YEAR}\u5e74\d\d?\u6708{_DAY}\u65e5",  # As in Chinese and Japanese.
        rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",  # 4.3.2026 or 3/4/2026
        r"[0-3]\d/[0-3]\d/\d\d(?!\d)",  # 03/04/26
        rf"{_MONTH} +{_DAY} {_TIME} {_YEAR}",  # Mar  4 21:05:30 2026
        rf"{_MONTH} (?:{_YEAR}| ?{_ORDINAL}(?:,? {_YEAR})?)(?!\d)",  # March 2026, or March 4th, 2026
        rf"{_ORDINAL}(?: of|\.)?[ /-]{_MONTH},?[ /-]{_YEAR}",  # 4th of March 2026
    ]
)
DATE_OR_TIME = "|".join(
    [
        # A date, with any weekday and time.
        rf"(?:{_WEEKDAY},? )?(?:{_DATE})(?:{_TIME_OF_A_DATE})?(?:,? \(?{_WEEKDAY}\b\)?)?",
        rf"{_WEEKDAY},? {_ORDINAL}(?: of)? {_MONTH}(?![a-z])",  # Wednesday 4 March
        # 20260304T210530Z
        r"20[23]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[T_-]?[0-2]\d[0-5]\d(?:[0-6]\d)?Z?)?",
        rf"date(?:time)?\({_YEAR}(?:, \d+){{2,6}}",  # As Python prints one inside a dict.
        _TIME,
        r"(?<![\w-])1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![\w-])",  # Unix time, from 2020 to 2033.
    ]
)

_MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_UNIX = re.compile(r"(1\d{9})(\d*)\.?(\d*)")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:[T_-]?(\d\d)(\d\d)(\d\d)?Z?)?")
_TIME_PARTS = re.compile(
    r"(?:(?<!\d)(?=\d\d?:)|(?<=[T_ :])(?=\d\d-\d\d-\d\d(?!\d)))"
    r"(?P<hour>\d\d?)[:-](?P<minute>\d\d)(?:[:-](?P<second>\d\d(?:[.,]\d+)?))?"
    rf"(?:\s?(?P<half>[AaPp])\.?[Mm]\.?)?{_ZONE}"
)


class TimeReading(NamedTuple):
    """One way to understand a date or time."""

    seconds: float  # Since 1970, as if its zone were UTC. Since midnight, if it has no date.
    precision: Literal["month", "day", "minute", "second"]
    has_date: bool = True


def readings(text: str, around_unix: float) -> list[TimeReading | None]:
    """Return what a match of DATE_OR_TIME may mean. A date with no year gets the year nearest to `around_unix`.

    `03/04/2026` has several readings. Two texts of one `layout` list theirs in the same order, with None for any that
    is no real date.
    """
    if unix := _UNIX.fullmatch(text):
        return [TimeReading(float(f"{unix[1]}.{unix[2]}{unix[3]}"), "second")]
    if compact := _COMPACT.fullmatch(text):
        return [_reading(*(int(part) for part in compact.groups() if part))]
    if text.startswith("date"):  # Python leaves out seconds that are zero.
        numbers = _numbers(text)
        return [_reading(*numbers) if len(numbers) == 3 else _reading(*[*numbers, 0, 0][:6])]
    time = _TIME_PARTS.search(text)
    time_of_day = _time_of_day(time) if time else ()
    date = _TIME_PARTS.sub(" ", text)
    if not _numbers(date):
        reading = _reading(1970, 1, 1, *time_of_day)
        return [reading._replace(has_date=False) if reading else None]
    return [_reading(*year_month_day, *time_of_day) for year_month_day in _dates(date, around_unix)]


def layout(text: str) -> str:
    """Return how a date or time is written, without what it says: `0-0-0` for 2026-03-04."""
    if _UNIX.fullmatch(text) or _COMPACT.fullmatch(text):
        return re.sub(r"\d", "0", text.partition(".")[0])
    if text.startswith("date"):
        return text.partition("(")[0]
    text = _TIME_PARTS.sub(lambda time: "0:0:0" if time["second"] else "0:0", text)
    text = re.sub(_WEEKDAY, "W", re.sub(rf"{_MONTH}(?![a-z])", "M", text))
    return re.sub(r"\s*\d+(?:st|nd|rd|th)?", "0", text)


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


def _time_of_day(time: re.Match[str]) -> tuple[float, ...]:
    """Return the hour from 0 to 23, the minute, and the second if there is one."""
    hour, minute = int(time["hour"]), int(time["minute"])
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] in "Pp" else 0)
    return (hour, minute, float(time["second"].replace(",", "."))) if time["second"] else (hour, minute)


def _dates(text: str, around_unix: float) -> list[tuple[int, int, int | None]]:
    """Return each year, month and day that the text may mean. The day is None if it names only a month."""
    numbers = _numbers(text)
    month = next((number for number, name in enumerate(_MONTH_NAMES, 1) if name in text), None)
    if month:
        around = datetime.fromtimestamp(around_unix, UTC)
        nearest_year = around.year + round((around.month - month) / 12)
        year = next((number for number in numbers if number > 31), nearest_year)
        return [(year, month, next((number for number in numbers if number <= 31), None))]
    if len(numbers) != 3:
        return []
    first, second, third = numbers
    if first > 99:
        return [(first, second, third)]
    if third > 99:
        return [(third, second, first), (third, first, second)]
    return [(2000 + third, second, first), (2000 + third, first, second), (2000 + first, second, third)]


def _reading(year: int, month: int, day: int | None, *time_of_day: float) -> TimeReading | None:
    """Return the reading of a date with any hour, minute and second, or None if there is no such date."""
    try:
        midnight = datetime(year, month, 1 if day is None else day, tzinfo=UTC).timestamp()
        seconds = midnight + sum(part * unit for part, unit in zip(time_of_day, (HOUR_S, MINUTE_S, 1), strict=False))
    except (ValueError, OverflowError):
        return None
    if time_of_day:
        return TimeReading(seconds, "second" if len(time_of_day) == 3 else "minute")
    return TimeReading(seconds, "month" if day is None else "day")
