"""The report. `report.json` is this model, field for field; fields may be added, never renamed or removed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from qualify.base.errors import EXIT_CONTAMINATED, UsageError
from qualify.evidence.events.core import Mode, Verdict


class ReportModel(BaseModel):
    """The base of everything in a report. It is frozen, and its schema is built only when it is first used."""

    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True, populate_by_name=True)


class CheckResult(ReportModel):
    """What one check found, with the numbers of the events that show it."""

    id: str
    verdict: Verdict
    reason: str
    events: list[int]
    static: bool = False
    is_routine: bool = Field(False, exclude=True)
    title: str | None = None  # Of a rule that the user wrote.
    difference: str | None = None  # The values that broke it. Only with --include-content.
    seen: list[Verdict] | None = None  # Under `provoke`: the verdicts that this check was seen to give.
    conditions: list[dict[str, str]] | None = None  # Under `provoke`: what brought each of them about.


class Spending(ReportModel):
    """What a run used of its limits."""

    limit_usd: float
    committed_usd: float
    attempts: int
    max_attempts: int | None
    deadline_s: float | None
    unseen_ends: int = 0  # Calls that were sent and whose end was never recorded. Each counts at its reservation.


class ModelSpending(ReportModel):
    """The calls, tokens and cost of one model."""

    model: str
    provider: str
    calls: int
    input_tokens: int
    output_tokens: int
    committed_usd: float
    price_assumed: bool


class AgentSpending(ReportModel):
    """The calls and cost of one agent, and what it used."""

    name: str
    inferred: bool  # No one declared it.
    calls: int
    committed_usd: float
    models: list[str]
    tools: list[str]  # Those that its model asked for.


class Call(ReportModel):
    """One model call, attempted or refused. `resident` is the holder of the key that it came with."""

    resident: str
    agent: str | None = None
    model: str | None = None  # As requested.
    outcome: Literal["completed", "failed", "cancelled", "refused"]
    error: str | None
    reported_model: str | None = None
    usage: dict[str, int] | None = None
    tier: str | None = None
    call: int
    turn: str | None
    provider: str | None = None
    status: int | None = None
    reserved_usd: float = 0
    committed_usd: float = 0
    duration_s: float | None = None
    rewrites: list[str] = []
    events: list[int]


class Ladder(ReportModel):
    """How far a run got, as four separate observations. None means that this kind of run can't show it."""

    requested: bool
    completed: bool
    worked: bool | None
    exchanged: bool | None


class EvidenceSummary(ReportModel):
    """Identifies the log that a report was made from: its number of events and its last hash."""

    events: int
    digest: str
    sealed: bool


class NotRun(NamedTuple):
    """A check that was left out of a run's plan, and why."""

    id: str
    reason: str


class Report(ReportModel):
    """What a run came to. These are the fields of every run; each of its `parts` adds some more."""

    model_config = ConfigDict(extra="allow")

    schema_: Literal["qualify.report.v1"] = Field("qualify.report.v1", alias="schema")
    run_id: str
    job: str
    subject: str
    mode: Mode
    verdict: Verdict
    exit_code: int
    cause: str
    cause_events: list[int] = []
    next_step: str
    contaminated: list[str]
    stale_builds: list[str] = []
    notes: list[str] = []
    ladder: Ladder
    scope: str
    checks: list[CheckResult]
    score: float | None  # The share of checks that are ok; None unless every planned check was graded.
    budget: Spending
    models: list[ModelSpending] = []
    agents: list[AgentSpending] | None = None  # Where they share one key.
    calls: list[Call]
    route: dict[str, Any]
    evidence: EvidenceSummary
    started_at: str
    duration_s: float
    version: str
    content: list[dict[str, Any]] | None = None  # Only with --include-content.

    parts: Sequence[Any] = Field((), exclude=True, repr=False)  # Each a `ReportPart`.
    directory: str = Field("", exclude=True)
    diff: str = Field("", exclude=True, repr=False)  # Content for the terminal, so it is in no file.
    coverage: Any = Field(None, exclude=True, repr=False)  # What the run put to the test, as a `Coverage`.
    differences: dict[str, str] = Field({}, exclude=True, repr=False)  # Content too, by the id of each red rule.

    @property
    def ok(self) -> bool:
        return self.verdict == "ok"

    @property
    def headline(self) -> str:
        """The verdict in a few words, such as "FAIL (rehearsal)"."""
        words = []
        if self.exit_code != EXIT_CONTAMINATED:
            words.append(self.verdict.upper())
        if self.contaminated:
            words.append("CONTAMINATED")
        mode = "" if self.mode == "live" else f" ({self.mode})"
        return ", ".join(words) + mode

    @property
    def not_run(self) -> list[NotRun]:
        """What was left out of the plan of checks."""
        return [each for part in self.parts for each in part.not_run(self)]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Each field that a `ReportPart` has added."""

    def check(self, check_id: str) -> CheckResult:
        """Return the result of the check with that id. Raises KeyError if the run had none."""
        return self._checks_by_id[check_id]

    def transcript(self) -> Any:
        """Return what was said and done in a scenario's run: its `turns`, `calls` and `tools`. This is content."""
        transcript = next(filter(None, (part.transcript(self) for part in self.parts)), None)
        if transcript is None:
            raise UsageError(f"only one run of a scenario has a transcript, and this is a {self.job} run")
        return transcript

    @cached_property
    def _checks_by_id(self) -> dict[str, CheckResult]:
        return {result.id: result for result in self.checks}

    def to_json(self) -> str:
        return "".join(self.json_parts())

    def json_parts(self) -> Iterator[str]:
        """Yield the text of `report.json` a call at a time, since a long run's calls take tens of megabytes."""
        opening = '\n  "calls": ['  # No string can hold this: its line break would be escaped.
        before, after = self.model_copy(update={"calls": []}).model_dump_json(indent=2).split(opening)
        yield before + opening
        for number, call in enumerate(self.calls):
            yield ("," if number else "") + f"\n{call.model_dump_json(indent=2)}".replace("\n", "\n    ")
        yield ("\n  " if self.calls else "") + after + "\n"
