"""Which changed values a replay forgives, and which new value stands for which recorded one."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from qualify.tapes.bodies import renamed_in
from qualify.tapes.dates import DAY_S, readings
from qualify.tapes.elapsed import Period, follows_the_clock, implied_period
from qualify.tapes.volatile import Found, Kind

_SHORTEST_CARRIED = 5  # A shorter value would be found in a reply by chance.
_CARRIED: tuple[Kind, ...] = ("time", "uuid", "folder", "ignored")


class Pair(NamedTuple):
    """What stands at one place of a request, on the tape and now."""

    kind: Kind
    old: str
    new: str


class Objection(NamedTuple):
    """Why a changed value is not forgiven."""

    pair: Pair
    why: str


class RecordingTime(NamedTuple):
    """When a tape was recorded, as far as that is known."""

    period: Period
    not_before: float | None = None  # Set if the tape holds no time, so that the period is only a guess.


def paired(recorded: Sequence[Found], now: Sequence[Found]) -> list[Pair] | None:
    """Pair up the values that were masked in two requests.

    Returns None if their kinds differ, since then one request only held text that looks like a mask.
    """
    if [found.kind for found in recorded] != [found.kind for found in now]:
        return None
    return list(dict.fromkeys(Pair(old.kind, old.text, new.text) for old, new in zip(recorded, now, strict=True)))


class Changes:
    """What has differed from the tape so far in one replay.

    A date or time may differ if it followed the clock. A UUID may if it is new, and then it stands for one recorded
    UUID until the replay ends. Whatever else the mask took out may always differ.
    """

    def __init__(self, recorded: RecordingTime, is_new: Callable[[str], bool]) -> None:
        """`is_new` says whether a UUID can have been made in this run."""
        self._recorded = recorded
        self._is_new = is_new
        self._new_uuids: dict[str, str] = {}  # By the recorded one.
        self._old_uuids: dict[str, str] = {}  # The same, the other way round.
        self._accepted: dict[Pair, None] = {}  # The latest is last.
        self._carried_times: dict[str, str] = {}  # Each time that was replaced in a reply, with its new value.

    @property
    def counts(self) -> Counter[str]:
        """How many distinct values of each kind differed."""
        return Counter(pair.kind for pair in self._accepted if pair.old != pair.new)

    def agreement(self, pairs: Iterable[Pair]) -> int:
        """Count the ids and ignored texts which say that this is the right one of several recorded calls."""
        telling = (pair for pair in pairs if pair.kind in ("uuid", "ignored"))
        return sum(pair.old == pair.new or pair in self._accepted for pair in telling)

    def time_objection(self, pairs: Sequence[Pair], now: Period) -> Objection | None:
        """Object to the first date or time that changed otherwise than the clock did."""
        changed = [pair for pair in pairs if pair.kind == "time" and pair.old != pair.new]
        then, not_before = self._recorded
        if not_before is not None:
            then = implied_period(((pair.old, pair.new) for pair in changed), not_before, now) or then
        for pair in changed:
            if pair in self._accepted or follows_the_clock(pair.old, pair.new, then, now):
                continue
            if renamed_in(pair.old, self._carried_times) != pair.new:  # Else the crew only repeats a reply of ours.
                return Objection(pair, "did not move with the clock")
        return None

    def uuid_objection(self, pairs: Sequence[Pair]) -> Objection | None:
        """Object to the first UUID that is not new, or that does not stand for exactly one recorded UUID."""
        new_uuids: dict[str, str] = {}
        old_uuids: dict[str, str] = {}
        for pair in pairs:
            kind, old, new = pair
            if kind != "uuid":
                continue
            if new_uuids.setdefault(old, self._new_uuids.get(old, new)) != new:
                return Objection(pair, "stands where the tape repeats another id")
            if old_uuids.setdefault(new, self._old_uuids.get(new, old)) != old:
                return Objection(pair, "is repeated where the tape has two ids")
            if old != new and not self._is_new(new):
                return Objection(pair, "is not new in this run")
        return None

    def accept(self, pairs: Iterable[Pair]) -> None:
        """Remember the pairs of a request that matched, so that later requests are held to them."""
        for pair in pairs:
            self._accepted.pop(pair, None)
            self._accepted[pair] = None
            if pair.kind == "uuid":
                self._new_uuids[pair.old] = pair.new
                self._old_uuids[pair.new] = pair.old

    def accept_from_a_reply(self, uuids: Iterable[str]) -> None:
        """Pin the UUIDs that a model made up.

        They are the same in every replay, so a crew must pass them on unchanged.
        """
        self.accept([Pair("uuid", uuid, uuid) for uuid in uuids if uuid not in self._new_uuids])

    def for_the_reply(self, pairs: Sequence[Pair], *, with_earlier_calls: bool) -> dict[str, str]:
        """Return the recorded values to replace in a reply, each with its new one.

        If the model was also shown the same day as a fixed date, nothing says which of the two it repeated. Then its
        words stay as they were.
        """
        seen = self._accepted if with_earlier_calls else reversed(pairs)
        carried = [pair for pair in seen if pair.kind in _CARRIED and len(pair.old) >= _SHORTEST_CARRIED]
        unchanged = [pair for pair in carried if pair.old == pair.new]
        fixed = {meaning for pair in unchanged for meaning in self._meanings(pair)}
        moved = [pair for pair in carried if pair.old != pair.new and fixed.isdisjoint(self._meanings(pair))]
        self._carried_times |= {pair.old: pair.new for pair in moved if pair.kind == "time"}
        return {pair.old: pair.new for pair in moved}

    def _meanings(self, pair: Pair) -> list[object]:
        """Return the recorded text and the day that it names, which a model may spell in its own way."""
        read = readings(pair.old, self._recorded.period.end) if pair.kind == "time" else []
        days = [each.seconds // DAY_S for each in read if each and each.has_date and each.precision != "month"]
        return [pair.old, *days]
