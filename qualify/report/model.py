"""The report. `report.json` is this model, field for field; fields may be added, never renamed or removed."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from qualify.evidence.events import Mode, Verdict


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True, populate_by_name=True)


class CheckResult(Part):
    id: str
    verdict: Verdict
    reason: str
    events: list[int]
    static: bool = False


class Budget(Part):
    limit_usd: float
    committed_usd: float
    attempts: int
    max_attempts: int | None
    deadline_s: float | None


class Call(Part):
    resident: str
    outcome: Literal["completed", "failed", "cancelled", "refused"]
    error: str | None
    reported_model: str | None = None
    usage: dict[str, int] | None = None
    call: int
    turn: str | None
    provider: str | None = None
    status: int | None = None
    reserved_usd: float = 0
    committed_usd: float = 0
    duration_s: float | None = None
    rewrites: list[str] = []
    events: list[int]


class Ladder(Part):
    """Four separate observations. None means that this kind of run can't show it."""

    requested: bool
    completed: bool
    worked: bool | None
    exchanged: bool | None


class EvidenceSummary(Part):
    events: int
    digest: str
    sealed: bool


class Report(Part):
    schema_: Literal["qualify.report.v1"] = Field("qualify.report.v1", alias="schema")
    run_id: str
    job: str
    subject: str
    mode: Mode
    verdict: Verdict
    exit_code: int
    cause: str
    next_step: str
    contaminated: list[str]
    ladder: Ladder
    shape: Literal["returned", "transferred"] | None = None  # How a user's own crew passed the token.
    scope: str
    checks: list[CheckResult]
    score: float | None  # The share of checks that are ok; None unless every planned check was graded.
    budget: Budget
    calls: list[Call]
    route: dict[str, Any]
    evidence: EvidenceSummary
    started_at: str
    duration_s: float
    version: str
    content: list[dict[str, Any]] | None = None  # Only with --include-content.

    directory: str = Field("", exclude=True)

    @property
    def ok(self) -> bool:
        return self.verdict == "ok"

    @property
    def headline(self) -> str:
        return f"{self.verdict.upper()}{' (rehearsal)' if self.mode == 'rehearsal' else ''}"

    def check(self, check_id: str) -> CheckResult:
        return {result.id: result for result in self.checks}[check_id]

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"
