"""How a run of provocations is judged."""

from typing import get_args

from qualify.base.jsonio import Json
from qualify.checks import Finding, Record, Rubric, check, fail, ok, unknown
from qualify.evidence import events as ev
from qualify.provoke.events import Provoked


@check("*")
def check_was_seen_to_go_red(record: Record, check_id: str) -> Finding:
    """Pass if the check gave the expected verdict each time it was provoked.

    A check that has never failed may be unable to.
    """
    tried = [event for event in record.all(Provoked, check=check_id) if event.expected != "ok"]
    if not tried:
        if record.first(ev.RunStopping, reason="finished"):
            return fail(f"{check_id} has no provocation", hint="Add one in its workload's provocations.py.")
        return unknown(f"{check_id} was not provoked")
    for event in tried:
        if event.verdict != event.expected:
            became = "stayed green" if event.verdict == "ok" else f"was {event.verdict}, not {event.expected},"
            result = unknown if event.verdict == "unknown" else fail
            return result(f"{check_id} {became} when {event.condition} ({event.reason})", event)
    return ok(f"{tried[0].verdict} when {tried[0].condition}", *tried)


class ProvokeRubric(Rubric):
    """Judges `qualify provoke`. It has one check for each check that was provoked."""

    name = "provoke"
    success = "every check that was provoked went red"
    scope = "This shows that each check can go red under one condition, not that it catches every fault."
    checks = (check_was_seen_to_go_red,)

    def check_fields(self, record: Record, check_id: str) -> Json:
        tried = record.all(Provoked, check=check_id)
        return {
            "seen": [verdict for verdict in get_args(ev.Verdict) if verdict in {each.verdict for each in tried}],
            "conditions": [
                {"verdict": e.verdict, "condition": e.condition, "reason": e.reason, "run": e.run} for e in tried
            ],
        }
