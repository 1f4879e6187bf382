"""A run's model calls as conversations, the same on every wire and in every format. Pure: evidence in, a view out."""

from functools import cached_property

from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.transcript.calls import CallCache, ModelCall, reply_of
from qualify.transcript.tool_requests import ToolRequest, ToolRequests


class Transcript:
    """All the model calls of a record, in the order of their admission."""

    def __init__(self, record: Evidence) -> None:
        cache = CallCache()
        self.calls = cache.calls = [
            ModelCall(attempt.admitted, attempt.ended, fault=attempt.fault, _cache=cache) for attempt in record.attempts
        ]
        self._by_number = {call.admitted.call: call for call in self.calls}

    def of(self, *callers: str) -> list[ModelCall]:
        """Return the calls of these callers, in the order of their admission."""
        return [call for call in self.calls if call.caller in callers]

    def completed(self, caller: str) -> list[ModelCall]:
        """Return the caller's completed calls, in the order of their ends."""
        return sorted((call for call in self.of(caller) if call.completed), key=lambda call: call.last.seq)

    def call(self, event: ev.CallEvent) -> ModelCall:
        """Return the call that an admission or an end belongs to."""
        return self._by_number[event.call]

    @cached_property
    def tool_requests(self) -> list[ToolRequest]:
        """Each tool call that a model made, with its result if one was sent back."""
        return ToolRequests(self.calls).all


__all__ = ["ModelCall", "ToolRequest", "Transcript", "reply_of"]
