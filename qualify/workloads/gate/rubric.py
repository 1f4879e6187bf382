"""How a gate is judged."""

from qualify.checks import GradedCheck, Record, Rubric
from qualify.checks.static import STATIC
from qualify.workloads.gate.checks import grade_step, left_out_steps, nested_result
from qualify.workloads.gate.events import StepEnded
from qualify.workloads.gate.report import StepsPart, step_results


class GateRubric(Rubric):
    """Judges a gate. Each step is a check, and the score is the share of steps that passed, if all ran."""

    name = "gate"
    parts = (StepsPart(),)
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
        of_checks = super().score(record, graded)
        steps = step_results(record)
        if of_checks is None or not steps:
            return of_checks
        return sum(step.verdict == "ok" for step in steps) / len(steps) if all(step.ran for step in steps) else None
