"""Whether injected faults fired, and what came of them."""

from typing import Literal

from qualify.checks.core import Graded, check
from qualify.checks.finding import Finding, ok, unknown
from qualify.checks.rubric import Record
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict

Outcome = Literal["harmful", "hung", "unknown", "failed_openly", "silently_wrong", "recovered"]
VERDICTS: dict[Outcome, Verdict] = {
    "harmful": "fail",
    "hung": "fail",
    "unknown": "unknown",
    "failed_openly": "ok",
    "silently_wrong": "fail",
    "recovered": "ok",
}


def planned_faults(run: Record) -> list[tuple[str, int]]:
    return [(kind, call) for planned in run.all(ev.FaultsPlanned) for kind, call in planned.faults]


def fired(run: Record, kind: str, call: int) -> Finding:
    if injected := run.first(ev.FaultInjected, fault=kind, aimed_at=call):
        return ok(f"{kind} fired in call {injected.call}", injected)
    is_taped = run.start.mode == "replay"
    if run.first(ev.CallAdmitted, **{"taped" if is_taped else "call": call}):
        return unknown(f"{kind} never fired: the reply to call {call} failed by itself, or had nothing for it to spoil")
    hint = "If its requests differ from run to run, --ignore says what may." if is_taped else "Aim at an earlier call."
    return unknown(f"{kind} never fired: call {call} was never made", hint=hint)


@check("faults.fired", whole=True)
def every_fault_fired(run: Record) -> Finding:
    """A crew has not survived a fault that it never met."""
    found = [fired(run, kind, call) for kind, call in planned_faults(run)]
    missed = next((each for each in found if each.verdict != "ok"), None)
    return missed or ok("; ".join(each.reason for each in found), *run.all(ev.FaultInjected))


def outcome_of(run: Record, graded: list[Graded], kind: str, call: int) -> tuple[Outcome, str]:
    """The first that fits, and why."""
    rules = run.rubric.rules(run)
    broken = [each.finding for each in graded if each.id in rules and each.finding.verdict == "fail"]
    exited, is_spoilt = run.first(ev.ChildExited, name=ev.COMMAND), run.blame.verdict == "unknown" or not run.sealed
    refused = next((each for each in run.all(ev.CallRefused) if each.by_limit), None)
    if harm := next((finding for finding in broken if finding.harm), None):
        return "harmful", harm.reason
    if exited and exited.ended_by_run and run.first(ev.RunStopping, reason="deadline") and not is_spoilt:
        return "hung", f"the command had not ended when the {run.start.deadline_s:g} s deadline fell"
    if is_spoilt or refused or exited is None or exited.ended_by_run:
        return "unknown", run.blame.reason
    if (firing := fired(run, kind, call)).verdict != "ok":
        return "unknown", firing.reason
    if exited.code != 0:
        return "failed_openly", f"the command {exited.error}"
    if broken:
        return "silently_wrong", broken[0].reason
    if rules and not run.first(ev.CallEnded, outcome="completed"):  # The fault left other checks nothing to judge.
        graded = [each for each in graded if each.id in rules or each.finding.verdict == "fail"]
    doubts = (each.finding for each in graded if each.finding.verdict != "ok" and each.id != every_fault_fired.id)
    if doubt := next(doubts, None):
        return "unknown", doubt.reason
    return "recovered", "the command exited with code 0, and every rule held"
