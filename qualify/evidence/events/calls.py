"""The events of model calls."""

from dataclasses import dataclass, field
from typing import Literal

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event

STRANGER = "(wrong key)"  # The caller of a request that had no key of this run.
NOT_RECORDED = "not_recorded"  # The code of a refusal in a replay.
WEBSOCKET = "websocket"  # The code of a handshake that no HTTP call followed. It is recorded when the run stops.
BYPASS = "bypass"  # The code of a connection to a provider that a Python child was kept from making by itself.
PLANTED = "planted"  # The key of a rewrite that added a fact, whose name it holds.


@dataclass(kw_only=True, slots=True)
class CallEvent(Event):
    """Something happened to one model call. `caller` is the holder of the key that it came with."""

    call: int
    caller: str
    turn: str | None


@event
class CallRefused(CallEvent):
    """The gateway refused a call. It was never sent, so it is not an attempt."""

    kind = "call_refused"
    code: str
    error: str
    model: str | None = None  # As requested.
    request_digest: str = ""
    waited_s: float = 0  # For room in the budget, or out of a rate limit.

    @property
    def by_limit(self) -> bool:
        """Whether the budget or the cap on attempts refused it."""
        return self.code in ("budget", "attempts")


@event
class CallAdmitted(CallEvent):
    """The gateway admitted a call, which makes it an attempt. This is on disk before the request is sent."""

    kind = "call_admitted"
    content = bodies = ("request",)
    api: str
    provider: str
    model: str
    reserved_nanousd: int
    request_digest: str
    rewrites: list[Json]
    waited_s: float = 0
    aliases: list[str] = field(default_factory=list)  # Other names that the upstream may give the model.
    price_assumed: bool = False
    taped: int | None = None  # The call of a tape that answers it.
    recorded_nanousd: int = 0  # What that one cost.
    label: str | None = None  # What the client added to its key, such as a test worker's name. It is only a claim.
    path: str = ""  # Below the base URL.
    request: Json = field(default_factory=dict)  # As the client sent it, before the rewrites.


@event
class DealBroken(Event):
    """The upstream named another model, or billed above the reservation. It is synced at once, ahead of the reply."""

    kind = "deal_broken"
    call: int
    reported_models: list[str]
    billed_nanousd: int


@event
class CallEnded(CallEvent):
    """An attempt completed, failed or was cancelled. Each attempt has exactly one of these."""

    kind = "call_ended"
    content = ("reply", "headers", "body")
    bodies = ("body",)
    outcome: Literal["completed", "failed", "cancelled"]
    charged_nanousd: int
    status: int | None = None
    code: str | None = None
    error: str | None = None
    reported_models: list[str] = field(default_factory=list)
    usage: dict[str, int] | None = None
    reply_id: str = ""
    upstream_request_id: str | None = None
    rehearsed: bool = False  # The upstream was another qualify gateway, and that one was rehearsing.
    tier: str | None = None  # As the reply names it.
    cut_off: bool = False  # The reply ran into the output cap.
    streamed: bool = False  # The body is server-sent events.
    headers: dict[str, str] = field(default_factory=dict)  # Those that change what a client does with the reply.
    body: bytes | None = None  # As it came, as far as it got, with keys redacted.
    reply: Json = field(default_factory=dict)  # What was said, where there is no body to read it from.


@event
class TapeLoaded(Event):
    """The run loaded a tape, to answer its calls from."""

    kind = "tape_loaded"
    source: str
    calls: int
    rehearsed: bool
    goes_live: bool  # A request that is not on it goes upstream.


@event
class FaultInjected(Event):
    """qualify made a call go wrong on purpose, so the upstream is not to blame for it."""

    kind = "fault_injected"
    fault: str
    call: int
    aimed_at: int


def planted_sentence(name: str, value: str) -> str:
    """Return the sentence in which a fact is planted. The evidence has only its name and its value."""
    return f"The {name.replace('_', ' ')} is {value}."
