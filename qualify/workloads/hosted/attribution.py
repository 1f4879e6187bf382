"""Who really worked on a request, from the world's and the gateway's own events and from no one's claims."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from qualify.base.text import hide_tokens, one_line
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.ledger.work import Participant, VerifiedWork


class Attribution:
    """Finds the residents, calls and cost that went into each request of a stored run."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._turns: dict[str, list[ev.TurnStarted]] = defaultdict(list)
        for turn in record.all(ev.TurnStarted):
            for request in turn.requests:
                self._turns[request].append(turn)
        self._unlinked = [end for end in record.all(ev.TurnEnded) if end.trace_id is None]

    def of(self, trace_id: str) -> VerifiedWork | None:
        """Return the work that was done for a trace, or None if the record knows no such trace."""
        record = self.record
        if opened := record.first(ev.RequestOpened, trace_id=trace_id):
            turns = self._turns.get(opened.request, [])
            if turns:
                shares = {turn.turn: len(turn.requests) for turn in turns}
                return self._work("trace_linked", shares, residents=self._residents(turns))
            if unlinked := self._ended_during(opened):
                return self._work("window_only", {}, residents=self._residents(unlinked))
        elif calls := record.all(ev.CallAdmitted, turn=trace_id):  # A formation's calls carry their item's trace.
            names = dict.fromkeys(call.caller for call in calls)
            return self._work("none", {trace_id: 1}, steps=[self._participant(name, [trace_id]) for name in names])
        if opened or record.first(ev.CalculatorAnswered, trace_id=trace_id):
            return self._work("none", {})
        return None

    def _ended_during(self, opened: ev.RequestOpened) -> list[ev.TurnStarted]:
        """Return the turns with no trace that ended while the request was open."""
        record = self.record
        answered = record.first(ev.RequestAnswered, request=opened.request)
        closed = answered or record.first(ev.RequestClosed, request=opened.request)
        first = bisect_left(self._unlinked, opened.seq, key=lambda end: end.seq)
        last = bisect_right(self._unlinked, closed.seq if closed else len(record.events), key=lambda end: end.seq)
        return [record.all(ev.TurnStarted, turn=end.turn)[0] for end in self._unlinked[first:last]]

    def _residents(self, turns: list[ev.TurnStarted]) -> list[Participant]:
        """Return a participant for each resident that took one of the turns."""
        by_name: dict[str, list[ev.TurnStarted]] = defaultdict(list)
        for turn in turns:
            by_name[turn.actor].append(turn)
        return [
            self._participant(name, [turn.turn for turn in own], shared=any(len(turn.requests) > 1 for turn in own))
            for name, own in sorted(by_name.items())
        ]

    def _participant(self, name: str, turns: Iterable[str], *, shared: bool = False) -> Participant:
        """Sum up one caller's completed calls in those turns. `shared` means that a turn served other requests too."""
        calls = [
            c for turn in turns for c in self.record.all(ev.CallEnded, turn=turn, caller=name, outcome="completed")
        ]
        models = {one_line(hide_tokens(model), 100) for call in calls for model in call.reported_models}
        return Participant(name, len(calls), sorted(models), shared)

    def _work(
        self, link: Literal["trace_linked", "window_only", "none"], shares: dict[str, int], **who: list[Participant]
    ) -> VerifiedWork:
        """Add up the attempts and the cost of a request's turns.

        `shares` gives the number of requests that each turn served, and the turn's cost is split evenly among them.
        """
        attempts = sum(len(self.record.all(ev.CallAdmitted, turn=turn)) for turn in shares)
        # A call that named none of its resident's several open turns may be this request's, so "no calls" is not shown.
        attempts = attempts or sum(
            bool(self.record.first(ev.CallAdmitted, caller=each.name, turn=None)) for each in who.get("residents", [])
        )
        cost = sum(
            end.charged_nanousd // n for turn, n in shares.items() for end in self.record.all(ev.CallEnded, turn=turn)
        )
        return VerifiedWork(link, attempts, cost, self.record.rehearsed, **who)

    def was_dropped(self, opened: ev.RequestOpened | None) -> bool:
        """Return whether the residents are to blame that a request got no answer."""
        if opened is None:
            return False
        record = self.record
        closed = record.first(ev.RequestClosed, request=opened.request, reason="stranded")
        if closed is None:
            return False
        turns = self._turns.get(opened.request, [])
        calls = [call for turn in turns for call in record.all(ev.CallEvent, turn=turn.turn)]
        if any(isinstance(call, ev.CallRefused) for call in calls):
            return False
        own_events = sorted([opened, *calls, closed], key=lambda event: event.seq)
        return Record(record.rubric, [record.start, *own_events]).blame.verdict == "fail"
