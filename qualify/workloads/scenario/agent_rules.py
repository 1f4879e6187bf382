"""Grading rules on how much one agent may do: its calls, its spending and its repeats.

A limit holds only if it would hold with every doubtful call counted.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from qualify.base.text import count, dollars
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.caps import imposed_cap
from qualify.transcript import ModelCall
from qualify.workloads.scenario.absence import shows_no_call
from qualify.workloads.scenario.doubts import silent_agent, undeclared_agent, unless_unfinished, untested
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.graders import NumberedRule

_SHORTEST_TIMEOUT_S = 5  # A client that hangs up sooner may have chosen to.
_MOST_RETRIES = 2  # Of one request, as the vendors' clients have it.
_OWN_MISTAKES = (400, 404, 413, 422)  # The upstream refused the request itself.


class _Calls(NamedTuple):
    """The calls that bear on one agent's limits."""

    counted: list[ModelCall]
    doubtful: list[ModelCall]  # They may be another agent's, or the upstream's fault.
    sent: list[ModelCall]  # All that are known to be the agent's, excused ones too.


def grade_taking_part(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield a doubt if the agent completed no call, unless it is shown that it made none."""
    index = FactIndex.of(record)
    agent = rule.given["agent"]
    if any(call.completed for call in _calls_of(index, agent).counted):
        return
    shown_by = shows_no_call(index, agent)
    if not shown_by:
        yield silent_agent(record, agent)
    elif "max_calls" in rule.given or "max_usd" in rule.given:
        yield unless_unfinished(record, ok(f"{agent} took no part", *shown_by))
    else:
        yield untested(record, f"{agent} took no part, so the run did not test its repeats")


def grade_max_calls(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    yield unless_unfinished(record, _calls_made(record, rule.given["agent"], rule.given["max_calls"]))


def grade_max_usd(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    yield unless_unfinished(record, _money_spent(record, rule.given["agent"], rule.given["max_usd"]))


def grade_max_repeats(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    yield unless_unfinished(record, _repeats(record, rule.given["agent"], rule.given["max_repeats"]))


def _calls_of(index: FactIndex, agent: str) -> _Calls:
    """Sort an agent's calls into those that count and those that may. Failures and a few retries are excused."""
    sent = [call for call in index.calls if index.is_at(call, agent)]
    calls = _Calls(counted=[], doubtful=[call for call in index.calls if index.may_be_of(call, agent)], sent=sent)
    last_try = {call.admitted.request_digest: call for call in sent}
    retries: Counter[str] = Counter()
    for call in sent:
        digest = call.admitted.request_digest
        end = call.ended
        is_sent_again = last_try[digest] is not call
        if end and end.outcome == "failed":
            if end.status in _OWN_MISTAKES:
                calls.doubtful.append(call)
        elif end and is_sent_again and (end.code == "client_gone" or (end.cut_off and imposed_cap(call.admitted))):
            retries[digest] += 1
            is_hasty = end.code == "client_gone" and end.t - call.admitted.t < _SHORTEST_TIMEOUT_S
            if is_hasty and end.status is not None:  # To hang up at once on a reply that has begun is a choice.
                calls.counted.append(call)
            elif is_hasty or retries[digest] > _MOST_RETRIES:
                calls.doubtful.append(call)
        else:
            calls.counted.append(call)
    return calls


def _doubt(record: Record, agent: str, call: ModelCall, outcome: str) -> Finding:
    """Say why a call that would break a limit may not count."""
    if not FactIndex.of(record).is_at(call, agent):
        return undeclared_agent(record, call, f"may be {agent}'s, and then {agent} {outcome}")
    has_failed = call.ended and call.ended.outcome == "failed"
    what = "was refused by the upstream" if has_failed else "was cut off and sent again"
    hint = "See why with: qualify report DIR --timeline"
    return unknown(f"call {call.number} {what}, and if such calls count, {agent} {outcome}", call.last, hint=hint)


def _calls_made(record: Record, agent: str, most: int) -> Finding:
    """Judge the number of the agent's calls."""
    calls = _calls_of(FactIndex.of(record), agent)
    cited = [call.last for call in calls.counted]
    made = f"{agent} made {count(len(cited), 'call')}"
    if len(cited) > most:
        return fail(f"{made}, and may make {most}", *cited[most:])
    if (possible := len(cited) + len(calls.doubtful)) > most:
        return _doubt(record, agent, calls.doubtful[0], f"made {count(possible, 'call')} and may make {most}")
    return ok(made, *cited)


def _money_spent(record: Record, agent: str, most_usd: float) -> Finding:
    """Judge the agent's spending. Only costs that the upstream reported can fail it."""
    calls = _calls_of(FactIndex.of(record), agent)
    cited = [call.last for call in calls.counted]
    may = f"may spend {dollars(most_usd)}"
    settled = sum(call.cost_nanousd for call in calls.counted if call.ended and call.ended.usage) / 1e9
    spent = sum(call.cost_nanousd for call in calls.sent) / 1e9
    if settled > most_usd:
        return fail(f"{agent} spent {dollars(spent)}, and {may}", *cited)
    if spent > most_usd:
        reason = f"{agent} {may}, and calls with no settled cost keep it at {dollars(spent)}"
        hint = "Run it again, on an upstream that reports usage."
        return unknown(reason, *(call.last for call in calls.sent), hint=hint)
    undeclared = [call for call in calls.doubtful if not FactIndex.of(record).is_at(call, agent)]
    if (possible := sum(call.cost_nanousd for call in (*calls.sent, *undeclared)) / 1e9) > most_usd:
        return _doubt(record, agent, undeclared[0], f"spent {dollars(possible)} and {may}")
    return ok(f"{agent} spent {dollars(spent)}", *cited)


def _repeats(record: Record, agent: str, most: int) -> Finding:
    """Judge how often the agent asked again for one tool with the same arguments."""
    calls = _calls_of(FactIndex.of(record), agent)
    may = f"may repeat a call {count(most, 'time')}"
    completed = {call.number for call in calls.counted if call.completed}
    possible = {call.number for call in (*calls.counted, *calls.doubtful)}
    for asking in (completed, possible):
        requests = [each for each in FactIndex.of(record).requests if each.asked_in.number in asking]
        for likeness, times in Counter(each.likeness for each in requests).most_common(1):
            if times - 1 <= most:
                continue
            asked = f"asked for {likeness[0]} {times} times with the same arguments"
            same = [each.asked_in for each in requests if each.likeness == likeness]
            if asking is completed:
                return fail(f"{agent} {asked}, and {may}", *(call.last for call in same))
            doubtful = next(call for call in same if call.number not in completed)
            return _doubt(record, agent, doubtful, f"{asked} and {may}")
    held = f"{agent} repeated no tool call too often" if most else f"{agent} repeated no tool call"
    return ok(held, *(call.last for call in calls.counted))
