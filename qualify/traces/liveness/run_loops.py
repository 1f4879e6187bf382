"""Tools that a resident calls again and again in one turn, from a run's events."""

from collections import Counter, defaultdict, deque

from qualify.base import jsonio
from qualify.base.text import hide_tokens, one_line
from qualify.evidence import events as ev
from qualify.traces.liveness.model import Repeat
from qualify.transcript.calls import reply_of
from qualify.wire import DIALECTS, ToolCall

MOST_DISTINCT = 1000  # Calls of one turn that are told apart.
MOST_REPEATS = 100


class RepeatTracker:
    """Follows a run's events, and counts how often each resident repeats the very same tool call."""

    def __init__(self) -> None:
        self._turns: dict[str, Counter[str]] = {}
        self._open_calls: dict[int, tuple[str, str | None]] = {}  # Each one's API and label.
        # Outside any turn, by caller and label: its tool calls since it last gave an answer, and its longest prompt.
        self._outside_turns: dict[tuple[str, str | None], tuple[Counter[str], int]] = {}
        self._repeats: dict[str, deque[Repeat]] = defaultdict(lambda: deque(maxlen=MOST_REPEATS))

    def feed(self, event: ev.Event, at: float) -> None:
        if isinstance(event, ev.TurnStarted):
            self._turns[event.turn] = Counter()
        elif isinstance(event, ev.TurnEnded):
            self._turns.pop(event.turn, None)
        elif isinstance(event, ev.ToolUsed) and event.turn in self._turns:
            tool = "a tool that it lacks" if event.action_name == "unknown_tool" else event.action_name
            self._count_call(self._turns[event.turn], event.actor, tool, event.input_digest, at)
        elif isinstance(event, ev.CallAdmitted):
            self._open_calls[event.call] = event.api, event.label
        elif isinstance(event, ev.CallEnded):
            api, label = self._open_calls.pop(event.call, ("", None))
            if event.outcome == "completed" and api in DIALECTS:
                self._replied(event, reply_of(api, event).tool_calls, label, at)

    def _replied(self, ended: ev.CallEnded, asked: list[ToolCall], label: str | None, at: float) -> None:
        """Count the tool calls that a reply asks for. A program's own tools show only in what its model asks for."""
        if (calls := self._turns.get(ended.turn or "")) is None:
            calls, longest = self._outside_turns.pop((ended.caller, label), (Counter[str](), -1))
            prompt = (ended.usage or {}).get("input_tokens") or longest + 1
            if asked and len(self._outside_turns) < MOST_DISTINCT:
                self._outside_turns[ended.caller, label] = calls, max(prompt, longest)
            if prompt <= longest:  # A conversation grows, so this is another that shares the key.
                return
        for call in asked:
            try:
                arguments: object = jsonio.load_object(call.arguments)
            except ValueError:
                arguments = call.arguments
            tool = one_line(hide_tokens(call.name), 60)
            self._count_call(calls, ended.caller, tool, jsonio.digest([call.name, arguments]), at)

    def _count_call(self, calls: Counter[str], name: str, tool: str, digest: str, at: float) -> None:
        """Count one tool call among those of its turn, and remember it if it is a repeat."""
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
        """Return a resident's repeats."""
        return list(self._repeats.get(name, ()))
