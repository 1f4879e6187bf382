"""Whether a date or time changed just as the clock did between a recording and its replay."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from qualify.tapes.dates import DAY_S, HOUR_S, MINUTE_S, TimeReading, layout, readings

_SLACK_S = 5  # A crew may be handed a time that was read just before the run began.
_NEAR_S = 7 * DAY_S
_FARTHEST_S = 400 * DAY_S  # A date further than this from today is taken to be fixed.
_ALL_OFFSETS_S = range(-12 * HOUR_S, 14 * HOUR_S + 1, 15 * MINUTE_S)
_LENGTH_S = {"month": 31 * DAY_S, "day": DAY_S, "minute": MINUTE_S, "second": 1}


class Period(NamedTuple):
    """The time in which a crew may have read the clock for a request."""

    start: float  # Unix time.
    end: float
    utc_offset_s: int | None = None  # Of the machine's zone, if that is known.

    def in_zone(self, utc_offset_s: int) -> "Period":
        """Return the period as a wall clock in that zone shows it, a little widened."""
        return Period(self.start + utc_offset_s - _SLACK_S, self.end + utc_offset_s + _SLACK_S)


def zone_offset_s(unix: float, zone: ZoneInfo | None = None) -> int:
    """Return how far a zone is ahead of UTC at that time. The default is this machine's zone."""
    offset = datetime.fromtimestamp(unix, UTC).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def follows_the_clock(old: str, new: str, then: Period, now: Period) -> bool:
    """Whether `new` is to the replay what `old` was to the recording: today, in an hour, 30 days ago, next Monday."""
    for before, after in _paired_readings(old, new, then, now):
        for old_offset_s, new_offset_s in _zones(after, then, now):
            if _moved_alike(before, after, then.in_zone(old_offset_s), now.in_zone(new_offset_s)):
                return True
    return False


def implied_period(changes: Iterable[tuple[str, str]], earliest: float, now: Period) -> Period | None:
    """Guess when a tape that holds no time was recorded: a value that is today's date now was today's then."""
    for old, new in changes:
        for before, after in _paired_readings(old, new, now, now):
            is_possible = earliest - DAY_S <= before.seconds + _LENGTH_S[before.precision] <= now.end + 2 * DAY_S
            if after.has_date and after.precision != "month" and is_possible and _is_now_here(after, now):
                end = before.seconds + _LENGTH_S[before.precision]
                return Period(before.seconds + _SLACK_S, end - _SLACK_S - 1, utc_offset_s=0)
    return None


def _paired_readings(old: str, new: str, then: Period, now: Period) -> Iterator[tuple[TimeReading, TimeReading]]:
    """Yield each way to read both texts alike, in which they name different times."""
    if layout(old) == layout(new):
        for before, after in zip(readings(old, then.end), readings(new, now.end), strict=False):
            if before and after and before != after:
                yield before, after


def _is_now(reading: TimeReading, wall: Period) -> bool:
    """Whether a date or time falls in the period, which is given as a wall clock shows it."""
    since_start = wall.end - reading.seconds
    if not reading.has_date:
        since_start %= DAY_S
    return 0 <= since_start < wall.end - wall.start + _LENGTH_S[reading.precision]


def _is_now_here(reading: TimeReading, now: Period) -> bool:
    """Whether a date or time falls in the period, in UTC or in this machine's zone."""
    return any(_is_now(reading, now.in_zone(offset_s)) for offset_s in (0, now.utc_offset_s or 0))


def _zones(after: TimeReading, then: Period, now: Period) -> Iterator[tuple[int, int]]:
    """Yield the offsets from UTC that the crew may have used, then and now.

    Each further pair forgives more, so a zone that is not the machine's is tried only for dates close to today.
    """
    distance_s = abs(after.seconds - now.end) if after.has_date else 0
    if distance_s > _FARTHEST_S:
        return
    if then.utc_offset_s is None and not after.has_date and not _is_now_here(after, now):
        return  # Any time of day is some zone's, at some time in a period that was only guessed.
    here = now.utc_offset_s or 0
    yield 0, 0
    there = here if then.utc_offset_s is None else then.utc_offset_s
    yield there, here
    if distance_s > _NEAR_S + DAY_S:
        return
    for offset_s in _ALL_OFFSETS_S:
        yield offset_s, offset_s
        if then.utc_offset_s is None:
            yield from ((offset_s, 0), (offset_s, here))
    yield from _summer_time_changes(then.end // HOUR_S * HOUR_S, now.end // HOUR_S * HOUR_S)


@lru_cache(16)
def _summer_time_changes(then_unix: float, now_unix: float) -> set[tuple[int, int]]:
    """Return the old and the new offset of each zone that has changed its clocks in between."""
    zones = map(ZoneInfo, available_timezones()) if then_unix != now_unix else ()
    offsets = {(zone_offset_s(then_unix, zone), zone_offset_s(now_unix, zone)) for zone in zones}
    return {(old, new) for old, new in offsets if old != new}


def _moved_alike(before: TimeReading, after: TimeReading, then: Period, now: Period) -> bool:
    """Whether a date or time moved as far as the clock did. All four are on the crew's own wall clock."""
    moved_s = after.seconds - before.seconds
    if after.precision == "month":
        return _moved_by_months(before, after, then, now)
    if after.precision != "day":
        unit_s = _LENGTH_S[after.precision]
        least, most = _ticks(then, now, unit_s)
        excess = moved_s / unit_s - least
        if not after.has_date:
            excess %= DAY_S / unit_s
        if 0 <= excess <= most - least:
            return True
        if _is_this_hour(before, then) and _is_this_hour(after, now):
            return True
    if not after.has_date or moved_s % DAY_S:
        return False
    least, most = _ticks(then, now, DAY_S)
    return (
        least <= moved_s / DAY_S <= most
        or _is_the_same_weekday_nearby(before, after, then, now)
        or _moved_by_months(before, after, then, now)
    )


def _ticks(then: Period, now: Period, unit_s: int) -> tuple[float, float]:
    """Return the least and the most that a clock which counts in this unit has moved on."""
    return now.start // unit_s - then.end // unit_s, now.end // unit_s - then.start // unit_s


def _is_this_hour(reading: TimeReading, wall: Period) -> bool:
    """Whether it is the present time rounded down to the hour, as prompts give it so that they can be cached."""
    return reading.has_date and reading.seconds in (wall.start // HOUR_S * HOUR_S, wall.end // HOUR_S * HOUR_S)


def _is_the_same_weekday_nearby(before: TimeReading, after: TimeReading, then: Period, now: Period) -> bool:
    """Whether both are one weekday, within a week of their run, such as this Monday or next Friday."""
    old_days_ahead = before.seconds // DAY_S - then.end // DAY_S
    new_days_ahead = after.seconds // DAY_S - now.end // DAY_S
    is_nearby = max(abs(old_days_ahead), abs(new_days_ahead)) <= 7 and abs(old_days_ahead - new_days_ahead) < 7
    return is_nearby and (after.seconds - before.seconds) % (7 * DAY_S) == 0


def _moved_by_months(before: TimeReading, after: TimeReading, then: Period, now: Period) -> bool:
    """Whether a date moved with the month, as do this month, its first or last day, and a month from today."""
    old, new, recorded, today = (
        datetime.fromtimestamp(seconds, UTC) for seconds in (before.seconds, after.seconds, then.end, now.end)
    )
    earliest = datetime.fromtimestamp(then.start, UTC)
    if not _months_between(recorded, today) <= _months_between(old, new) <= _months_between(earliest, today):
        return False
    are_last_days = all((day + timedelta(days=1)).day == 1 for day in (old, new))
    return are_last_days or (old.day, new.day) in ((1, 1), (recorded.day, today.day))


def _months_between(earlier: datetime, later: datetime) -> int:
    return (later.year - earlier.year) * 12 + later.month - earlier.month
