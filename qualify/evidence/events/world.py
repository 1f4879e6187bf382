"""What happens in a world, and what its probe sees from outside."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event

# The world


@event
class WorldCreated(Event):
    """A world was set up. With the steps after it, this is enough to compute every state again."""

    kind = "world_created"
    content = ("spec", "token")
    name: str
    residents: list[str]
    rules_version: int
    history_version: int = 1  # How built-in residents wrote their conversations.
    seed: str
    spec: Json = field(default_factory=dict)
    token: str = ""


@dataclass(kw_only=True, slots=True)
class Step(Event):
    """Someone tried an action, and the world answered it. The server stamps `actor` from the caller's key."""

    content: ClassVar[tuple[str, ...]] = ("input", "output")
    actor: str = ""
    action_name: str = ""
    episode_id: str = ""
    simulation_time: int = 0
    input_digest: str = ""
    result_code: str = "ok"
    state_before: str = ""
    state_after: str = ""
    input: Json = field(default_factory=dict)
    output: Json = field(default_factory=dict)  # What the actor observes.

    @property
    def step_id(self) -> int:
        return self.seq


@event
class ResidentJoined(Step):
    """A resident connected to the world."""

    kind = "resident_joined"


@event
class ResidentExited(Step):
    """A resident left the world for good, for example because its process died."""

    kind = "resident_exited"
    reason: str


@event
class ResidentSeen(Event):
    """A resident asked a served world for a turn. This is not a step, since nothing changed."""

    kind = "resident_seen"
    name: str


@event
class RequestOpened(Step):
    """A client put a request to the resident `to`."""

    kind = "request_opened"
    request: str
    trace_id: str
    to: str


@event
class CalculatorAnswered(Step):
    """The world's calculator answered a request, with no resident involved."""

    kind = "control_answered"
    request: str
    trace_id: str


@event
class RequestClosed(Step):
    """A request was closed with no answer."""

    kind = "request_closed"
    request: str
    reason: str


@event
class TurnStarted(Step):
    """A resident began a turn. It was handed the items in `delivered`, on behalf of `requests`."""

    kind = "agent_turn_start"
    turn: str
    trigger: Literal["request", "peer", "self"]
    delivered: list[str]
    requests: list[str]


@event
class TurnEnded(Step):
    """A resident's turn ended.

    `trace_id` is that of the first request it served, and `links` are those of the others.
    """

    kind = "agent_turn_end"
    content = ("input", "output", "error")
    turn: str
    resident: str
    trace_id: str | None
    links: list[str]
    receipt: Json | None
    failed: bool = False
    cut_off: bool = False  # Closed by the world, not by the resident.
    owes_receipt: bool = True
    error: str = ""


@dataclass(kw_only=True, slots=True)
class ToolUsed(Step):
    """A resident used one of the world's tools."""

    turn: str | None


@event
class MessageStored(ToolUsed):
    """A resident sent a private message, which the world keeps for the resident `to`."""

    kind = "message_stored"
    content = ("input", "output", "text")
    message: str
    to: str
    requests: list[str]
    text: str = ""


@event
class RequestAnswered(ToolUsed):
    """A resident answered a client's request."""

    kind = "request_answered"
    content = ("input", "output", "text")
    request: str
    text: str = ""


@event
class ActionRejected(ToolUsed):
    """The world's rules rejected a resident's action. `result_code` says why."""

    kind = "action_rejected"


@event
class CommandRun(Step):
    """Someone ran one of the world's commands."""

    kind = "command_run"
    command: str


# What the probe saw from outside, over HTTP


@event
class ProbeAnswered(Event):
    """The probe, which acts as a client, got the world's answer to its question."""

    kind = "probe_answered"
    content = ("text", "expected")
    purpose: Literal["control", "handoff"]
    asked_after: int  # The last event before the question was sent.
    status: int
    trace_id: str
    text: str = ""
    expected: str = ""


@event
class Observed(Event):
    """The world's state was read from outside, as an observer sees it."""

    kind = "observed"
    content = ("replies",)
    phase: Literal["discovery", "pending", "after"]
    asked_after: int
    statuses: dict[str, int]
    replies: dict[str, Any] = field(default_factory=dict)


@event
class CrewPlanned(Event):
    """The run named the agents of a user's own crew, which takes the place of a world and its residents."""

    kind = "crew_planned"
    content = ("token", "stand_in")
    agents: list[str]
    token: str = ""
    stand_in: str = ""
