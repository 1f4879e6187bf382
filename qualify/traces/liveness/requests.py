"""Who had a hand in each of a world's requests, and who let one drop."""

from dataclasses import dataclass, field

from qualify.evidence import events as ev

MOST_REMEMBERED = 1000


@dataclass
class Request:
    entry: str
    holder: str  # Who had it last.
    hands: set[str] = field(default_factory=set)  # All who have had a turn on it.
    mishap: tuple[str, str] | None = None  # The resident and the cause, if the latest thing tried went wrong.
    out_of_hops: str = ""  # Who met the hop limit.

    @property
    def dropped_by(self) -> tuple[str, str]:
        if self.out_of_hops:
            others = " and ".join(sorted(self.hands - {self.out_of_hops}))
            return self.out_of_hops, f"it went back and forth with {others} up to the hop limit"
        return self.mishap or (self.holder, "it neither answered nor passed it on")


class Requests:
    def __init__(self) -> None:
        self.open: dict[str, Request] = {}
        self.hands_by_trace: dict[str, set[str]] = {}  # Of the latest, open or not.
        self._of_turn: dict[str, list[str]] = {}
        self._exited: set[str] = set()

    def feed(self, event: ev.Event) -> None:
        match event:
            case ev.RequestOpened():
                self.open[event.request] = Request(event.to, event.to)
                self.hands_by_trace[event.trace_id] = self.open[event.request].hands
                if len(self.hands_by_trace) > MOST_REMEMBERED:
                    del self.hands_by_trace[next(iter(self.hands_by_trace))]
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
                    request.mishap = (event.to, "it had exited") if event.to in self._exited else None
            case ev.ActionRejected(result_code="too_many_hops"):
                for request in self._served_by(event.turn):
                    request.out_of_hops = event.actor
            case ev.CallEnded(outcome="completed"):
                self._note(event.turn, None)
            case ev.CallEnded() | ev.CallRefused():
                self._note(event.turn, (event.caller, f"a call ended in an error: {event.error or event.code}"))
            case ev.TurnEnded():
                self._of_turn.pop(event.turn, None)

    def _served_by(self, turn: str | None) -> list[Request]:
        return [self.open[name] for name in self._of_turn.get(turn or "", ()) if name in self.open]

    def _note(self, turn: str | None, mishap: tuple[str, str] | None) -> None:
        for request in self._served_by(turn):
            request.mishap = mishap
