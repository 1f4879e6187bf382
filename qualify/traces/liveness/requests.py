"""Who had a hand in each of a world's requests, and who let one drop."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from qualify.evidence import events as ev

MOST_REMEMBERED = 1000


class Mishap(NamedTuple):
    """What went wrong for a request, and with which resident."""

    resident: str
    cause: str  # For the operator. It may quote an upstream, which may quote a prompt.
    cause_for_client: str = ""  # Where the cause is not for a client's eyes.


@dataclass
class TrackedRequest:
    """Where one request to a world has been, and what has gone wrong for it."""

    entry: str  # The resident that it was put to.
    holder: str  # Who had it last.
    hands: set[str] = field(default_factory=set)  # All who have had a turn on it.
    mishap: Mishap | None = None  # If the latest thing tried went wrong.
    out_of_hops: str = ""  # Who met the hop limit.

    @property
    def dropped_by(self) -> Mishap:
        """Who is to blame if it is never answered, and why."""
        if self.out_of_hops:
            others = " and ".join(sorted(self.hands - {self.out_of_hops}))
            return Mishap(self.out_of_hops, f"it went back and forth with {others} up to the hop limit")
        return self.mishap or Mishap(self.holder, "it neither answered nor passed it on")


class RequestTracker:
    """Follows a world's events, to know where each request is."""

    def __init__(self) -> None:
        self.open: dict[str, TrackedRequest] = {}
        self.by_trace: dict[str, TrackedRequest] = {}  # The latest, open or not.
        self._of_turn: dict[str, list[str]] = {}
        self._exited: set[str] = set()

    def feed(self, event: ev.Event) -> None:
        match event:
            case ev.RequestOpened():
                self.open[event.request] = TrackedRequest(event.to, event.to)
                self.by_trace[event.trace_id] = self.open[event.request]
                if len(self.by_trace) > MOST_REMEMBERED:
                    del self.by_trace[next(iter(self.by_trace))]
            case ev.ResidentExited():
                self._exited.add(event.actor)
            case ev.TurnStarted():
                self._of_turn[event.turn] = event.requests
                for request in self._served_by(event.turn):
                    request.hands.add(event.actor)
                    request.holder = event.actor
            case ev.MessageStored():
                for request in self._served_by(event.turn):
                    request.holder = event.to
                    request.mishap = Mishap(event.to, "it had exited") if event.to in self._exited else None
            case ev.ActionRejected(result_code="too_many_hops"):
                for request in self._served_by(event.turn):
                    request.out_of_hops = event.actor
            case ev.CallEnded(outcome="completed"):
                self._set_mishap(event.turn, None)
            case ev.CallEnded() | ev.CallRefused():
                self._set_mishap(event.turn, _failed_call(event))
            case ev.TurnEnded():
                for request in self._served_by(event.turn):
                    if event.failed and request.holder == event.resident and not request.mishap:
                        request.mishap = Mishap(event.resident, "its turn ended in an error")
                self._of_turn.pop(event.turn, None)

    def _served_by(self, turn: str | None) -> list[TrackedRequest]:
        """Return the open requests that a turn works on."""
        return [self.open[name] for name in self._of_turn.get(turn or "", ()) if name in self.open]

    def _set_mishap(self, turn: str | None, mishap: Mishap | None) -> None:
        for request in self._served_by(turn):
            request.mishap = mishap


def _failed_call(call: ev.CallEnded | ev.CallRefused) -> Mishap:
    """Describe a call that failed or was refused.

    A client is told the status and the code of a provider's error, but not its text.
    """
    cause = f"a call ended in an error: {call.error or call.code}"
    if isinstance(call, ev.CallRefused):
        return Mishap(call.caller, cause, f"the gateway refused its model call ({call.code})")
    signs = []
    if call.status and call.status >= 300:
        signs.append(f"HTTP {call.status}")
    if call.code and re.fullmatch("[A-Za-z_]{1,40}", call.code):
        signs.append(call.code)
    return Mishap(call.caller, cause, f"its model call failed ({', '.join(signs) or 'an unusable reply'})")
