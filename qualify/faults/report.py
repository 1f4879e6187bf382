"""What came of each fault, in the report."""

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.faults.outcomes import VERDICTS, Outcome, outcome_of, planned_faults
from qualify.report.model import ReportModel
from qualify.report.parts import ReportPart


class FaultResult(ReportModel):
    """One of `faults` in the report: a fault, and what came of it."""

    call: int
    agent: str | None  # None if no such call was made.
    kind: str
    outcome: Outcome
    directory: str | None  # Of its run, within the sweep's. None if it never ran.
    why: str
    command: str | None = None  # The one that shows it again.
    case: str | None = None  # In a suite, the id of the case that met it.

    @property
    def name(self) -> str:
        """How it is aimed, after its case's id if it has one."""
        return f"{self.case or ''} {self.kind}@{self.call}".strip()

    @property
    def verdict(self) -> Verdict:
        return VERDICTS[self.outcome]


class FaultsPart(ReportPart):
    """Adds the faults that --inject gave a run."""

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        results = [_result(record, graded, kind, call) for kind, call in planned_faults(record)]
        return {"faults": results or None}


def _result(record: Record, graded: list[GradedCheck], kind: str, call: int) -> FaultResult:
    outcome, why = outcome_of(record, graded, (kind, call))
    injected = record.first(ev.FaultInjected, aimed_at=call)
    met = record.first(ev.CallAdmitted, call=injected.call) if injected else None
    agent = record.agent_of(met) if met else None
    return FaultResult(call=call, agent=agent, kind=kind, outcome=outcome, directory=".", why=record.scrub(why))
