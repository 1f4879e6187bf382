"""Tools that a resident calls again and again in one turn, from a run's events."""

from collections import Counter, defaultdict, deque

from qualify.evidence import events as ev
from qualify.traces.liveness.model import Repeat

MOST_DISTINCT = 1000  # Calls of one turn that are told apart.
MOST_REPEATS = 100


class Loops:
    def __init__(self) -> None:
        self._turns: dict[str, Counter[str]] = {}
        self._repeats: dict[str, deque[Repeat]] = defaultdict(lambda: deque(maxlen=MOST_REPEATS))

    def feed(self, event: ev.Event, at: float) -> None:
        if isinstance(event, ev.TurnStarted):
            self._turns[event.turn] = Counter()
        elif isinstance(event, ev.TurnEnded):
            self._turns.pop(event.turn, None)
        elif isinstance(event, ev.ToolUsed) and event.turn in self._turns:
            tool = "a tool that it lacks" if event.action_name == "unknown_tool" else event.action_name
            self._note(self._turns[event.turn], event.actor, tool, event.input_digest, at)

    def _note(self, calls: Counter[str], name: str, tool: str, digest: str, at: float) -> None:
        calls[digest] = times = calls.pop(digest, 0) + 1
        if len(calls) > MOST_DISTINCT:
            del calls[next(iter(calls))]
        if times > 1:
            # A repeat that is both older and shorter can never be the one that shows.
            repeats = self._repeats[name]
            while repeats and repeats[-1].times <= times:
                repeats.pop()
            repeats.append(Repeat(at, tool, times, is_exact=True))

    def of(self, name: str) -> list[Repeat]:
        return list(self._repeats.get(name, ()))
