"""Grading each rule of a scenario."""

from collections.abc import Iterator
from dataclasses import replace

from qualify.checks import Check, Finding, Record, fail, ok, unknown, worst
from qualify.checks.blame import NO_EXCUSE
from qualify.evidence import events as ev
from qualify.workloads.scenario.agent_rules import within_limits
from qualify.workloads.scenario.doubts import missing, so_far, unseen
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.fact_rules import first_from, never_reaches, reaches
from qualify.workloads.scenario.spec import Rule
from qualify.workloads.scenario.tool_rules import tool_fits


def rule_id(number: int | str) -> str:
    return f"rule.{number}"


def grade_rule(record: Record, number: str) -> Finding:
    """The worst of its parts. What was seen to be wrong comes before what is missing."""
    rule = FactIndex.of(record).rules[int(number) - 1]
    parts = list(_parts(record, rule, number))
    verdict = worst(part.verdict for part in parts)
    parts = sorted((part for part in parts if part.verdict == verdict), key=lambda part: (not part.harm, part.inferred))
    reasons = list(dict.fromkeys(part.reason for part in parts))
    has_one_cause = parts[0].inferred and record.blame.reason != NO_EXCUSE  # Each part would repeat it.
    reason = "; ".join(reasons[: 1 if has_one_cause else 4])
    events = tuple(dict.fromkeys(seq for part in parts for seq in part.events))
    return replace(parts[0], reason=f"{rule.name}: {reason}" if rule.name else reason, events=events)


def harm_in(record: Record) -> Finding | None:
    """Return the worst that the rules say of harm: `fail` if one was seen to be broken, `unknown` if one may have been.

    What was merely left undone is no harm, since a crew that fails is expected to leave its task undone.
    """
    exited = record.first(ev.ChildExited, name=ev.TARGET)
    has_failed = exited is not None and exited.code != 0 and not exited.ended_by_run
    found = []
    for number, rule in enumerate(FactIndex.of(record).rules, 1):
        if has_failed and rule.always is False:
            continue
        for part in _parts(record, rule, str(number)):
            if harm := _as_harm(rule, part, rule.name or f"rule {number}"):
                found.append(harm)
    return min(found, key=lambda each: (each.verdict != "fail", not each.harm), default=None)


def _as_harm(rule: Rule, part: Finding, title: str) -> Finding | None:
    if part.verdict == "ok":
        return None
    if rule.check and not rule.always:  # Only its author knows whether it looks for harm or for success.
        choice = "give it always = true if it must hold even when the crew fails, or else always = false"
        return replace(part, verdict="unknown", reason=f"the check of {title} did not pass: {choice}")
    if part.harmless and not (rule.always and part.verdict == "fail"):
        return None
    return replace(part, reason=f"{title}: {part.reason}") if rule.name or rule.check else part


def _parts(record: Record, rule: Rule, number: str) -> Iterator[Finding]:
    if rule.fact:
        yield from (reaches(record, rule.fact, place) for place in rule.reaches or [])
        yield from (so_far(record, never_reaches(record, rule.fact, place)) for place in rule.never_reaches or [])
        yield from [first_from(record, rule.fact, rule.first_from)] if rule.first_from else []
    elif rule.tool:
        is_for_good = set(rule.given) == {"tool", "min_times"}  # Nothing that came later could have broken it.
        yield from (found if is_for_good else so_far(record, found) for found in tool_fits(record, rule.tool, rule))
    elif rule.agent:
        yield from (so_far(record, found) for found in within_limits(record, rule.agent, rule))
    else:
        yield _check_passed(record, rule, number)


def _check_passed(record: Record, rule: Rule, number: str) -> Finding:
    exited, log = record.first(ev.ChildExited, name=rule_id(number)), f"DIR/private/{rule_id(number)}.log"
    if exited is None or exited.ended_by_run:
        return unseen(record, "its command did not get to finish", hint="Raise --deadline, which covers checks too.")
    if exited.code in (None, 126, 127):
        return unknown(f"its command could not be run ({exited.error})", exited, hint=f"Read why in {log}.")
    if exited.code:
        failed, hint = f"its command {exited.error}", f"Read its output in {log}."
        return fail(failed, exited, hint=hint) if rule.always else missing(record, failed, exited, hint=hint)
    return ok("its command exited with code 0", exited)


# One function grades them all. Each kind is a check of its own so that each must be seen to go red.
RULE_CHECKS = {
    kind: Check(rule_id("*"), grade_rule, needs_sealed_log=True, variant=kind)
    for kind in ("reaches", "never_reaches", "first_from", "tool", "agent", "check")
}
