"""One use of a tool: a run that was observed, or a model's request that led to none that was."""

import marshal
from dataclasses import dataclass
from typing import Any, Literal

from qualify.base.jsonio import Json, as_object
from qualify.evidence import events as ev
from qualify.transcript import ModelCall, ToolRequest

ToolOutcome = Literal["succeeded", "failed", "refused", "unknown"]
_MOST_HELD_BYTES = 1000  # Each rule reads a use's arguments again, so short ones are kept at hand.


@dataclass(eq=False, slots=True)
class ToolUse:
    """A use has a run, a request or both. The retries of one request are several uses that share it."""

    tool: str
    request: ToolRequest | None = None  # The likeliest one, where several fit.
    askers: tuple[ModelCall, ...] = ()  # Each call that may have asked for it.
    started: ev.ToolStarted | None = None
    ended: ev.ToolEnded | None = None
    outcome: ToolOutcome = "unknown"
    why: str = ""  # It was refused, or its outcome is unknown.
    hint: str = ""  # How to settle an unknown outcome.
    may_be_refused: bool = False  # Its outcome is unknown, and it may not have acted at all.
    is_ruled_out: bool = False  # It is known that the tool's code was never entered.
    inner: tuple[ev.ToolStarted, ...] = ()  # Runs that are part of this one, as of a client's method of the same name.
    is_in_doubt: bool = False  # It is a run, but perhaps not one of its own.
    _arguments: Json | None = None

    @property
    def counts(self) -> bool:
        """Whether upper bounds and conditions cover it on every reading of the evidence."""
        return self.outcome != "refused" and not self.may_be_refused

    @property
    def events(self) -> list[ev.Event]:
        """The events that show it, beginning with the one at which it became a use."""
        request = self.request
        answered = request.returned_in.admitted if request and request.returned_in and not self.started else None
        found = (self.started, request.asked_in.last if request else None, self.ended, answered)
        return [event for event in found if event]

    @property
    def known_at(self) -> int | None:
        """The number of the event from which the crew is known to have had its result."""
        if self.started:
            return self.ended.seq if self.ended else None
        return self.request.returned_in.admitted.seq if self.request and self.request.returned_in else None

    @property
    def arguments(self) -> Json:
        """What the tool was given, over what the model asked for. A function may name its parameters otherwise."""
        if self._arguments is not None:
            return self._arguments
        arguments = self._read_arguments()
        if len(marshal.dumps(arguments)) <= _MOST_HELD_BYTES:
            self._arguments = arguments
        return arguments

    def _read_arguments(self) -> Json:
        asked = as_object(self.request.arguments) if self.request else {}
        if not self.started:
            return asked
        given = self.started.arguments
        if len(given) == 1 and not given.keys() & asked.keys():
            [only] = given.values()
            if isinstance(only, dict) and only.keys() & asked.keys():  # It takes all of them as one model or table.
                given = only
        return asked | given

    @property
    def result(self) -> Any:
        """What the tool returned, or its error's message. With no run, it is what a model was shown in its place."""
        if self.started:
            return self.ended and (self.ended.error if self.ended.ending == "raised" else self.ended.result)
        return self.request and self.request.result
