"""Counts one trace into a tally: whose each span is, and which spans describe the same work."""

import math
from itertools import pairwise

from qualify.traces.liveness.model import Failure, Repeat
from qualify.traces.liveness.outcomes import EndedSpans, delegates_errors, is_second_layer, tool_outcomes, turn_outcomes
from qualify.traces.liveness.tally import Account, Owner, Tally
from qualify.traces.liveness.tree import agent_of, ancestors, owner_of, place_of
from qualify.traces.spans.span import CALL, FAILED, FRAME, INCONCLUSIVE, OK, OTHER, TOOL, TURN, UNFINISHED, Span, Trace

PICO = 10**12  # Costs are summed in whole picodollars, so that taking one back is exact.

ToolSpans = list[tuple[str, Span, Account]]  # Spans that run a tool or ask for one, each with its id and its owner.
LooseEnds = dict[str, tuple[Owner, float]]  # By the span that is missing: whose turn it would end, and since when.


def count_trace(tally: Tally, trace_id: str, trace: Trace, sign: int = 1) -> None:
    """Add a trace's turns, calls and tool runs to the tally.

    A sign of -1 takes back what the trace added to the counts, before it is counted again with its late spans.
    """
    at = tally.question.at if tally.question else math.inf
    calls: Trace = {}
    tool_spans: ToolSpans = []
    work = EndedSpans(calls, turns={}, tools={}, wrappers={})
    loose: LooseEnds = {}
    for key, span in trace.items():
        parent, kind, agent, service, started, ended, outcome = span[:7]
        if agent and service not in tally.services_with_agents:
            tally.note_agent_in(service)
        if kind == OTHER or kind == FRAME or started > at:  # noqa: SIM109
            tally.skipped["later" if kind not in (OTHER, FRAME) else "other"] += sign
            if ended <= at and outcome in (OK, FAILED) and (kind == FRAME or _is_outermost(trace, span)):
                work.wrappers[key] = span
            continue
        if kind == CALL and outcome != UNFINISHED and ended <= at:
            calls[key] = span
            continue
        above = trace.get(parent)
        named = agent or (above and above.agent)  # The usual cases, which are quicker than `owner_of`.
        owner = (named, True) if named else owner_of(trace, span)
        account = tally.accounts.get(owner) or tally.account(owner)
        seen = account.seen
        if started > account.latest:
            account.latest = started
        if kind == TURN:
            _count_turn(tally, trace, span, above, account, sign)
        if outcome == UNFINISHED or ended > at:
            if tally.question and (ended > at or ended - started > tally.question.stall_after_s):
                seen.oldest_open_turn = min(seen.oldest_open_turn or math.inf, started)
            else:
                loose[f"{key} open"] = (owner, started)
        elif kind == TOOL:
            work.tools[key] = span
            if not is_second_layer(trace, span):
                tool_spans.append((key, span, account))
        elif outcome in (OK, FAILED):
            work.turns[key] = span
    _count_calls(tally, trace, calls, sign, tool_spans, loose)
    _count_outcomes(tally, trace, work, sign)
    if sign < 0:
        return
    if len(tool_spans) > 1 or (tool_spans and len(tool_spans[0][1].tools) > 1):
        _find_repeats(trace, tool_spans)
    if earlier := tally.loose_ends.pop(trace_id, None):
        loose |= {key: end for key, end in earlier.items() if key.removesuffix(" open") not in trace}
    if loose:
        tally.note_loose_ends(trace_id, loose)


def _count_calls(tally: Tally, trace: Trace, calls: Trace, sign: int, tool_spans: ToolSpans, loose: LooseEnds) -> None:
    """Count the calls that have ended. Add those that ask for tools to `tool_spans`, and missing turns to `loose`."""
    if len(calls) > 1:
        calls = _distinct_calls(trace, calls)
    for key, span in calls.items():
        above = trace.get(span.parent)
        owner = (above.agent, True) if above and above.agent and not span.agent else owner_of(trace, span)
        account = tally.accounts.get(owner) or tally.account(owner)
        _count_call(tally, span, account, sign)
        if span.tools or (span.call and span.call.wants_tools and span.parent):
            tool_spans.append((key, span, account))
        if not (above and above.kind == TURN):
            top, is_missing = place_of(trace, key, span)
            if is_missing and span.ended < loose.get(top, (owner, math.inf))[1]:
                loose[top] = (owner, span.ended)
            if sign > 0 and span.call and not span.parent:
                account.note_lone_call(span.ended, span.call.wants_tools)


def _is_outermost(trace: Trace, span: Span) -> bool:
    """Whether its service's part of the trace begins with this span."""
    return not span.parent or trace.get(span.parent, span).service != span.service


def _count_outcomes(tally: Tally, trace: Trace, work: EndedSpans, sign: int) -> None:
    """Count how each turn and each run of a tool ended."""
    excused = delegates_errors(trace, work)
    for turn in turn_outcomes(trace, work, excused):
        account = tally.account(turn.owner)
        account.latest = max(account.latest, turn.at)
        account.slices[tally.slice_of(turn.at)]["turns_failed" if turn.error else "turns_finished"] += sign
        if turn.error:
            _note_failure(account, Failure(turn.at, "turn", turn.error))
        else:
            account.seen.last_finished_turn = max(account.seen.last_finished_turn or 0, turn.at)
    if not work.tools:
        return
    for use in tool_outcomes(trace, work, excused):
        account = tally.account(use.owner)
        account.latest = max(account.latest, use.at)
        name = account.note_tool(use.tool, use.at, use.error)
        account.note_tool_run(name, use.at, sign, failed=bool(use.error))
        account.slices[tally.slice_of(use.at)][tool_counter(name, failed=bool(use.error))] += sign


def tool_counter(name: str, *, failed: bool) -> str:
    """Return the key under which a tally counts one tool's good runs, or its failed ones."""
    return f"tool_failed {name}" if failed else f"tool_done {name}"


def _count_turn(tally: Tally, trace: Trace, turn: Span, above: Span | None, account: Account, sign: int) -> None:
    """Count a turn by what started it, and as a request served if it was one that went well."""
    by_peer = False
    if above:
        caller, own = agent_of(trace, above), agent_of(trace, turn)
        if above.kind == TURN and caller == own:
            return  # The same turn, as both its caller and its host saw it.
        by_peer = caller not in ("", own)
    # A root turn was called by a program that left no span. That is a request: autonomy has to be shown.
    trigger = turn.trigger or ("peer" if by_peer else "request")
    account.slices[tally.slice_of(turn.started)]["turns_by_" + trigger] += sign
    if trigger == "request" and turn.outcome == OK:
        account.slices[tally.slice_of(turn.ended)]["requests_served"] += sign


def _count_call(tally: Tally, span: Span, account: Account, sign: int) -> None:
    """Count one call's outcome, tokens and cost."""
    seen, ended = account.seen, span.ended
    counts = account.slices[tally.slice_of(ended)]
    if ended > account.latest:
        account.latest = ended
    if span.outcome == OK:
        counts["calls_completed"] += sign
        if ended > (seen.last_completed_call or 0):
            seen.last_completed_call = ended
    elif span.outcome == FAILED:
        counts["calls_failed"] += sign
        _note_failure(account, Failure(ended, "call", span.error))
    if call := span.call:
        if call.input_tokens or call.output_tokens:
            counts["input_tokens"] += sign * call.input_tokens
            counts["output_tokens"] += sign * call.output_tokens
            if call.cost_usd is None:
                counts["unpriced"] += sign
        if call.cost_usd is not None:
            seen.cost_usd = 0  # Only marks that some cost is known. The sum is in the counts.
            counts["picousd"] += sign * round(call.cost_usd * PICO)


def _note_failure(account: Account, failure: Failure) -> None:
    if failure not in account.seen.failures:
        account.seen.note_failure(failure)


def _distinct_calls(trace: Trace, calls: Trace) -> Trace:
    """Return one span for each call, however many layers traced it."""
    kept = dict(calls)
    for key, inner in calls.items():
        for outer_key, outer in ancestors(trace, inner):
            if outer_key in calls:
                # The innermost sees each retry. The outer one counts only where it knows more.
                if inner.outcome == INCONCLUSIVE:
                    kept.pop(key, None)
                else:
                    kept.pop(outer_key, None)
                    if key in kept:
                        kept[key] = _merged(kept[key], outer)
            elif outer.kind != OTHER:
                break
    # Layers that don't know of each other stand side by side, one within the other's time.
    in_order = sorted(kept.items(), key=lambda item: (item[1].started, -item[1].ended))
    for (outer_key, outer), (key, inner) in pairwise(in_order):
        one, other = outer.call, inner.call
        if one and other and inner.ended <= outer.ended and outer_key in kept:
            is_same_reply = one.response_id and one.response_id == other.response_id
            if is_same_reply or (one.convention != other.convention and one.tokens == other.tokens):
                del kept[key]
                kept[outer_key] = _merged(outer, inner)
    return kept


def _merged(span: Span, layer: Span) -> Span:
    """Return a call's span with what another layer's span of it adds: a failure, tokens, a cost or tools."""
    if layer.outcome == FAILED and span.outcome != FAILED:
        span = span._replace(outcome=FAILED, error=layer.error, ended=max(span.ended, layer.ended))
    if span.call and layer.call:
        call = span.call if any(span.call.tokens) else layer.call
        if layer.call.tokens == call.tokens and call.cost_usd is None:
            call = call._replace(cost_usd=layer.call.cost_usd)
        span = span._replace(call=call, tools=span.tools or layer.tools)
    return span


def _find_repeats(trace: Trace, tool_spans: ToolSpans) -> None:
    """Note each tool that was used more than once in one turn.

    A tool's use may show in the reply that asks for it, in a span of its own, or in both.
    """
    # By turn and resident: its account, and the times of each use by kind of span, tool and arguments.
    turns: dict[tuple[str, str], tuple[Account, dict[tuple[int, str, int | None], list[float]]]] = {}
    for key, span, account in tool_spans:
        _, uses = turns.setdefault((place_of(trace, key, span)[0], account.seen.name), (account, {}))
        for name, arguments in span.tools or [("", None)]:
            uses.setdefault((span.kind, name, arguments), []).append(span.ended)
    for account, uses in turns.values():
        for (kind, name, arguments), times in uses.items():
            if len(times) < 2:
                continue
            if arguments is None:
                told = [use for use in uses if use[0] != kind and (not name or (use[1] == name and use[2] is not None))]
                if sum(len(uses[use]) for use in told) >= len(times) - 1:
                    continue  # The other kind of span says more about the same uses.
            account.note_repeat(Repeat(max(times), name, len(times), arguments is not None))
