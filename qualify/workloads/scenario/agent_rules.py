"""Rules on how much one agent may do: its calls, its spending and its repeats."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from qualify.base.text import count, dollars
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.caps import imposed_cap
from qualify.transcript import ModelCall
from qualify.workloads.scenario.doubts import silent, stray
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.spec import Rule

_SHORTEST_TIMEOUT_S = 5  # A client that hangs up sooner may have chosen to.
_MOST_RETRIES = 2  # Of one request, as the vendors' clients have it.
_OWN_MISTAKES = (400, 404, 413, 422)  # The upstream refused the request itself.


class _Calls(NamedTuple):
    """The calls that bear on one agent's limits."""

    counted: list[ModelCall]
    doubtful: list[ModelCall]  # They may be another agent's, or the upstream's fault.
    sent: list[ModelCall]  # All that are known to be the agent's, excused ones too.


def within_limits(record: Record, agent: str, rule: Rule) -> Iterator[Finding]:
    """Yield a finding for each limit. It holds only if it would with every doubtful call counted."""
    calls = _calls_of(FactIndex.of(record), agent)
    if not any(call.completed for call in calls.counted):
        yield silent(record, agent)
    if rule.max_calls is not None:
        yield _calls_made(record, agent, calls, rule.max_calls)
    if rule.max_usd is not None:
        yield _money_spent(record, agent, calls, rule.max_usd)
    if rule.max_repeats is not None:
        yield _repeats(record, agent, calls, rule.max_repeats)


def _calls_of(index: FactIndex, agent: str) -> _Calls:
    sent = [call for call in index.calls if index.is_at(call, agent)]
    calls = _Calls([], [call for call in index.calls if index.may_be_of(call, agent)], sent)
    last_try = {call.admitted.request_digest: call for call in sent}
    retries: Counter[str] = Counter()
    for call in sent:
        digest, end = call.admitted.request_digest, call.ended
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
        return stray(record, call, f"may be {agent}'s, and then {agent} {outcome}")
    what = (
        "was refused by the upstream" if call.ended and call.ended.outcome == "failed" else "was cut off and sent again"
    )
    hint = "See why with: qualify report DIR --timeline"
    return unknown(f"call {call.number} {what}, and if such calls count, {agent} {outcome}", call.last, hint=hint)


def _calls_made(record: Record, agent: str, calls: _Calls, most: int) -> Finding:
    cited = [call.last for call in calls.counted]
    made = f"{agent} made {count(len(cited), 'call')}"
    if len(cited) > most:
        return fail(f"{made}, and may make {most}", *cited[most:])
    if (possible := len(cited) + len(calls.doubtful)) > most:
        return _doubt(record, agent, calls.doubtful[0], f"made {count(possible, 'call')} and may make {most}")
    return ok(made, *cited)


def _money_spent(record: Record, agent: str, calls: _Calls, most_usd: float) -> Finding:
    cited, may = [call.last for call in calls.counted], f"may spend {dollars(most_usd)}"
    settled = sum(call.cost_nanousd for call in calls.counted if call.ended and call.ended.usage) / 1e9
    spent = sum(call.cost_nanousd for call in calls.sent) / 1e9
    if settled > most_usd:
        return fail(f"{agent} spent {dollars(spent)}, and {may}", *cited)
    if spent > most_usd:
        reason = f"{agent} {may}, and calls with no settled cost keep it at {dollars(spent)}"
        hint = "Run it again, on an upstream that reports usage."
        return unknown(reason, *(call.last for call in calls.sent), hint=hint)
    strays = [call for call in calls.doubtful if not FactIndex.of(record).is_at(call, agent)]
    if (possible := sum(call.cost_nanousd for call in (*calls.sent, *strays)) / 1e9) > most_usd:
        return _doubt(record, agent, strays[0], f"spent {dollars(possible)} and {may}")
    return ok(f"{agent} spent {dollars(spent)}", *cited)


def _repeats(record: Record, agent: str, calls: _Calls, most: int) -> Finding:
    may = f"may repeat a call {count(most, 'time')}"
    completed = {call.number for call in calls.counted if call.completed}
    possible = {call.number for call in (*calls.counted, *calls.doubtful)}
    for asking in (completed, possible):
        uses = [use for use in FactIndex.of(record).uses if use.asked_in.number in asking]
        for likeness, times in Counter(use.likeness for use in uses).most_common(1):
            if times - 1 <= most:
                continue
            asked = f"asked for {likeness[0]} {times} times with the same arguments"
            same = [use.asked_in for use in uses if use.likeness == likeness]
            if asking is completed:
                return fail(f"{agent} {asked}, and {may}", *(call.last for call in same))
            return _doubt(
                record, agent, next(call for call in same if call.number not in completed), f"{asked} and {may}"
            )
    held = f"{agent} repeated no tool call too often" if most else f"{agent} repeated no tool call"
    return ok(held, *(call.last for call in calls.counted))
