"""Tool calls, each joined to its result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qualify.base import jsonio
from qualify.transcript.calls import ModelCall
from qualify.wire import Entry, ToolCall


@dataclass(eq=False)
class ToolUse:
    """A model asked for a tool. That it ran shows only in a result that was sent back to a model."""

    call: ToolCall
    asked_in: ModelCall
    result: str | None = None
    returned_in: ModelCall | None = None

    @property
    def likeness(self) -> tuple[str, str]:
        """The same for the same tool and arguments, however those were written."""
        return self.call.name, jsonio.digest(_parsed(self.call.arguments))


def tool_uses(calls: Sequence[ModelCall]) -> list[ToolUse]:
    """Each once, however often history repeats it. Some servers give tool calls no id, or the same one every time."""
    uses: list[ToolUse] = []
    waiting: dict[str, list[ToolUse]] = defaultdict(list)  # By the tool's name.
    joined: Counter[ToolCall] = Counter()
    lengths: dict[int, int] = {}  # Of each call's conversation.
    for call in calls:
        lengths[call.admitted.call] = len(call.messages)
        seen: Counter[ToolCall] = Counter()
        for made, result, spoken_at in _results(call.messages):
            seen[made] += 1
            # One that was joined before is new again only as the latest step of another, shorter conversation.
            known = [
                use
                for use in waiting[made.name]
                if seen[made] > joined[made] or lengths[use.asked_in.admitted.call] <= spoken_at
            ]
            if use := _match(known, made, call):
                waiting[made.name].remove(use)
                use.result, use.returned_in = result, call
                joined[made] += 1
        for made in (
            call.reply.tool_calls if call.completed or call.streamed else []
        ):  # Even half a stream is delivered.
            uses.append(ToolUse(made, call))
            waiting[made.name].append(uses[-1])
    return uses


def _results(messages: list[Entry]) -> Iterator[tuple[ToolCall, str, int]]:
    """Each result, the call that it answers, and that call's place if no model has spoken since, else -1."""
    last_spoken = max((index for index, entry in enumerate(messages) if entry.role == "assistant"), default=0)
    unanswered: list[ToolCall] = []
    for index, entry in enumerate(messages):
        unanswered += entry.tool_calls
        if entry.role == "tool" and (fits := [made for made in unanswered if entry.answers in ("", made.id)]):
            made = fits[-1 if entry.answers else 0]
            unanswered.remove(made)
            yield made, entry.text, last_spoken if index > last_spoken else -1


def _match(waiting: list[ToolUse], made: ToolCall, call: ModelCall) -> ToolUse | None:
    """Clients write arguments out anew, and make up an id where there was none."""
    known = [use for use in waiting if use.asked_in.could_inform(call)]
    same_id = [use for use in known if use.call.id == made.id]
    nameless = [use for use in known if not use.call.id]
    alike = [use for use in (*same_id, *nameless) if _parsed(use.call.arguments) == _parsed(made.arguments)]
    return next(iter(alike or same_id), None)


def _parsed(arguments: str) -> object:
    try:
        return jsonio.loads(arguments or "{}")
    except ValueError:
        return arguments
