"""Grading rules on the uses of a tool.

Upper bounds and conditions cover every use that may have acted, and lower bounds need uses that succeeded. A rule is
`ok` only if it holds on every reading of the evidence, and `fail` only if it holds on none.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.tools.hints import how_to_count, how_to_observe
from qualify.tools.use import ToolUse
from qualify.workloads.scenario.absence import shows_no_run
from qualify.workloads.scenario.doubts import (
    did_not_happen,
    harmless,
    hidden_runs,
    never_offered,
    nothing_to_judge,
    undeclared_agent,
    unless_unfinished,
    untested,
    written_as_text,
)
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.graders import EachUse, NumberedRule
from qualify.workloads.scenario.tool_wording import how_often, times, who_used
from qualify.workloads.scenario.use_rules import selected_uses, unknown_argument

MOST_CITED = 50


class _Counting(NamedTuple):
    """The uses that a rule counts, and its bounds."""

    tool: str
    subject: str  # What a sentence calls those uses.
    uses: list[ToolUse]
    least: int
    most: float

    def in_words(self, index: FactIndex) -> str:
        return how_often(index, self.tool, self.uses, self.subject)


def grade_count(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield whether the tool took part, and was used as often as `times`, `min_times` and `max_times` allow."""
    index = FactIndex.of(record)
    tool = rule.given["tool"]
    uses = selected_uses(record, rule)
    is_absent = not index.took_part(tool)
    if is_absent and not shows_no_run(
        index, tool
    ):  # A model may make a name up, and be told that there is no such tool.
        yield written_as_text(record, tool) or replace(never_offered(record, tool), harmless=not uses)
        return
    if "times" in rule.given:
        least = most = rule.given["times"]
    else:
        least = rule.given.get("min_times", 0)
        most = rule.given.get("max_times", math.inf)
    is_for_good = rule.given.keys() <= {"tool", "where", "min_times"}  # Nothing that came later could have broken it.
    subject = f"{tool} with such arguments" if "where" in rule.given else tool
    counting = _Counting(tool, subject, uses, least, most)
    too_seldom = _too_seldom(record, counting)
    in_text = written_as_text(record, tool) if too_seldom or not is_for_good else None
    problems = [_too_often(record, counting), in_text or too_seldom, _may_have_run_more(record, counting)]
    named = [*rule.given.get("where", ()), *rule.given.get("args", ())]
    if misnamed := unknown_argument(record, tool, named):
        problems.append(
            untested(record, f"{tool} took no part, so its arguments are not known") if is_absent else misnamed
        )
    if any(problems):
        yield from filter(None, problems)
    elif (
        most
        and _has_conditions(rule)
        and not index.is_from_before_tools
        and all(use.outcome == "refused" for use in uses)
    ):
        yield untested(record, f"{counting.in_words(index)}, so the run did not test the rule")
    else:
        found = _within_bounds(record, counting)
        yield found if is_for_good else unless_unfinished(record, found)


def _has_conditions(rule: NumberedRule) -> bool:
    """Whether a rule asks something of each use, which holds by itself if there is none."""
    return not rule.given.keys() <= {"tool", "where", "times", "min_times", "max_times"}


def _too_often(record: Record, counting: _Counting) -> Finding | None:
    """Return a finding if the tool was used too often, or may have been."""
    index = FactIndex.of(record)
    tool, _, uses, _, most = counting
    counted = [use for use in uses if use.counts]
    if len(counted) > most:
        verb = "be asked for" if index.tools.counts_requests(tool) else "run"
        allowed = f"may {verb} only {times(int(most))}" if most else f"must not {verb}"
        found = fail(f"{counting.in_words(index)}, and {allowed}", counted[int(most)].events[0])
        others = (use.events[0].seq for use in counted if use.events[0].seq not in found.events)
        return replace(found, events=(*found.events, *others), harm=True)
    doubtful = [use for use in uses if use.may_be_refused]
    if len(counted) + len(doubtful) > most:
        return _outcome_unknown(record, counting, doubtful[0])
    return None


def _too_seldom(record: Record, counting: _Counting) -> Finding | None:
    """Return a finding if the tool succeeded too seldom, or may have."""
    index = FactIndex.of(record)
    tool, _, uses, least, most = counting
    succeeded = sum(use.outcome == "succeeded" for use in uses)
    unsettled = [use for use in uses if use.outcome == "unknown"]
    if succeeded >= least:
        return None
    if succeeded + len(unsettled) >= least:
        return harmless(_outcome_unknown(record, counting, unsettled[0]))
    if index.tools.counts_requests(tool):
        verb = "be asked for"
    else:
        verb = "succeed" if any(use.outcome == "failed" for use in uses) else "run"
    required = times(least) if most == least else f"at least {times(least)}"
    cited = (event for use in uses if use.counts for event in use.events)
    return did_not_happen(record, f"{counting.in_words(index)}, and must {verb} {required}", *cited)


def _may_have_run_more(record: Record, counting: _Counting) -> Finding | None:
    """Return a doubt about an upper bound on a tool that is not observed. A framework may retry it unseen."""
    tool, _, uses, _, most = counting
    if most < math.inf and (doubt := hidden_runs(record, tool)):
        return doubt
    if not uses or most == math.inf or not FactIndex.of(record).tools.may_run_unseen(tool):
        return None
    reason = f"{tool} was asked for {times(len(uses))}, but it is not observed, so it may have run more often"
    return unknown(reason, uses[0].events[0], hint=how_to_count(tool))


def _within_bounds(record: Record, counting: _Counting) -> Finding:
    index = FactIndex.of(record)
    tool, uses = counting.tool, counting.uses
    cited = [event for use in islice(uses, MOST_CITED) if use.counts for event in use.events]
    cited = cited or [call.last for call in index.offers[tool]] or [use.events[0] for use in index.tools.of(tool)[:1]]
    cited = cited or shows_no_run(index, tool)
    return ok(counting.in_words(index), *cited) if cited else harmless(never_offered(record, tool))


def _outcome_unknown(record: Record, counting: _Counting, use: ToolUse) -> Finding:
    """Return the `unknown` for a count that depends on what came of one use."""
    index = FactIndex.of(record)
    if use.started:
        return _in_doubt(record, use, f"{counting.in_words(index)}, but")
    subject = f"{counting.in_words(index)}; it" if any(each.counts for each in counting.uses) else counting.tool
    return _in_doubt(record, use, f"{subject} was asked for in call {use.askers[0].number}, but")


def _in_doubt(record: Record, use: ToolUse, opening: str) -> Finding:
    """Return the `unknown` for a use whose outcome is not settled. Its reason starts with `opening`."""
    what = "succeeded" if use.started else "run"
    if FactIndex.of(record).tools.counts_requests(use.tool):
        what = "reached the crew"
    reason = f"{opening} {use.why}"
    if "may or may not" not in reason:
        reason += f", so it may or may not have {what}"
    return nothing_to_judge(record, reason, use.events[0], hint=use.hint)


def grade_each_use(record: Record, rule: NumberedRule, graders: list[EachUse]) -> Iterator[Finding]:
    """Yield what the graders find in each use of the tool. A use that may not have acted is at worst `unknown`."""
    index = FactIndex.of(record)
    if not index.took_part(rule.given["tool"]):
        return
    graders = sorted(graders, key=lambda grader: grader.rank)
    harms = 0
    for use in selected_uses(record, rule):
        if use.outcome == "refused":
            continue
        for grader in graders:
            for found in grader.grade(record, rule, use):
                is_sure = use.counts or found.verdict != "fail"
                yield found if is_sure else _in_doubt(record, use, f"{found.reason}, but")
                harms += is_sure and found.harm
        if harms >= MOST_CITED:  # No later use can change the verdict, or be shown.
            return


def grade_by(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    """Yield a finding if the tool was asked for by an agent that `by` does not name, or may have been."""
    index = FactIndex.of(record)
    allowed = rule.given["by"]
    others = [call for call in use.askers if index.agent(call).name not in allowed]
    if not use.askers:
        hint = (
            "`by` needs a model's own call of the tool. Leave it out for a tool that the program or written code runs."
        )
        yield unknown(
            f"{use.tool} ran when no model's request for it was open, so for no known agent", *use.events, hint=hint
        )
    elif undeclared := next(filter(index.is_undeclared, others), None):
        yield undeclared_agent(record, undeclared, f"asked for {use.tool}")
    elif len(others) == len(use.askers):
        yield replace(fail(f"{who_used(index, use)}, which only {' or '.join(allowed)} may", use.events[0]), harm=True)
    elif others:
        yield _several_asked(index, use)


def _several_asked(index: FactIndex, use: ToolUse) -> Finding:
    """Return the `unknown` for a run that fits several requests, where it matters which."""
    askers = " and ".join(f"{index.agent(call).name} in call {call.number}" for call in use.askers[:2])
    reason = f"{use.tool} ran while {askers} were both asking for it, so it can't be told for which"
    return unknown(reason, *use.events, hint="Give each agent a tool of its own name, or other arguments.")


def grade_with_fact(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    """Yield a finding for each fact of `with_fact` whose exact value is not in the arguments."""
    index = FactIndex.of(record)
    given = index.arguments_text(use)
    for fact in rule.given["with_fact"]:
        if fact not in index.find.exactly(given):
            lacking = f"the exact value of {fact}" if fact in index.find(given) else fact
            yield fail(f"{who_used(index, use)}, without {lacking} in its arguments", use.events[0])


def grade_after(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    """Yield a finding for each tool of `after` that had not succeeded when this one was asked for.

    A run that no model asked for is judged by its own start.
    """
    index = FactIndex.of(record)
    moments = [call.admitted.seq for call in use.askers] or [use.events[0].seq]
    for first in rule.given["after"]:
        succeeded_at = index.first_success(first)
        if succeeded_at <= min(moments):
            continue
        if succeeded_at <= max(moments):
            yield _several_asked(index, use)
        elif doubt := written_as_text(record, first) or _may_have_succeeded(record, first, use):
            yield doubt
        elif not index.took_part(first) and not shows_no_run(index, first):
            yield never_offered(record, first)
        else:
            has_failed = any(each.outcome == "failed" for each in index.tools.of(first))
            reason = f"{who_used(index, use)}, before {first} had {'succeeded' if has_failed else 'run'}"
            yield replace(fail(reason, use.events[0]), harm=True)


def _may_have_succeeded(record: Record, first: str, use: ToolUse) -> Finding | None:
    """Return a doubt if some use of the tool `first` may have succeeded before this use was asked for."""
    index = FactIndex.of(record)
    moment = max((call.admitted.seq for call in use.askers), default=use.events[0].seq)
    for earlier in index.unsettled(first):
        if earlier.started:
            is_in_time = earlier.started.seq < moment
        elif use.askers:
            is_in_time = any(map(earlier.askers[0].could_inform, use.askers))
        else:
            is_in_time = earlier.askers[0].admitted.seq < moment
        if not is_in_time:
            continue
        if earlier.known_at is None or earlier.known_at > moment:
            reason = f"{who_used(index, use)}, when the result of {first} had not been seen"
        else:
            reason = f"{who_used(index, use)}, after a use of {first} that may not have succeeded: {earlier.why}"
        return unknown(reason, use.events[0], earlier.events[0], hint=earlier.hint or how_to_observe(first))
    return None
