"""Whether injected faults fired, and what came of them."""

from typing import Literal

from qualify.checks.blame import cut_short
from qualify.checks.core import GradedCheck, check
from qualify.checks.finding import Finding, ok, unknown
from qualify.checks.rubric import Record
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.faults.events import FaultsPlanned

Outcome = Literal["harmful", "hung", "unknown", "failed_openly", "silently_wrong", "recovered"]
VERDICTS: dict[Outcome, Verdict] = {
    "harmful": "fail",
    "hung": "fail",
    "unknown": "unknown",
    "failed_openly": "ok",
    "silently_wrong": "fail",
    "recovered": "ok",
}


def planned_faults(record: Record) -> list[tuple[str, int]]:
    """Return each fault that the run was to meet, as its kind and the number of its call."""
    return [(kind, call) for planned in record.all(FaultsPlanned) for kind, call in planned.faults]


def fired(record: Record, kind: str, call: int) -> Finding:
    """Find whether one planned fault fired, and if not, why."""
    if injected := record.first(ev.FaultInjected, fault=kind, aimed_at=call):
        return ok(f"{kind} fired in call {injected.call}", injected)
    is_taped = record.start.mode == "replay"
    if record.first(ev.CallAdmitted, **{"taped" if is_taped else "call": call}):
        return unknown(f"{kind} never fired: the reply to call {call} failed by itself, or had nothing for it to spoil")
    hint = "If its requests differ from run to run, --ignore says what may." if is_taped else "Aim at an earlier call."
    return unknown(f"{kind} never fired: call {call} was never made", hint=hint)


@check("faults.fired", needs_sealed_log=True)
def every_fault_fired(record: Record) -> Finding:
    """Check that every planned fault fired. A crew has not survived a fault that it never met."""
    if not planned_faults(record):
        return ok("no fault was planned", record.first(FaultsPlanned))
    found = [fired(record, kind, call) for kind, call in planned_faults(record)]
    missed = next((each for each in found if each.verdict != "ok"), None)
    return missed or ok("; ".join(each.reason for each in found), *record.all(ev.FaultInjected))


def outcome_of(record: Record, graded: list[GradedCheck], fault: tuple[str, int] | None) -> tuple[Outcome, str]:
    """Return what came of one fault, and why. A rule that was seen to be broken outranks all that spoilt the run."""
    rules = record.rubric.rules(record)
    harm = record.rubric.harm(record)
    broken = [each.finding for each in graded if each.id in rules and each.finding.verdict == "fail"]
    exited = record.first(ev.ChildExited, name=ev.TARGET)
    is_spoilt = record.blame.verdict == "unknown" or not record.sealed
    if harm and harm.verdict == "fail" and harm.harm:
        return "harmful", harm.reason
    if exited and exited.ended_by_run and record.first(ev.RunStopping, reason="deadline") and not is_spoilt:
        return "hung", f"{exited.subject} had not ended when the {record.start.deadline_s:g} s deadline fell"
    if broken and exited and exited.code == 0 and not exited.ended_by_run:
        return "silently_wrong", broken[0].reason
    if harm and harm.verdict == "fail":
        return "harmful", harm.reason

    met_a_limit = any(refusal.by_limit for refusal in record.all(ev.CallRefused))
    if is_spoilt or met_a_limit or exited is None or exited.ended_by_run:
        return "unknown", (cut_short(record) or record.blame).reason
    if fault and (firing := fired(record, *fault)).verdict != "ok":
        return "unknown", firing.reason
    if exited.code != 0 and harm:
        return "unknown", f"{exited.told}, and may have done harm: {harm.reason}"
    if exited.code != 0:
        return "failed_openly", exited.told
    if rules and not record.first(ev.CallEnded, outcome="completed"):  # The fault left other checks nothing to judge.
        graded = [each for each in graded if each.id in rules or each.finding.verdict == "fail"]
    doubts = (each.finding for each in graded if each.finding.verdict != "ok" and each.id != every_fault_fired.id)
    if doubt := next((each for each in doubts if not each.untested), None):  # The clean run has tested those.
        return "unknown", doubt.reason
    return "recovered", f"{exited.told}, and every rule held"
