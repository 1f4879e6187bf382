"""How a served world is judged."""

from dataclasses import replace

from qualify.base.text import count
from qualify.checks import Finding, GradedCheck, Record, unknown
from qualify.checks.static import STATIC
from qualify.evidence import events as ev
from qualify.targets.checks import a_call_completed, no_call_was_refused
from qualify.workloads.hosted.assertions import assertion_holds
from qualify.workloads.hosted.checks import every_request_was_answered, every_resident_joined, no_resident_exited
from qualify.workloads.hosted.rubric import WorldRubric

LONGEST_WAIT_S = 120  # What liveness calls stalled by default.


def _answered_or_just_begun(record: Record) -> Finding:
    """Check that every request was answered. A stop excuses those that it cut off, unless they had waited long."""
    found = every_request_was_answered(record)
    if found.verdict != "ok":
        return found
    cut_off = record.all(ev.RequestClosed, reason="shutdown")
    stalled = [
        end for end in cut_off if end.t - record.all(ev.RequestOpened, request=end.request)[0].t > LONGEST_WAIT_S
    ]
    if not stalled:
        return found
    reason = f"{count(len(stalled), 'request')} had waited over {LONGEST_WAIT_S} s when the world was stopped"
    return unknown(reason, *stalled, hint="Find them with: qualify report DIR --timeline")


SERVE_CHECKS = (
    every_resident_joined,
    no_resident_exited,
    replace(every_request_was_answered, function=_answered_or_just_begun),
    no_call_was_refused,
    a_call_completed,
    *STATIC,
)


class ServeRubric(WorldRubric):
    """Judges a served world, once it has stopped."""

    name = "serve"
    success = "every resident lived and every request was answered, within every limit"
    scope = "This covers the world's limits and its shutdown, not whether its answers were right."
    checks = (*SERVE_CHECKS, assertion_holds)

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        if cut_off := record.all(ev.RequestClosed, reason="shutdown"):
            return f"{self.success}, apart from {count(len(cut_off), 'request')} that the stop cut off"
        return self.success
