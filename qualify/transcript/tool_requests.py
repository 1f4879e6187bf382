"""Models' requests for tools, each joined to the result that a model was sent for it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list
from qualify.transcript.calls import ModelCall
from qualify.wire import Entry, ToolCall


@dataclass(eq=False)
class ToolRequest:
    """One time that a model asked for a tool, with the result that was sent back to a model, if one was."""

    call: ToolCall
    asked_in: ModelCall
    schema: Json | None  # Of the tool's parameters. None if the tool was not on offer in that call.
    result: str | None = None
    returned_in: ModelCall | None = None

    @cached_property
    def arguments(self) -> Any:
        """Its arguments as JSON, or as the text that they are if they are not JSON."""
        return _parsed(self.call.arguments)

    @property
    def likeness(self) -> tuple[str, str]:
        """A key that is equal for the same tool and arguments, however those were written."""
        return self.call.name, jsonio.digest(self.arguments)

    @property
    def was_on_offer(self) -> bool:
        return self.schema is not None

    @property
    def lacks_arguments(self) -> bool:
        """Whether its arguments are no JSON object, or leave out a required parameter."""
        required = map(str, as_list((self.schema or {}).get("required")))
        return not isinstance(self.arguments, dict) or any(name not in self.arguments for name in required)


class ToolRequests:
    """Collects the tool calls of a run in `all`, and joins each to its result.

    Each is there once, however often history repeats it. Some servers give tool calls no id, or always the same.
    """

    def __init__(self, calls: Iterable[ModelCall] = ()) -> None:
        self.all: list[ToolRequest] = []
        self._waiting: dict[str, list[ToolRequest]] = defaultdict(list)  # By the tool's name.
        self._by_id: dict[str, list[ToolCall]] = defaultdict(list)
        self._joined: Counter[ToolCall] = Counter()  # How often each has been given a result.
        self._failed: Counter[str] = Counter()  # Requests that may be sent again, by their digests.
        self._schemas: dict[str, Json] = {}  # The latest of each tool.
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
            self.all.append(ToolRequest(made, call, self._schema(call, made.name)))
            self._waiting[made.name].append(self.all[-1])
            self._by_id[made.id].append(made)

    def _schema(self, call: ModelCall, name: str) -> Json | None:
        """Return the schema that a call offered for a tool. Equal ones are held once, since calls repeat them."""
        schema = next((tool.parameters for tool in call.tools if tool.name == name), None)
        if schema is not None and self._schemas.get(name) != schema:
            self._schemas[name] = schema
        return None if schema is None else self._schemas[name]

    def _asked_anew(self, retry: ModelCall) -> list[ToolRequest]:
        """Return the requests for tools that a retried request may answer.

        A retry brings no new result, unless the crew started again and had the same replies, as from a tape.
        """
        digest = retry.admitted.request_digest
        steps = {
            request.asked_in.admitted.request_digest: request.returned_in.last.seq
            for request in self.all
            if request.returned_in and request.returned_in.admitted.request_digest == digest
        }
        return [
            request
            for request in self.all
            if steps.get(request.asked_in.admitted.request_digest, math.inf) < request.asked_in.admitted.seq
        ]

    def _join(self, call: ModelCall, only: list[ToolRequest] | None) -> None:
        """Give each new result in the call's messages to the request that waits for it, if need be among `only`."""
        seen: Counter[ToolCall] = Counter()
        for made, result, spoken_at in self._results(call.messages):
            seen[made] += 1
            # One that was joined before is new again only as the latest step of another, shorter conversation.
            known = [
                request
                for request in self._waiting[made.name]
                if only is None or request in only
                if seen[made] > self._joined[made] or self._lengths[request.asked_in.number] <= spoken_at
            ]
            if known and (request := self._match(known, made, call, is_latest=spoken_at >= 0)):
                self._waiting[made.name].remove(request)
                request.result, request.returned_in = result, call
                self._joined[made] += 1
                self._forget_dropped_copy(request, made, call.messages)

    def _forget_dropped_copy(self, request: ToolRequest, made: ToolCall, messages: list[Entry]) -> None:
        """Drop a tool call that a fault repeated, if the crew took the copy out of its history.

        Such a crew answers the original, and has not run the copy.
        """
        if request.asked_in.fault != "repeated_call":
            return
        kept = (each for entry in messages[self._lengths[request.asked_in.number] :] for each in entry.tool_calls)
        if sum(each[1:] == made[1:] for each in kept) == 1:
            waiting = self._waiting[made.name]
            for copy in [
                each for each in waiting if each.asked_in is request.asked_in and each.likeness == request.likeness
            ]:
                waiting.remove(copy)
                self.all.remove(copy)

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

    def _match(
        self, waiting: list[ToolRequest], made: ToolCall, call: ModelCall, *, is_latest: bool
    ) -> ToolRequest | None:
        """Return the waiting request that a tool call in the history stands for.

        Clients write arguments out anew, and make up ids. Where several fit, its own conversation's comes first.
        """
        known = [request for request in waiting if request.asked_in.could_inform(call)]
        known.sort(
            key=lambda request: bool(request.asked_in.fault) or not request.asked_in.completed
        )  # A retry's comes first.
        known.sort(key=lambda request: self._openings[request.asked_in.number] != self._openings[call.number])
        same_id = [request for request in known if request.call.id == made.id]
        renamed = [request for request in known if not request.call.id or (is_latest and made.id not in self._by_id)]
        alike = [
            request for request in (*same_id, *renamed) if _parsed(request.call.arguments) == _parsed(made.arguments)
        ]
        return next(iter(alike or same_id), None)


def _parsed(arguments: str) -> Any:
    """Return the arguments as JSON, or as they are if they are not JSON."""
    try:
        return jsonio.loads(arguments or "{}")
    except ValueError:
        return arguments
