"""A whole log in memory, indexed for the checks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from qualify.evidence.events.calls import CallAdmitted, CallEnded, CallEvent, DealBroken, FaultInjected, TapeLoaded
from qualify.evidence.events.campaigns import TrialBroke, TrialEnded
from qualify.evidence.events.core import E, Event, Mode
from qualify.evidence.events.run import RunStarted, Sealed
from qualify.evidence.reader import Reader


@dataclass(frozen=True, slots=True)
class Attempt:
    """One call that the gateway admitted, with what became of it."""

    admitted: CallAdmitted
    ended: CallEnded | None
    broken: DealBroken | None = None
    fault: str | None = None  # The injected one that it met.

    @property
    def completed(self) -> bool:
        return self.ended is not None and self.ended.outcome == "completed"

    @property
    def committed_nanousd(self) -> int:
        """What it was charged. If its end was never seen: its reservation, or a higher bill that was seen."""
        if self.ended:
            return self.ended.charged_nanousd
        return max(self.admitted.reserved_nanousd, self.broken.billed_nanousd if self.broken else 0)

    @property
    def cost_nanousd(self) -> int:
        """What it cost, now or when it was recorded. A replayed call commits nothing itself."""
        return self.committed_nanousd + self.admitted.recorded_nanousd

    @property
    def last(self) -> CallEvent:
        """Its latest event."""
        return self.ended or self.admitted


class Evidence:
    """A run's events, which can be looked up by class and by the values of their fields.

    `damage` says why the log can't be trusted, if it can't.
    """

    def __init__(self, events: Iterable[Event], *, digest: str = "", damage: str | None = None) -> None:
        self.events = list(events)
        self.digest = digest
        self.damage = damage
        self.sealed = damage is None and bool(self.events) and isinstance(self.events[-1], Sealed)
        self._indexes: dict[tuple[object, ...], dict[tuple[object, ...], list[Event]]] = {}
        self._by_class: dict[type, list[Event]] = defaultdict(list)
        for event in self.events:
            for cls in type(event).__mro__[:-3]:  # All but Event and its two bases.
                self._by_class[cls].append(event)

    @staticmethod
    def load(path: Path, *, content: bool = True) -> "Evidence":
        reader = Reader(path, content=content)
        return Evidence(reader.whole(), digest=reader.digest, damage=reader.damage)

    def all(self, cls: type[E], **match: object) -> list[E]:
        """Return the events of a class, in order, whose fields have the given values."""
        found = self._by_class.get(cls, [])
        if match:  # Indexed on first use, so that a lookup for each event stays linear overall.
            if (cls, *match) not in self._indexes:
                index = self._indexes[(cls, *match)] = defaultdict(list)
                for event in found:
                    index[tuple(getattr(event, name) for name in match)].append(event)
            found = self._indexes[(cls, *match)].get(tuple(match.values()), [])
        return cast(list[E], found)

    def first(self, cls: type[E], **match: object) -> E | None:
        return next(iter(self.all(cls, **match)), None)

    def last(self, cls: type[E], **match: object) -> E | None:
        return next(reversed(self.all(cls, **match)), None)

    @property
    def start(self) -> RunStarted:
        """The first event. A run that was killed before it has no plan and no limits."""
        return self.first(RunStarted) or RunStarted(
            run_id="unknown",
            job="unknown",
            mode="rehearsal",
            started_at=0,
            version="",
            plan=[],
            limit_nanousd=0,
            max_attempts=0,
            deadline_s=None,
            route={},
        )

    @cached_property
    def attempts(self) -> list[Attempt]:
        ends = {end.call: end for end in reversed(self.all(CallEnded))}
        faults = {injected.call: injected.fault for injected in self.all(FaultInjected)}
        broken = {seen.call: seen for seen in self.all(DealBroken)}
        return [
            Attempt(admitted, ends.get(admitted.call), broken.get(admitted.call), faults.get(admitted.call))
            for admitted in self.all(CallAdmitted)
        ]

    @property
    def committed_nanousd(self) -> int:
        """What its own calls and its trials spent, with the worst case of each call whose cost is unknown."""
        in_trials = sum(trial.committed_nanousd for trial in self.all(TrialEnded))
        return in_trials + self._beyond_leases_nanousd + sum(attempt.committed_nanousd for attempt in self.attempts)

    @property
    def _beyond_leases_nanousd(self) -> int:
        """What overbilled trials cost that were then lost. Their leases do not cover that."""
        overbilled = {
            broke.number: broke.committed_nanousd
            for broke in self.all(TrialBroke)
            if "limits.held" in broke.static_failures
        }
        kept = {number for number in overbilled if (trial := self.first(TrialEnded, number=number)) and trial.digest}
        return sum(nanousd for number, nanousd in overbilled.items() if number not in kept)

    @property
    def unseen_ends(self) -> int:
        """How many calls have no recorded end. They may have been billed at any price, and by any model."""
        in_trials = sum(trial.unseen_ends for trial in self.all(TrialEnded))
        return in_trials + sum(attempt.ended is None for attempt in self.attempts)

    @property
    def rehearsed(self) -> bool:
        """Whether it was a rehearsal, or had its calls answered by another run's rehearsal."""
        answered = self.first(CallEnded, rehearsed=True) or self.first(TrialEnded, rehearsed=True)
        return self.start.mode == "rehearsal" or answered is not None

    @property
    def is_scripted(self) -> bool:
        """Whether its replies were the scripted model's, now or when they were recorded."""
        if self.mode != "replay":
            return self.rehearsed
        return self.start.route.get("provider") == "rehearsal" or self.first(TapeLoaded, rehearsed=True) is not None

    @property
    def mode(self) -> Mode:
        """How its calls were in fact answered, which may not be how it was started."""
        if self.start.mode == "replay":
            return "replay"
        return "rehearsal" if self.rehearsed else "live"
