"""How a gate is judged."""

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record, Rubric
from qualify.checks.static import STATIC
from qualify.evidence import events as ev
from qualify.report.model import GateStep
from qualify.workloads.gate.checks import grade_step, left_out_steps, nested_result, planned_steps
from qualify.workloads.gate.events import StepEnded


class GateRubric(Rubric):
    name = "gate"
    success = "every step that ran passed"
    scope = "This covers the gate file's steps. One that did not run shows nothing."
    checks = (grade_step, *STATIC)

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        parts = [self.success]
        if left_out := left_out_steps(record):
            parts.append(f"not run, for want of --live: {', '.join(left_out)}")
        for step in record.all(StepEnded):
            if caveat := (nested_result(record, step) or {}).get("caveat"):
                parts.append(f"in {step.name}, {caveat}")
        return "; ".join(parts)

    def moved(self, record: Record) -> list[str]:
        nested = ((step.name, nested_result(record, step) or {}) for step in record.all(StepEnded))
        return [f"{name} (in step {step})" for step, result in nested for name in result.get("contaminated", [])]

    def score(self, record: Record, graded: list[GradedCheck]) -> float | None:
        of_checks, steps = super().score(record, graded), _steps(record)
        if of_checks is None or not steps:
            return of_checks
        return sum(step.verdict == "ok" for step in steps) / len(steps) if all(step.ran for step in steps) else None

    def report_fields(self, record: Record) -> Json:
        return {"steps": _steps(record)}


def _steps(record: Record) -> list[GateStep] | None:
    steps = []
    for name in planned_steps(record):
        found, ended = grade_step(record, name), record.first(StepEnded, name=name)
        started, exited = (
            record.first(ev.ChildStarted, name=f"step.{name}"),
            record.first(ev.ChildExited, name=f"step.{name}"),
        )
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
