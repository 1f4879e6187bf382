"""Grading each rule of a scenario."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from qualify.base.text import count, dollars
from qualify.checks import Check, Finding, Record, fail, ok, unknown, worst
from qualify.checks.blame import NO_EXCUSE
from qualify.checks.caps import imposed_cap
from qualify.evidence import events as ev
from qualify.workloads.scenario.doubts import missing, silent, so_far, stray, unseen
from qualify.workloads.scenario.fact_rules import first_from, never_reaches, reaches
from qualify.workloads.scenario.spec import Rule
from qualify.workloads.scenario.tool_rules import tool_fits
from qualify.workloads.scenario.trail import Trail


def rule_id(number: int | str) -> str:
    return f"rule.{number}"


def grade_rule(run: Record, number: str) -> Finding:
    """The worst of its parts. What was seen to be wrong comes before what is missing."""
    rule = Trail.of(run).rules[int(number) - 1]
    parts = list(_parts(run, rule, number))
    verdict = worst(part.verdict for part in parts)
    parts = sorted((part for part in parts if part.verdict == verdict), key=lambda part: (not part.harm, part.inferred))
    reasons = list(dict.fromkeys(part.reason for part in parts))
    has_one_cause = parts[0].inferred and run.blame.reason != NO_EXCUSE  # Each part would repeat it.
    reason = "; ".join(reasons[: 1 if has_one_cause else 4])
    events = tuple(dict.fromkeys(seq for part in parts for seq in part.events))
    return replace(parts[0], reason=f"{rule.name}: {reason}" if rule.name else reason, events=events)


def _parts(run: Record, rule: Rule, number: str) -> Iterator[Finding]:
    if rule.fact:
        yield from (reaches(run, rule.fact, place) for place in rule.reaches or [])
        yield from (so_far(run, never_reaches(run, rule.fact, place)) for place in rule.never_reaches or [])
        yield from [first_from(run, rule.fact, rule.first_from)] if rule.first_from else []
    elif rule.tool:
        is_for_good = set(rule.given) == {"tool", "min_times"}  # Nothing that came later could have broken it.
        yield from (found if is_for_good else so_far(run, found) for found in tool_fits(run, rule.tool, rule))
    elif rule.agent:
        yield from (so_far(run, found) for found in _within_limits(run, rule.agent, rule))
    else:
        yield _check_passed(run, number)


def _timed_out(admitted: ev.CallAdmitted, ended: ev.CallEnded | None) -> bool:
    """To hang up at once on a reply that has begun is the agent's own choice."""
    return ended is not None and ended.code == "client_gone" and (ended.status is None or ended.t - admitted.t >= 5)


def _within_limits(run: Record, agent: str, rule: Rule) -> Iterator[Finding]:
    """A call that the upstream failed is not held against the agent, nor one sent again after a timeout or our cap."""
    trail = Trail.of(run)
    sent = [call for call in trail.calls if trail.is_at(call, agent)]
    last_try = {call.admitted.request_digest: call.number for call in sent}
    abandoned = {call.number for call in sent if _timed_out(call.admitted, call.ended)}
    cut = {call.number for call in sent if call.ended and call.ended.cut_off and imposed_cap(call.admitted)}
    retried = (abandoned | cut) - set(last_try.values())
    calls = [call for call in sent if not (call.number in retried or (call.ended and call.ended.outcome == "failed"))]
    cited = [call.last for call in calls]
    if not any(call.completed for call in calls):
        yield silent(run, agent)
    for call in (call for call in trail.calls if agent in trail.agent(call).might_be):
        yield stray(run, call, f"may be {agent}'s")
    if rule.max_calls is not None:
        made = f"{agent} made {count(len(calls), 'call')}"
        over = cited[rule.max_calls :]
        yield fail(f"{made}, and may make {rule.max_calls}", *over) if over else ok(made, *cited)
    if rule.max_usd is not None:
        settled = sum(call.cost_nanousd for call in calls if call.ended and call.ended.usage) / 1e9
        spent, may = sum(call.cost_nanousd for call in sent) / 1e9, f"may spend {dollars(rule.max_usd)}"
        if settled > rule.max_usd:
            yield fail(f"{agent} spent {dollars(spent)}, and {may}", *cited)
        elif spent > rule.max_usd:
            reason = f"{agent} {may}, and calls with no settled cost keep it at {dollars(spent)}"
            yield unknown(
                reason, *(call.last for call in sent), hint="Run it again, on an upstream that reports usage."
            )
        else:
            yield ok(f"{agent} spent {dollars(spent)}", *cited)
    if rule.max_repeats is not None:
        uses = [use for use in trail.uses if trail.is_at(use.asked_in, agent) and use.asked_in.completed]
        for likeness, times in Counter(use.likeness for use in uses).most_common(1):
            if times - 1 > rule.max_repeats:
                reason = f"{agent} asked for {likeness[0]} {times} times with the same arguments"
                same = (use.asked_in.last for use in uses if use.likeness == likeness)
                yield fail(f"{reason}, and may repeat a call {count(rule.max_repeats, 'time')}", *same)
        yield ok(f"{agent} repeated no tool call" + " too often" * bool(rule.max_repeats), *cited)


def _check_passed(run: Record, number: str) -> Finding:
    exited, log = run.first(ev.ChildExited, name=rule_id(number)), f"DIR/private/{rule_id(number)}.log"
    if exited is None or exited.ended_by_run:
        return unseen(run, "its command did not get to finish", hint="Raise --deadline, which covers checks too.")
    if exited.code in (None, 126, 127):
        return unknown(f"its command could not be run ({exited.error})", exited, hint=f"Read why in {log}.")
    if exited.code:
        return missing(run, f"its command {exited.error}", exited, hint=f"Read its output in {log}.")
    return ok("its command exited with code 0", exited)


# One function grades them all. Each kind is a check of its own so that each must be seen to go red.
RULE_CHECKS = {
    kind: Check(rule_id("*"), grade_rule, whole=True, variant=kind)
    for kind in ("reaches", "never_reaches", "first_from", "tool", "agent", "check")
}
