"""Everything that can be recorded.

This is a stored format. Kinds and fields may be added, a new field with a default; none may be renamed or removed.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeVar, dataclass_transform

from qualify.jsonio import Json

Verdict = Literal["ok", "fail", "unknown"]
Mode = Literal["live", "rehearsal"]
StopReason = Literal["finished", "deadline", "signal", "bug", "disk"]


@dataclass(kw_only=True)
class Event:
    """The journal stamps `seq` (from 1) and `t` (seconds since the run's clock started)."""

    kind: ClassVar[str]
    content: ClassVar[tuple[str, ...]] = ()  # Fields that may hold the token, a prompt, a message or a child's output.
    seq: int = 0
    t: float = 0.0

    def fields(self, *, content: bool = True) -> Json:
        fields = dict(vars(self))
        for name in ("seq", "t") if content else ("seq", "t", *self.content):
            del fields[name]
        return fields


E = TypeVar("E", bound=Event)
KINDS: dict[str, type[Event]] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def event(cls: type[E]) -> type[E]:
    KINDS[cls.kind] = cls
    return dataclass(kw_only=True)(cls)


# The run


@event
class RunStarted(Event):
    """Always first. It fixes the limits and the plan, so a check added later never changes this run."""

    kind = "run_started"
    run_id: str
    job: str
    mode: Mode
    started_at: float  # Unix time at t = 0.
    version: str
    plan: list[str]
    limit_nanousd: int
    max_attempts: int | None
    deadline_s: float | None
    route: Json
    subject: str = ""  # What was tested, in a few words: a world's name or a program's.
    include_content: bool = False
    graded_on_content: bool = True  # If not, a long run can be graded without holding its prompts in memory.
    project: str = ""  # The working directory.
    shares_budget: bool = False  # A trial, whose budget other trials use up too.
    provoked: bool = False  # Broken on purpose, to show that a check can go red.
    fingerprint: dict[str, str] = field(default_factory=dict)
    stale_builds: list[str] = field(default_factory=list)


@event
class RunStopping(Event):
    """Nothing is admitted from here on."""

    kind = "run_stopping"
    reason: StopReason
    signal: int | None = None
    detail: str = ""


@event
class Crashed(Event):
    """A bug in qualify itself."""

    kind = "crashed"
    content = ("traceback",)
    error: str
    traceback: str = ""


@event
class RunEnded(Event):
    kind = "run_ended"
    leftovers: list[str]
    signal: int | None = None  # One that came after the run had begun to stop.
    fingerprint: dict[str, str] | None = None


@event
class Sealed(Event):
    """Always last. Without it, a log that was cut short would look whole."""

    kind = "sealed"


# Model calls


@dataclass(kw_only=True)
class CallEvent(Event):
    call: int
    caller: str
    turn: str | None


@event
class CallRefused(CallEvent):
    """Never sent, so not an attempt."""

    kind = "call_refused"
    code: str
    error: str
    request_digest: str = ""
    waited_s: float = 0  # For room in the budget, or out of a rate limit.

    @property
    def by_limit(self) -> bool:
        return self.code in ("budget", "attempts")


@event
class CallAdmitted(CallEvent):
    """An attempt. This event is on disk before the request is sent."""

    kind = "call_admitted"
    content = ("request",)
    api: str
    provider: str
    model: str
    reserved_nanousd: int
    request_digest: str
    rewrites: list[Json]
    waited_s: float = 0
    request: Json = field(default_factory=dict)  # As the client sent it, before the rewrites.


@event
class CallEnded(CallEvent):
    """An attempt's one terminal event."""

    kind = "call_ended"
    content = ("reply",)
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
    reply: Json = field(default_factory=dict)


# Child processes


@event
class ChildStarted(Event):
    kind = "child_started"
    content = ("argv",)
    name: str
    pid: int
    argv: list[str] = field(default_factory=list)


@event
class ChildExited(Event):
    kind = "child_exited"
    content = ("last_line",)
    name: str
    code: int | None  # Negative for a signal; None if it could not be started or would not die.
    ended_by_run: bool
    error: str = ""
    last_line: str = ""


# The world


@event
class WorldCreated(Event):
    """The initial snapshot: with the steps after it, enough to compute every state again."""

    kind = "world_created"
    content = ("spec", "token")
    name: str
    residents: list[str]
    rules_version: int
    seed: str
    spec: Json = field(default_factory=dict)
    token: str = ""


@dataclass(kw_only=True)
class Step(Event):
    """One attempted action and what the world made of it. The server stamps `actor` from the caller's key."""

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
    kind = "resident_joined"


@event
class ResidentExited(Step):
    kind = "resident_exited"
    reason: str


@event
class ResidentSeen(Event):
    """It asked a served world for a turn. Not a step, since nothing changed."""

    kind = "resident_seen"
    name: str


@event
class RequestOpened(Step):
    kind = "request_opened"
    request: str
    trace_id: str
    to: str


@event
class ControlAnswered(Step):
    """A request that the world's calculator answered, with no resident involved."""

    kind = "control_answered"
    request: str
    trace_id: str


@event
class RequestClosed(Step):
    """Closed with no answer."""

    kind = "request_closed"
    request: str
    reason: str


@event
class TurnStarted(Step):
    kind = "agent_turn_start"
    turn: str
    trigger: Literal["request", "peer", "self"]
    delivered: list[str]
    requests: list[str]


@event
class TurnEnded(Step):
    """`trace_id` is that of the first request it served, and `links` are those of the others."""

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


@dataclass(kw_only=True)
class ToolUsed(Step):
    turn: str | None


@event
class MessageStored(ToolUsed):
    kind = "message_stored"
    content = ("input", "output", "text")
    message: str
    to: str
    requests: list[str]
    text: str = ""


@event
class RequestAnswered(ToolUsed):
    kind = "request_answered"
    content = ("input", "output", "text")
    request: str
    text: str = ""


@event
class ActionRejected(ToolUsed):
    kind = "action_rejected"


@event
class CommandRun(Step):
    kind = "command_run"
    command: str


# What the probe saw from outside, over HTTP


@event
class ProbeAnswered(Event):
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
    kind = "observed"
    content = ("replies",)
    phase: Literal["discovery", "pending", "after"]
    asked_after: int
    statuses: dict[str, int]
    replies: dict[str, Any] = field(default_factory=dict)


# A user's own crew


@event
class CrewPlanned(Event):
    kind = "crew_planned"
    content = ("token", "stand_in")
    agents: list[str]
    token: str = ""
    stand_in: str = ""


@event
class NestedRunEnded(Event):
    """A run inside this one, with its own evidence in the folder `name`."""

    kind = "nested_run_ended"
    name: str
    verdict: Verdict
    cause: str
    digest: str


# Campaigns


@event
class CampaignPlanned(Event):
    kind = "campaign_planned"
    trials: int
    min_pass_rate: float | None
    trial_job: str
    settings: Json  # What a resumed campaign must have the same.
    contaminated: list[str] = field(default_factory=list)  # What moved in or since its earlier sittings.


@event
class TrialEnded(Event):
    """What a trial's own evidence came to."""

    kind = "trial_ended"
    number: int
    folder: str
    verdict: Verdict
    cause: str
    static_failures: dict[str, str]
    attempts: int
    completed_calls: int
    committed_nanousd: int
    duration_s: float
    out_of_budget: bool
    rehearsed: bool
    crashed: bool
    digest: str


@event
class CampaignStopped(Event):
    """No further trial is started."""

    kind = "campaign_stopped"
    reason: str


# Benchmarks


@event
class BenchmarkPlanned(Event):
    kind = "benchmark_planned"
    benchmark: str
    target_kind: str
    target: Json
    replicate_group: str | None
    items: dict[str, str]  # Each item's id, and the hash of its content.


@event
class ItemEnded(Event):
    kind = "item_ended"
    content = ("answer",)
    item: str
    trace_id: str
    correct: bool | None = None  # None if no answer came.
    answer_hash: str | None = None
    answer: str = ""


# Gates and provocations


@event
class GatePlanned(Event):
    kind = "gate_planned"
    steps: list[Json]


@event
class StepTimedOut(Event):
    kind = "step_timed_out"
    name: str


@event
class StepEnded(Event):
    """What a gate's step showed, beside its exit code."""

    kind = "step_ended"
    name: str
    output: str
    nested: Json | None  # The exit code, cause and contamination of the last qualify that ran inside it.
    number: float | None
    tests: dict[str, int] | None


@event
class Provoked(Event):
    kind = "provoked"
    check: str
    condition: str
    expected: Verdict
    verdict: Verdict
    reason: str
    run: str


# Parity


@event
class ArmStarted(Event):
    kind = "arm_started"
    arm: str
    command: list[str]
    result_path: str


@event
class ArmEnded(Event):
    kind = "arm_ended"
    content = ("cases",)
    arm: str
    exit_code: int | None
    duration_s: float
    problem: str
    sent: list[str]  # A digest of each request as it left for the upstream.
    shapes: list[str]  # The same, less the ids that differ from run to run.
    calls: list[Json]  # What the raw relay saw. The gateway's calls are events of their own.
    cases: list[Json] = field(default_factory=list)
