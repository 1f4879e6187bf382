"""What a run put to the test. In a suite, one case can make up for what another left untested."""

from typing import NamedTuple

from qualify.checks.core import GradedCheck
from qualify.checks.finding import ok
from qualify.checks.rubric import Record
from qualify.checks.verdict import decide


class Coverage(NamedTuple):
    """The things that each check of one run did and did not put to the test, by the check's id."""

    tested: dict[str, list[str]]
    untested: dict[str, list[str]]  # Only for a check that is unknown for no other reason.
    is_ok_if_tested: bool  # Something is untested, and the run would pass but for that.


def coverage_in(record: Record, graded: list[GradedCheck]) -> Coverage:
    if not all(check.graded for check in graded):  # A check that crashed would crash here too.
        return Coverage({}, {}, is_ok_if_tested=False)
    found = {check.id: check.finding for check in graded}
    tested: dict[str, list[str]] = {}
    untested: dict[str, list[str]] = {}
    for check_id, thing, is_tested in record.rubric.coverage(record):
        if is_tested:
            tested.setdefault(check_id, []).append(record.scrub(thing))
        elif check_id in found and found[check_id].verdict == "unknown" and found[check_id].untested:
            untested.setdefault(check_id, []).append(record.scrub(thing))
    as_if_tested = [check._replace(finding=ok("")) if check.id in untested else check for check in graded]
    return Coverage(tested, untested, bool(untested) and decide(record, as_if_tested)[0].verdict == "ok")
