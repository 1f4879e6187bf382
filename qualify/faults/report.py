"""What came of each fault, in the report."""

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.evidence import events as ev
from qualify.evidence.aimed_fault import AimedFault
from qualify.evidence.events.core import Verdict
from qualify.faults.outcomes import VERDICTS, Outcome, outcome_of, planned_faults, run_that_met
from qualify.report.model import ReportModel
from qualify.report.parts import ReportPart


class FaultResult(ReportModel):
    """One of `faults` in the report: a fault, and what came of it."""

    call: int | None  # For a fault in a tool, the call that asked for it, if one did.
    agent: str | None  # None if no such call was made.
    kind: str
    outcome: Outcome
    directory: str | None  # Of its run, within the sweep's. None if it never ran.
    why: str
    command: str | None = None  # The one that shows it again.
    tool: str | None = None
    use: int | None = None  # Which of that tool's runs, from 1.
    case: str | None = None  # In a suite, the id of the case that met it.

    @property
    def name(self) -> str:
        """How it is aimed, after its case's id if it has one."""
        return f"{self.case or ''} {self.aimed}".strip()

    @property
    def aimed(self) -> AimedFault:
        return AimedFault(self.kind, self.use or self.call or 0, self.tool or "")

    @property
    def verdict(self) -> Verdict:
        return VERDICTS[self.outcome]


class FaultsPart(ReportPart):
    """Adds the faults that --inject gave a run."""

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        results = [_result(record, graded, fault) for fault in planned_faults(record)]
        return {"faults": results or None}


def _result(record: Record, graded: list[GradedCheck], fault: AimedFault) -> FaultResult:
    outcome, why = outcome_of(record, graded, fault)
    if fault.tool:
        started = run_that_met(record, fault)
        run = record.tool_runs.get(started.run) if started else None
        place = {"call": run and run.call, "agent": run and run.agent, "tool": fault.tool, "use": fault.number}
    else:
        injected = record.first(ev.FaultInjected, aimed_at=fault.number)
        met = record.first(ev.CallAdmitted, call=injected.call) if injected else None
        place = {"call": fault.number, "agent": record.agent_of(met) if met else None}
    return FaultResult.model_validate(
        place | {"kind": fault.kind, "outcome": outcome, "directory": ".", "why": record.scrub(why)}
    )
