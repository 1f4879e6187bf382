"""What a check is, and the rules that hold for all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from qualify.checks.finding import Finding, unknown
from qualify.evidence import events as ev

if TYPE_CHECKING:
    from qualify.checks.rubric import Record


@dataclass(frozen=True)
class Check:
    """An id that ends in `*` is a family, whose function is also given the rest of the id."""

    id: str
    function: Callable[..., Finding]
    static: bool = False  # Its failure can't be excused by a system that moved.
    needs_sealed_log: bool = False  # It says that something never happened, which only a sealed log can show.
    variant: str = ""  # Tells it from another workload's check of the same id.

    def __call__(self, record: "Record", *member: str) -> Finding:
        return self.function(record, *member)

    @property
    def label(self) -> str:
        return f"{self.variant}:{self.id}" if self.variant else self.id

    def covers(self, check_id: str) -> bool:
        return check_id.startswith(self.id[:-1]) if self.id.endswith("*") else check_id == self.id


def check(
    check_id: str, *, static: bool = False, needs_sealed_log: bool = False, variant: str = ""
) -> Callable[[Callable[..., Finding]], Check]:
    return lambda function: Check(check_id, function, static, needs_sealed_log or static, variant)


def ids_of(*checks: Check) -> list[str]:
    return [each.id for each in checks]


class GradedCheck(NamedTuple):
    id: str
    finding: Finding
    static: bool = False
    graded: bool = True  # False if the check is missing or crashed.


def grade(record: "Record") -> list[GradedCheck]:
    """Grade the checks that the run planned, and only those."""
    return [_grade(check_id, record) for check_id in record.start.plan]


def _grade(check_id: str, record: "Record") -> GradedCheck:
    found = next((each for each in record.rubric.checks if each.covers(check_id)), None)
    if found is None:
        return GradedCheck(check_id, unknown("this version of qualify has no such check"), graded=False)
    try:
        result = found(record, check_id[len(found.id) - 1 :]) if found.id.endswith("*") else found(record)
    except Exception as error:
        return GradedCheck(check_id, unknown(f"the check crashed: {type(error).__name__}"), graded=False)
    lost = record.first(ev.WriteFailed)
    if lost and not found.static and (result.inferred or max(result.events, default=0) >= lost.first_seq):
        result = unknown(f"it rests on evidence that could not be written whole: {lost.error}", lost)
    elif result.verdict == "ok" and not result.events:
        result = unknown("the check passed without citing any event")
    elif result.verdict == "ok" and found.needs_sealed_log and not record.sealed:
        result = replace(result, verdict="unknown", reason=f"the evidence is not whole; until then, {result.reason}")
    return GradedCheck(check_id, result, found.static or result.static)
