"""A gate's part of the report: its steps."""

from collections.abc import Iterator

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.report.model import NotRun, Report, ReportModel
from qualify.report.parts import ReportPart
from qualify.workloads.gate.checks import grade_step, planned_steps
from qualify.workloads.gate.events import StepEnded


class GateStep(ReportModel):
    """One of `steps` in the report: what one step came to."""

    name: str
    verdict: Verdict
    ran: bool
    reason: str
    exit_code: int | None
    duration_s: float | None
    output: str | None


class StepsPart(ReportPart):
    """Adds a gate's steps, says what share of them passed, and lists those that were left out."""

    hides_idle_budget = True

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        return {"steps": step_results(record)}

    def score_line(self, report: Report) -> str:
        return f"{int(report.score * 100)}% of the steps passed." if report.steps and report.score is not None else ""

    def not_run(self, report: Report) -> Iterator[NotRun]:
        planned = {check.id for check in report.checks}
        for step in report.steps or []:
            if f"step.{step.name}" not in planned:
                yield NotRun(f"step.{step.name}", step.reason)


def step_results(record: Record) -> list[GateStep] | None:
    """Return what each step came to, or None if the gate never planned any."""
    steps = []
    for name in planned_steps(record):
        found = grade_step(record, name)
        ended = record.first(StepEnded, name=name)
        started = record.first(ev.ChildStarted, name=f"step.{name}")
        exited = record.first(ev.ChildExited, name=f"step.{name}")
        step = GateStep(
            name=name,
            verdict=found.verdict,
            ran=ended is not None,
            reason=record.scrub(found.reason),
            exit_code=exited.code if exited else None,
            duration_s=round(exited.t - started.t, 3) if started and exited else None,
            output=ended.output if ended else None,
        )
        steps.append(step)
    return steps or None
