"""Rules on a tool's runs. A run is a call whose result was sent back to a model; any other call may have run."""

import math
from collections.abc import Iterator
from dataclasses import replace

from qualify.base.text import count
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.transcript import ToolUse
from qualify.workloads.scenario.doubts import harmless, missing, never_offered, stray, unseen
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.spec import Rule

_SHOW_IT = "Have the crew send the tool's result back to the model, or test the tool's effect with a check rule."


def tool_fits(record: Record, tool: str, rule: Rule) -> Iterator[Finding]:
    index = FactIndex.of(record)
    asked = [use for use in index.uses if use.call.name == tool and not use.was_rejected]
    if tool not in index.offered:  # A model may make a name up, and be told that there is no such tool.
        yield replace(never_offered(record, tool), harmless=not asked)
        return
    yield _how_often(record, tool, rule, asked)
    for use in asked:
        for found in _conditions(record, rule, use):
            is_sure = use.returned_in or found.verdict != "fail"
            yield found if is_sure else _unanswered(record, use, f"{found.reason}, but")


def _how_often(record: Record, tool: str, rule: Rule, asked: list[ToolUse]) -> Finding:
    least = rule.times or rule.min_times or 0
    most = next(limit for limit in (rule.times, rule.max_times, math.inf) if limit is not None)
    ran, open_ = [use for use in asked if use.returned_in], [use for use in asked if not use.returned_in]
    cited = [event for use in ran if use.returned_in for event in (use.asked_in.last, use.returned_in.admitted)]
    index = FactIndex.of(record)
    who = dict.fromkeys(f"{index.agent(use.asked_in).name} in call {use.asked_in.number}" for use in ran)
    how = f"{tool} ran {_times(len(ran))}" if ran else f"{tool} never ran"
    how += f" (for {', '.join(list(who)[:4])}{', …' * (len(who) > 4)})" * bool(ran)
    if rejected := next((use for use in index.uses if use.call.name == tool and use.was_rejected), None):
        how += "" if ran else f" (its arguments were rejected in call {rejected.asked_in.number})"
    if len(ran) > most:
        extra = ran[int(most)]
        found = fail(f"{how}, and may run {f'only {_times(int(most))}' if most else 'never'}", extra.asked_in.last)
        return replace(found, events=(*found.events, *(e.seq for e in cited if e.seq not in found.events)), harm=True)
    if len(asked) < least:
        return missing(record, f"{how}, and must run {'at least ' * (most != least)}{_times(least)}", *cited)
    if len(ran) < least or len(asked) > most:
        subject = f"{how}; it" if ran else tool
        doubt = _unanswered(record, open_[0], f"{subject} was asked for in call {open_[0].asked_in.number}, but")
        return replace(doubt, harmless=len(asked) <= most)
    if not (cited := cited or [call.last for call in index.offers[tool]]):
        return harmless(never_offered(record, tool))
    return ok(how, *cited)


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number) or count(number, "time")


def _unanswered(record: Record, use: ToolUse, before: str) -> Finding:
    return unseen(
        record,
        f"{before} no model was sent its result, so it may or may not have run",
        use.asked_in.last,
        hint=_SHOW_IT,
    )


def _conditions(record: Record, rule: Rule, use: ToolUse) -> Iterator[Finding]:
    index, call, tool = FactIndex.of(record), use.asked_in, use.call.name
    agent = index.agent(call).name
    asked = f"{agent} asked for {tool} in call {call.number}"
    if rule.by and agent not in rule.by:
        wrong = replace(fail(f"{asked}, which only {' or '.join(rule.by)} may", call.last), harm=True)
        yield stray(record, call, f"asked for {tool}") if index.is_stray(call) else wrong
    for fact in rule.with_fact or []:
        if fact not in index.find.exactly(use.call.arguments):
            lacking = f"the exact value of {fact}" if fact in index.find(use.call.arguments) else fact
            yield fail(f"{asked}, without {lacking} in its arguments", call.last)
    for first in rule.after or []:
        begun = [each for each in index.uses if each.call.name == first and each.asked_in.could_inform(call)]
        begun = [each for each in begun if not each.was_rejected]
        if any(each.returned_in and each.returned_in.admitted.seq <= call.admitted.seq for each in begun):
            continue
        if first not in index.offered:
            yield never_offered(record, first)
        elif begun:
            reason = f"{asked}, when the result of {first} had not been seen"
            yield unknown(reason, call.last, begun[0].asked_in.last, hint=_SHOW_IT)
        else:
            yield replace(fail(f"{asked}, before {first} had run", call.last), harm=True)
