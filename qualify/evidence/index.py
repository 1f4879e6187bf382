"""A whole log in memory."""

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
    admitted: CallAdmitted
    ended: CallEnded | None
    broken: DealBroken | None = None
    fault: str | None = None  # The injected one that it met.

    @property
    def completed(self) -> bool:
        return self.ended is not None and self.ended.outcome == "completed"

    @property
    def committed_nanousd(self) -> int:
        if self.ended:
            return self.ended.charged_nanousd
        return max(self.admitted.reserved_nanousd, self.broken.billed_nanousd if self.broken else 0)

    @property
    def cost_nanousd(self) -> int:
        """A replayed call commits nothing, and stands for one that did."""
        return self.committed_nanousd + self.admitted.recorded_nanousd

    @property
    def last(self) -> CallEvent:
        return self.ended or self.admitted


class Evidence:
    """Indexed by kind."""

    def __init__(self, events: Iterable[Event], *, digest: str = "", damage: str | None = None) -> None:
        self.events = list(events)
        self.digest = digest
        self.damage = damage
        self.sealed = damage is None and bool(self.events) and isinstance(self.events[-1], Sealed)
        self._indexes: dict[tuple[object, ...], dict[tuple[object, ...], list[Event]]] = {}
        self._by_class: dict[type, list[Event]] = defaultdict(list)
        for event in self.events:
            for cls in type(event).__mro__[:-3]:
                self._by_class[cls].append(event)

    @staticmethod
    def load(path: Path, *, content: bool = True) -> "Evidence":
        reader = Reader(path, content=content)
        return Evidence(reader.whole(), digest=reader.digest, damage=reader.damage)

    def all(self, cls: type[E], **match: object) -> list[E]:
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
        in_trials = sum(trial.committed_nanousd for trial in self.all(TrialEnded))
        return in_trials + self._beyond_leases_nanousd + sum(attempt.committed_nanousd for attempt in self.attempts)

    @property
    def _beyond_leases_nanousd(self) -> int:
        """A lost trial is charged to its lease, which does not cover what it was overbilled."""
        told = {s.number: s.committed_nanousd for s in self.all(TrialBroke) if "limits.held" in s.static_failures}
        kept = {number for number in told if (trial := self.first(TrialEnded, number=number)) and trial.digest}
        return sum(nanousd for number, nanousd in told.items() if number not in kept)

    @property
    def unseen_ends(self) -> int:
        """Calls that may have been billed at any price, and by any model."""
        return sum(attempt.ended is None for attempt in self.attempts) + sum(
            t.unseen_ends for t in self.all(TrialEnded)
        )

    @property
    def rehearsed(self) -> bool:
        """Also if its calls were answered by another run's rehearsal."""
        answered = self.first(CallEnded, rehearsed=True) or self.first(TrialEnded, rehearsed=True)
        return self.start.mode == "rehearsal" or answered is not None

    @property
    def is_scripted(self) -> bool:
        """Its replies were the scripted model's, now or when they were recorded."""
        if self.mode != "replay":
            return self.rehearsed
        return self.start.route.get("provider") == "rehearsal" or self.first(TapeLoaded, rehearsed=True) is not None

    @property
    def mode(self) -> Mode:
        return "replay" if self.start.mode == "replay" else "rehearsal" if self.rehearsed else "live"
