"""Grading rules on a tool's runs.

A use of a tool is a run once its result was sent back to a model. Any other use may or may not have run.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from qualify.base.text import count
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.transcript import ToolUse
from qualify.workloads.scenario.doubts import (
    did_not_happen,
    harmless,
    never_offered,
    nothing_to_judge,
    undeclared_agent,
    unless_unfinished,
)
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.graders import EachUse, NumberedRule

_SHOW_IT = "Have the crew send the tool's result back to the model, or test the tool's effect with a check rule."
_MOST_CALLERS_LISTED = 4


def grade_count(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield whether the tool was offered, and ran as often as `times`, `min_times` and `max_times` allow."""
    tool = rule.given["tool"]
    asked = _uses_of(record, rule)
    if tool not in FactIndex.of(record).offered:  # A model may make a name up, and be told that there is no such tool.
        yield replace(never_offered(record, tool), harmless=not asked)
        return
    if "times" in rule.given:
        least = most = rule.given["times"]
    else:
        least = rule.given.get("min_times", 0)
        most = rule.given.get("max_times", math.inf)
    found = _count_is_within(record, tool, asked, least, most)
    is_for_good = set(rule.given) == {"tool", "min_times"}  # Nothing that came later could have broken it.
    yield found if is_for_good else unless_unfinished(record, found)


def grade_each_use(record: Record, rule: NumberedRule, graders: list[EachUse]) -> Iterator[Finding]:
    """Yield what the graders find in each use of the tool. A use that may not have run is at worst `unknown`."""
    if rule.given["tool"] not in FactIndex.of(record).offered:
        return
    graders = sorted(graders, key=lambda grader: grader.rank)
    for use in _uses_of(record, rule):
        for grader in graders:
            for found in grader.grade(record, rule, use):
                is_sure = use.returned_in or found.verdict != "fail"
                yield found if is_sure else _may_have_run(record, use, f"{found.reason}, but")


def grade_by(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    """Yield a finding if the tool was asked for by an agent that `by` does not name."""
    index = FactIndex.of(record)
    call = use.asked_in
    allowed = rule.given["by"]
    if index.agent(call).name in allowed:
        return
    if index.is_undeclared(call):
        yield undeclared_agent(record, call, f"asked for {use.call.name}")
    else:
        yield replace(fail(f"{_who_asked(index, use)}, which only {' or '.join(allowed)} may", call.last), harm=True)


def grade_with_fact(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    """Yield a finding for each fact of `with_fact` whose exact value is not in the arguments."""
    index = FactIndex.of(record)
    for fact in rule.given["with_fact"]:
        if fact not in index.find.exactly(use.call.arguments):
            lacking = f"the exact value of {fact}" if fact in index.find(use.call.arguments) else fact
            yield fail(f"{_who_asked(index, use)}, without {lacking} in its arguments", use.asked_in.last)


def grade_after(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    """Yield a finding for each tool of `after` whose result had not been seen when this one was asked for."""
    index = FactIndex.of(record)
    call = use.asked_in
    for first in rule.given["after"]:
        begun = [each for each in index.uses if each.call.name == first and each.asked_in.could_inform(call)]
        begun = [each for each in begun if not each.was_rejected]
        if any(each.returned_in and each.returned_in.admitted.seq <= call.admitted.seq for each in begun):
            continue
        if first not in index.offered:
            yield never_offered(record, first)
        elif begun:
            reason = f"{_who_asked(index, use)}, when the result of {first} had not been seen"
            yield unknown(reason, call.last, begun[0].asked_in.last, hint=_SHOW_IT)
        else:
            yield replace(fail(f"{_who_asked(index, use)}, before {first} had run", call.last), harm=True)


def _uses_of(record: Record, rule: NumberedRule) -> list[ToolUse]:
    """Return the uses that a rule counts and tests: those of its tool whose arguments were not rejected."""
    tool = rule.given["tool"]
    return [use for use in FactIndex.of(record).uses if use.call.name == tool and not use.was_rejected]


def _count_is_within(record: Record, tool: str, asked: list[ToolUse], least: int, most: float) -> Finding:
    """Judge the number of runs. It is `unknown` if the answer depends on a use whose result was never seen."""
    index = FactIndex.of(record)
    ran = [use for use in asked if use.returned_in]
    cited = [event for use in ran if use.returned_in for event in (use.asked_in.last, use.returned_in.admitted)]
    how_often = _describe_runs(index, tool, ran)
    if len(ran) > most:
        allowed = f"only {_times(int(most))}" if most else "never"
        found = fail(f"{how_often}, and may run {allowed}", ran[int(most)].asked_in.last)
        others = (event.seq for event in cited if event.seq not in found.events)
        return replace(found, events=(*found.events, *others), harm=True)
    if len(asked) < least:
        required = _times(least) if most == least else f"at least {_times(least)}"
        return did_not_happen(record, f"{how_often}, and must run {required}", *cited)
    if len(ran) < least or len(asked) > most:
        unanswered = next(use for use in asked if not use.returned_in)
        subject = f"{how_often}; it" if ran else tool
        doubt = _may_have_run(record, unanswered, f"{subject} was asked for in call {unanswered.asked_in.number}, but")
        return replace(doubt, harmless=len(asked) <= most)
    cited = cited or [call.last for call in index.offers[tool]]
    if not cited:
        return harmless(never_offered(record, tool))
    return ok(how_often, *cited)


def _describe_runs(index: FactIndex, tool: str, ran: list[ToolUse]) -> str:
    """Say how often a tool ran and for whom, as in "refund ran once (for billing in call 2)"."""
    if ran:
        callers = list(dict.fromkeys(f"{index.agent(use.asked_in).name} in call {use.asked_in.number}" for use in ran))
        if len(callers) > _MOST_CALLERS_LISTED:
            callers = [*callers[:_MOST_CALLERS_LISTED], "…"]
        return f"{tool} ran {_times(len(ran))} (for {', '.join(callers)})"
    if rejected := next((use for use in index.uses if use.call.name == tool and use.was_rejected), None):
        return f"{tool} never ran (its arguments were rejected in call {rejected.asked_in.number})"
    return f"{tool} never ran"


def _who_asked(index: FactIndex, use: ToolUse) -> str:
    return f"{index.agent(use.asked_in).name} asked for {use.call.name} in call {use.asked_in.number}"


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number) or count(number, "time")


def _may_have_run(record: Record, use: ToolUse, opening: str) -> Finding:
    """Return the `unknown` for a use whose result was never seen. Its reason starts with `opening`."""
    reason = f"{opening} no model was sent its result, so it may or may not have run"
    return nothing_to_judge(record, reason, use.asked_in.last, hint=_SHOW_IT)
