"""Tool calls, each joined to its result."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object
from qualify.transcript.calls import ModelCall
from qualify.wire import Entry, ToolCall

_COMPLAINT = re.compile(r"error|invalid|missing", re.IGNORECASE)
_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int | float,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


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

    @cached_property
    def was_rejected(self) -> bool:
        """Frameworks answer bad arguments in the tool's place. It takes both signs, since some run it all the same."""
        is_spoilt = self.asked_in.fault in ("bad_arguments", "truncated", "disconnect")  # Then one sign will do.
        complains = bool(_COMPLAINT.search((self.result or "")[:300]))
        if is_spoilt and (complains or self.result is None):
            return True
        if not (is_spoilt or complains):
            return False
        schema = next((tool.parameters for tool in self.asked_in.tools if tool.name == self.call.name), {})
        return not _fits(_parsed(self.call.arguments), schema)


class ToolUses:
    """Each once, however often history repeats it. Some servers give tool calls no id, or the same one every time."""

    def __init__(self, calls: Iterable[ModelCall] = ()) -> None:
        self.uses: list[ToolUse] = []
        self._waiting: dict[str, list[ToolUse]] = defaultdict(list)  # By the tool's name.
        self._joined: Counter[ToolCall] = Counter()
        self._lengths: dict[int, int] = {}  # Of each call's conversation.
        for call in calls:
            self.add(call)

    def add(self, call: ModelCall) -> None:
        """In the order of admission."""
        self._lengths[call.number] = len(messages := call.messages)
        seen: Counter[ToolCall] = Counter()
        for made, result, spoken_at in _results(messages) if any(self._waiting.values()) else []:
            seen[made] += 1
            # One that was joined before is new again only as the latest step of another, shorter conversation.
            known = [
                use
                for use in self._waiting[made.name]
                if seen[made] > self._joined[made] or self._lengths[use.asked_in.number] <= spoken_at
            ]
            if known and (use := _match(known, made, call)):
                self._waiting[made.name].remove(use)
                use.result, use.returned_in = result, call
                self._joined[made] += 1
                self._forget_dropped_copy(use, made, messages)
        is_delivered = call.streamed or call.completed  # Even half a stream is.
        for made in call.reply.tool_calls if is_delivered else []:
            self.uses.append(ToolUse(made, call))
            self._waiting[made.name].append(self.uses[-1])

    def _forget_dropped_copy(self, use: ToolUse, made: ToolCall, messages: list[Entry]) -> None:
        """A crew that takes an injected copy out of its history, and answers the original, has not run the copy."""
        if use.asked_in.fault != "repeated_call":
            return
        if (
            sum(
                each[1:] == made[1:]
                for entry in messages[self._lengths[use.asked_in.number] :]
                for each in entry.tool_calls
            )
            == 1
        ):
            for copy in [
                each
                for each in self._waiting[made.name]
                if each.asked_in is use.asked_in and each.likeness == use.likeness
            ]:
                self._waiting[made.name].remove(copy)
                self.uses.remove(copy)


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
    known.sort(key=lambda use: bool(use.asked_in.fault) or not use.asked_in.completed)  # A retry's comes first.
    same_id = [use for use in known if use.call.id == made.id]
    nameless = [use for use in known if not use.call.id]
    alike = [use for use in (*same_id, *nameless) if _parsed(use.call.arguments) == _parsed(made.arguments)]
    return next(iter(alike or same_id), None)


def _fits(arguments: object, schema: Json) -> bool:
    """As far as the required parameters and their plain types go."""
    properties = as_object(schema.get("properties"))
    return isinstance(arguments, dict) and all(
        name in arguments
        and isinstance(arguments[name], _TYPES.get(str(as_object(properties.get(name)).get("type")), object))
        for name in map(str, as_list(schema.get("required")))
    )


def _parsed(arguments: str) -> object:
    try:
        return jsonio.loads(arguments or "{}")
    except ValueError:
        return arguments
