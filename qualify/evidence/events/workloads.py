"""What single workloads plan and find."""

from dataclasses import field

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, Verdict, event

# A user's own crew


@event
class CrewPlanned(Event):
    kind = "crew_planned"
    content = ("token", "stand_in")
    agents: list[str]
    token: str = ""
    stand_in: str = ""


# Scenarios


@event
class ScenarioPlanned(Event):
    kind = "scenario_planned"
    content = ("facts", "agents", "rules", "declared")
    given: list[str]  # The facts that are in the command's input.
    facts: dict[str, str] = field(default_factory=dict)  # Each one's value in this run.
    agents: dict[str, str] = field(default_factory=dict)  # Text that each one's system prompt contains.
    rules: list[Json] = field(default_factory=list)
    declared: dict[str, Json] = field(default_factory=dict)  # Each fact as the file has it.


@event
class OutputSeen(Event):
    """What the command wrote to stdout."""

    kind = "output_seen"
    content = bodies = ("data",)
    lost: str  # Why this is not all of it.
    data: bytes = b""


# A test session


@event
class TestsRan(Event):
    kind = "tests_ran"
    worker: str
    spans: list[tuple[float, float, str]]  # Each test's start and end on the run's clock, and its id.


@event
class RehearsedApart(Event):
    """Tests ran rehearsals of their own, whose calls did not cross the session's gateway."""

    kind = "rehearsed_apart"
    calls: int


# Benchmarks


@event
class BenchmarkPlanned(Event):
    kind = "benchmark_planned"
    benchmark: str
    target_kind: str
    target: Json
    replicate_group: str | None
    items: dict[str, str]  # Each item's id, and the hash of its content.
    grader: str | None = None  # None before there was a choice.


@event
class ItemEnded(Event):
    kind = "item_ended"
    content = ("answer", "read_as", "accepted")
    item: str
    trace_id: str
    correct: bool | None = None  # None if no answer came.
    answer_hash: str | None = None
    answer: str = ""
    read_as: str | None = None  # What the grader took the answer to be.
    accepted: list[str] | None = None
    regraded: bool = False  # The first released grader would have given the other outcome.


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
    failed_tests: list[str] = field(default_factory=list)  # The first few.
    lost: dict[str, str] = field(default_factory=dict)  # Why its number, tests, receipt or log is not to be had.
    held_up: bool = False  # When it timed out, its output was waiting for the pattern to be matched.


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
