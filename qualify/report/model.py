"""The report. `report.json` is this model, field for field; fields may be added, never renamed or removed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from qualify.evidence.events.core import Mode, Verdict
from qualify.faults.outcomes import VERDICTS, Outcome


class ReportModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True, populate_by_name=True)


class CheckResult(ReportModel):
    id: str
    verdict: Verdict
    reason: str
    events: list[int]
    static: bool = False
    title: str | None = None  # Of a scenario's rule.
    seen: list[Verdict] | None = None  # Under `provoke`: the verdicts that this check was seen to give.
    conditions: list[dict[str, str]] | None = None  # Under `provoke`: what brought each of them about.


class GateStep(ReportModel):
    name: str
    verdict: Verdict
    ran: bool
    reason: str
    exit_code: int | None
    duration_s: float | None
    output: str | None


class Spending(ReportModel):
    limit_usd: float
    committed_usd: float
    attempts: int
    max_attempts: int | None
    deadline_s: float | None
    unseen_ends: int = 0  # Calls that were sent and whose end was never recorded. Each counts at its reservation.


class ModelSpending(ReportModel):
    model: str
    provider: str
    calls: int
    input_tokens: int
    output_tokens: int
    committed_usd: float
    price_assumed: bool


class AgentSpending(ReportModel):
    name: str
    inferred: bool  # No one declared it.
    calls: int
    committed_usd: float
    models: list[str]
    tools: list[str]  # Those that its model asked for.


class TestSpending(ReportModel):
    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    committed_usd: float
    models: list[ModelSpending]


class Call(ReportModel):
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


class Flow(ReportModel):
    """A fact's first arrival at a place."""

    fact: str
    from_: str = Field(alias="from")
    to: str
    event: int
    forbidden: bool


class Divergence(ReportModel):
    kind: Literal["changed", "extra", "missing"]
    agent: str
    call: int
    field: str | None


class Fault(ReportModel):
    call: int
    agent: str | None  # None if no such call was made.
    kind: str
    outcome: Outcome
    directory: str | None  # Of its run, within the sweep's. None if it never ran.
    why: str
    command: str | None = None  # The one that shows it again.

    @property
    def verdict(self) -> Verdict:
        return VERDICTS[self.outcome]


class Ladder(ReportModel):
    """Four separate observations. None means that this kind of run can't show it."""

    requested: bool
    completed: bool
    worked: bool | None
    exchanged: bool | None


class EvidenceSummary(ReportModel):
    events: int
    digest: str
    sealed: bool


class Distribution(ReportModel):
    p50: float
    p90: float
    p99: float
    max: float
    histogram: list[int]  # Equal bins from zero to `max`.


class Cause(ReportModel):
    verdict: Verdict
    cause: str
    count: int
    trials: list[str]  # The folders of the first few.


class RuleRate(ReportModel):
    id: str
    title: str
    ok: int
    fail: int
    unknown: int
    pass_rate: float
    lower_bound: float


class Trials(ReportModel):
    planned: int
    ok: int
    fail: int
    unknown: int
    pass_rate: float
    lower_bound: float
    upper_bound: float
    min_pass_rate: float | None
    trials_to_settle: int | None
    pass_k: dict[str, float]
    latency_s: Distribution | None
    cost_usd: Distribution | None
    failed_calls: int
    causes: list[Cause]
    rules: list[RuleRate] = []


class Report(ReportModel):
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
    shape: Literal["returned", "transferred", "forwarded"] | None = None  # How a user's own crew passed the token.
    scope: str
    checks: list[CheckResult]
    score: float | None  # The share of checks that are ok; None unless every planned check was graded.
    steps: list[GateStep] | None = None
    trials: Trials | None = None
    facts: list[str] | None = None  # Of a scenario, by name.
    places: list[str] | None = None
    flows: list[Flow] | None = None
    divergence: Divergence | None = None  # A replay's first.
    forgiven: dict[str, int] | None = None  # In a replay: how many values of each kind differed, and were not drift.
    faults: list[Fault] | None = None
    budget: Spending
    models: list[ModelSpending] = []
    agents: list[AgentSpending] | None = None  # Where they share one key.
    tests: list[TestSpending] | None = None
    calls: list[Call]
    route: dict[str, Any]
    evidence: EvidenceSummary
    started_at: str
    duration_s: float
    version: str
    content: list[dict[str, Any]] | None = None  # Only with --include-content.

    directory: str = Field("", exclude=True)
    diff: str = Field("", exclude=True, repr=False)  # Of the divergence. It is content, so it is in no file.

    @property
    def ok(self) -> bool:
        return self.verdict == "ok"

    @property
    def headline(self) -> str:
        words = [] if self.exit_code == 3 else [self.verdict.upper()]
        words += ["CONTAMINATED"] if self.contaminated else []
        return ", ".join(words) + ("" if self.mode == "live" else f" ({self.mode})")

    @property
    def not_run(self) -> list[GateStep]:
        """Live steps that were left out of the plan."""
        planned = {check.id for check in self.checks}
        return [step for step in self.steps or [] if f"step.{step.name}" not in planned]

    def check(self, check_id: str) -> CheckResult:
        return self._checks_by_id[check_id]

    @cached_property
    def _checks_by_id(self) -> dict[str, CheckResult]:
        return {result.id: result for result in self.checks}

    def to_json(self) -> str:
        return "".join(self.json_parts())

    def json_parts(self) -> Iterator[str]:
        """A call at a time, since a long run's calls are tens of megabytes of text."""
        opening = '\n  "calls": ['  # No string can hold this: its line break would be escaped.
        before, after = self.model_copy(update={"calls": []}).model_dump_json(indent=2).split(opening)
        yield before + opening
        for number, call in enumerate(self.calls):
            yield ("," if number else "") + f"\n{call.model_dump_json(indent=2)}".replace("\n", "\n    ")
        yield ("\n  " if self.calls else "") + after + "\n"
