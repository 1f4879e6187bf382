"""Grading a run's planned checks, under the rules that hold for all of them."""

from dataclasses import replace

from qualify.checks.core import GradedCheck
from qualify.checks.finding import unknown
from qualify.checks.rubric import Record
from qualify.evidence import events as ev


def grade(record: Record) -> list[GradedCheck]:
    """Grade the checks that the run planned, and only those."""
    return [_grade(check_id, record) for check_id in record.start.plan]


def _grade(check_id: str, record: Record) -> GradedCheck:
    """Run one check. Its finding becomes `unknown` if it crashes, or if the evidence can't bear the finding out."""
    check = next((each for each in record.rubric.checks if each.covers(check_id)), None)
    if check is None:
        return GradedCheck(check_id, unknown("this version of qualify has no such check"), graded=False)
    family_member = [check_id.removeprefix(check.id[:-1])] if check.id.endswith("*") else []
    try:
        result = check(record, *family_member)
    except Exception as error:
        return GradedCheck(check_id, unknown(f"the check crashed: {type(error).__name__}"), graded=False)
    lost = record.first(ev.WriteFailed)
    if lost and not check.static and (result.inferred or max(result.events, default=0) >= lost.first_seq):
        result = unknown(f"it rests on evidence that could not be written whole: {lost.error}", lost)
    elif result.verdict == "ok" and not result.events:
        result = unknown("the check passed without citing any event")
    elif result.verdict == "ok" and check.needs_sealed_log and not record.sealed:
        result = replace(result, verdict="unknown", reason=f"the evidence is not whole; until then, {result.reason}")
    return GradedCheck(check_id, result, check.static or result.static, is_routine=check.is_routine)
