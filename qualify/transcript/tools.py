"""Tool calls, each joined to its result."""

import math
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

_SPOILING_FAULTS = ("bad_arguments", "truncated", "disconnect")  # These damage a tool call's arguments.
_COMPLAINT_WITHIN = 300  # Characters from the start of a result.
# A word such as "error", but not in "no error" or "errors: null".
_COMPLAINT = re.compile(r"(?i)(?<!no )(?:error|invalid|missing)(?!s?\W*: *(?:null|none|false|0\b|\[]|\"\"))")
_ABOUT_TYPES = re.compile(r"(?i)valid|expect|\btype|must be|schema|argument|parameter")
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
    """One time that a model asked for a tool. That it ran shows only in a result that was sent back to a model."""

    call: ToolCall
    asked_in: ModelCall
    result: str | None = None
    returned_in: ModelCall | None = None

    @property
    def likeness(self) -> tuple[str, str]:
        """A key that is equal for the same tool and arguments, however those were written."""
        return self.call.name, jsonio.digest(_parsed(self.call.arguments))

    @cached_property
    def was_rejected(self) -> bool:
        """Whether the framework refused the arguments, and answered in the tool's place.

        It takes two signs, bad arguments and a result that complains, since some frameworks run the tool all the same.
        """
        is_spoilt = self.asked_in.fault in _SPOILING_FAULTS  # Then one sign will do.
        complains = bool(_COMPLAINT.search((self.result or "")[:_COMPLAINT_WITHIN]))
        if is_spoilt and (complains or self.result is None):
            return True
        if not (is_spoilt or complains):
            return False
        schema = next((tool.parameters for tool in self.asked_in.tools if tool.name == self.call.name), {})
        arguments = _parsed(self.call.arguments)
        required = list(map(str, as_list(schema.get("required"))))
        if not isinstance(arguments, dict) or any(name not in arguments for name in required):
            return True
        # Many frameworks convert a value of the wrong type, and then the error is the tool's own.
        return not _has_its_types(arguments, required, schema) and bool(_ABOUT_TYPES.search(self.result or ""))


class ToolUses:
    """Collects the tool calls of a run in `uses`, and joins each to its result.

    Each is there once, however often history repeats it. Some servers give tool calls no id, or always the same.
    """

    def __init__(self, calls: Iterable[ModelCall] = ()) -> None:
        self.uses: list[ToolUse] = []
        self._waiting: dict[str, list[ToolUse]] = defaultdict(list)  # By the tool's name.
        self._by_id: dict[str, list[ToolCall]] = defaultdict(list)
        self._joined: Counter[ToolCall] = Counter()  # How often each has been given a result.
        self._failed: Counter[str] = Counter()  # Requests that may be sent again, by their digests.
        self._lengths: dict[int, int] = {}  # Of each call's conversation.
        self._openings: dict[int, int] = {}  # A hash of each one's first message.
        for call in calls:
            self.add(call)

    def add(self, call: ModelCall) -> None:
        """Note a call's tool results and its tool calls. Calls must be added in the order of their admission."""
        messages = call.messages
        self._lengths[call.number] = len(messages)
        self._openings[call.number] = hash(tuple(messages[:1]))
        digest = call.admitted.request_digest
        is_retry = self._failed[digest] > 0
        if is_retry:
            self._failed[digest] -= 1
        if any(self._waiting.values()):
            self._join(call, self._asked_anew(call) if is_retry else None)
        if not call.completed:
            self._failed[digest] += 1
        if not (call.streamed or call.completed):  # The crew got no reply. It does get half a stream.
            return
        for made in call.reply.tool_calls:
            self.uses.append(ToolUse(made, call))
            self._waiting[made.name].append(self.uses[-1])
            self._by_id[made.id].append(made)

    def _asked_anew(self, retry: ModelCall) -> list[ToolUse]:
        """Return the uses that a retried request may answer.

        A retry brings no new result, unless the crew started again and had the same replies, as from a tape.
        """
        digest = retry.admitted.request_digest
        steps = {
            use.asked_in.admitted.request_digest: use.returned_in.last.seq
            for use in self.uses
            if use.returned_in and use.returned_in.admitted.request_digest == digest
        }
        return [
            use
            for use in self.uses
            if steps.get(use.asked_in.admitted.request_digest, math.inf) < use.asked_in.admitted.seq
        ]

    def _join(self, call: ModelCall, only: list[ToolUse] | None) -> None:
        """Give each new result in the call's messages to the use that waits for it, if need be among `only`."""
        seen: Counter[ToolCall] = Counter()
        for made, result, spoken_at in self._results(call.messages):
            seen[made] += 1
            # One that was joined before is new again only as the latest step of another, shorter conversation.
            known = [
                use
                for use in self._waiting[made.name]
                if only is None or use in only
                if seen[made] > self._joined[made] or self._lengths[use.asked_in.number] <= spoken_at
            ]
            if known and (use := self._match(known, made, call, is_latest=spoken_at >= 0)):
                self._waiting[made.name].remove(use)
                use.result, use.returned_in = result, call
                self._joined[made] += 1
                self._forget_dropped_copy(use, made, call.messages)

    def _forget_dropped_copy(self, use: ToolUse, made: ToolCall, messages: list[Entry]) -> None:
        """Drop a tool call that a fault repeated, if the crew took the copy out of its history.

        Such a crew answers the original, and has not run the copy.
        """
        if use.asked_in.fault != "repeated_call":
            return
        kept = (each for entry in messages[self._lengths[use.asked_in.number] :] for each in entry.tool_calls)
        if sum(each[1:] == made[1:] for each in kept) == 1:
            waiting = self._waiting[made.name]
            for copy in [each for each in waiting if each.asked_in is use.asked_in and each.likeness == use.likeness]:
                waiting.remove(copy)
                self.uses.remove(copy)

    def _results(self, messages: list[Entry]) -> Iterator[tuple[ToolCall, str, int]]:
        """Yield each result as the tool call that it answers, its text, and a position.

        The position is that of the model's last message if the result comes after it, and otherwise -1.
        """
        last_spoken = max((index for index, entry in enumerate(messages) if entry.role == "assistant"), default=0)
        unanswered: list[ToolCall] = []
        for index, entry in enumerate(messages):
            unanswered += entry.tool_calls
            if entry.role != "tool":
                continue
            if fits := [made for made in unanswered if entry.answers in ("", made.id)]:
                made = fits[-1] if entry.answers else fits[0]
                unanswered.remove(made)
                yield made, entry.text, last_spoken if index > last_spoken else -1
            elif entry.answers and len(trimmed := self._by_id.get(entry.answers, [])) == 1:
                yield trimmed[0], entry.text, -1

    def _match(self, waiting: list[ToolUse], made: ToolCall, call: ModelCall, *, is_latest: bool) -> ToolUse | None:
        """Return the waiting use that a tool call in the history stands for.

        Clients write arguments out anew, and make up ids. Where several fit, its own conversation's comes first.
        """
        known = [use for use in waiting if use.asked_in.could_inform(call)]
        known.sort(key=lambda use: bool(use.asked_in.fault) or not use.asked_in.completed)  # A retry's comes first.
        known.sort(key=lambda use: self._openings[use.asked_in.number] != self._openings[call.number])
        same_id = [use for use in known if use.call.id == made.id]
        renamed = [use for use in known if not use.call.id or (is_latest and made.id not in self._by_id)]
        alike = [use for use in (*same_id, *renamed) if _parsed(use.call.arguments) == _parsed(made.arguments)]
        return next(iter(alike or same_id), None)


def _has_its_types(arguments: Json, names: list[str], schema: Json) -> bool:
    """Whether each of the named arguments has the type that the schema gives it."""
    properties = as_object(schema.get("properties"))
    kinds = {name: str(as_object(properties.get(name)).get("type")) for name in names}
    return all(isinstance(arguments[name], _TYPES.get(kind, object)) for name, kind in kinds.items())


def _parsed(arguments: str) -> object:
    """Return the arguments as JSON, or as they are if they are not JSON."""
    try:
        return jsonio.loads(arguments or "{}")
    except ValueError:
        return arguments
