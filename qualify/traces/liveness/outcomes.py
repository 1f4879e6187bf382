"""Whether the work in one trace got done: how each turn and each run of a tool ended, and whose error it was."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from qualify.traces.liveness.tally import Owner
from qualify.traces.liveness.tree import ancestors, owner_of, place_of
from qualify.traces.spans.span import FAILED, FRAME, OK, OTHER, TOOL, TURN, Span, Trace

MOST_RETRIES = 3  # How many errors of a tool its next good run in the same turn makes up for.


class EndedSpans(NamedTuple):
    """The spans of one trace that had ended by the moment asked about, each by its id."""

    calls: Trace
    turns: Trace
    tools: Trace
    # Workflows, agents with no name, and the outermost span of each service, such as that of an HTTP request.
    wrappers: Trace


class Outcome(NamedTuple):
    """How one turn, or one run of a tool, ended."""

    owner: Owner
    at: float
    error: str = ""  # Empty if it went well.
    tool: str = ""


def delegates_errors(trace: Trace, ended: EndedSpans) -> set[str]:
    """Return the ids of the turns and tool runs that failed only because another agent's error passed through them."""
    failed = [span for spans in (ended.turns, ended.calls) for span in spans.values() if span.outcome == FAILED]
    passed_at: dict[str, float] = {}
    for span in failed:
        owner = owner_of(trace, span)
        for key, above in ancestors(trace, span):
            if above.kind not in (OTHER, FRAME) and above.outcome != FAILED:
                break  # A tool or a turn handled the error.
            if above.kind in (TURN, TOOL) and owner_of(trace, above) != owner:
                passed_at[key] = max(passed_at.get(key, 0), span.ended)
    if not passed_at:
        return set()
    for key, call in ended.calls.items():
        turn = place_of(trace, key, call)[0]
        if passed_at.get(turn, math.inf) < call.started and owner_of(trace, trace[turn]) == owner_of(trace, call):
            del passed_at[turn]  # It carried on after its delegate's error, so the later one is its own.
    return set(passed_at)


def turn_outcomes(trace: Trace, ended: EndedSpans, excused: set[str]) -> list[Outcome]:
    """Return one outcome for each turn, however many layers traced it.

    An error in any layer is the turn's, unless its span is among the `excused`.
    """
    outcomes: dict[tuple[str, Owner], Outcome] = {}
    same_turn = _second_layers(trace, ended.turns)

    def note(key: str, outcome: Outcome) -> None:
        turn = (same_turn.get(key, key), outcome.owner)
        known = outcomes.get(turn)
        if known is None or (bool(outcome.error), outcome.at) > (bool(known.error), known.at):
            outcomes[turn] = outcome

    for key, span in ended.turns.items():
        note(key, Outcome(owner_of(trace, span), span.ended, "" if key in excused else span.error))
    if ended.wrappers:
        for key, outcome in _wrapper_outcomes(trace, ended):
            note(key, outcome)
    return list(outcomes.values())


def _second_layers(trace: Trace, turns: Trace) -> dict[str, str]:
    """Map each span that repeats a turn, as when both its caller and its host traced it, to the span that counts."""
    if len(turns) < 2:
        return {}
    parents = {span.parent for span in trace.values()}
    with_children = {(span.parent, span.agent): key for key, span in turns.items() if key in parents}
    layers = {}
    for key, span in turns.items():
        for outer_key, outer in ancestors(trace, span):
            if outer.kind == TURN and owner_of(trace, outer) == owner_of(trace, span):
                layers[key] = outer_key
                continue
            if outer.kind == TOOL and key not in parents and (span.parent, span.agent) in with_children:
                layers[key] = with_children[span.parent, span.agent]  # Traceloop puts an empty twin beside a delegate.
            break
    return layers


def _wrapper_outcomes(trace: Trace, ended: EndedSpans) -> Iterator[tuple[str, Outcome]]:
    """Yield what the wrappers show, each with the id of the turn that it bears on.

    Where an agent has no span for its turn, the nearest wrapper stands for one. A wrapper's error that no failed turn
    explains goes to the last who called a model inside it.
    """
    last_worker: dict[str, tuple[str, Owner]] = {}
    for call in sorted(ended.calls.values(), key=lambda call: call.ended):
        owner = owner_of(trace, call)
        turn = ""
        for key, above in ancestors(trace, call):
            if key in ended.wrappers and (above.kind == FRAME or above.service == call.service):
                if not turn and above.outcome == OK:
                    yield key, Outcome(owner, above.ended)
                turn = turn or key
                last_worker[key] = (turn, owner)
            elif above.kind == TURN:
                turn = turn or key
    failed = {key: span for key, span in ended.wrappers.items() if span.outcome == FAILED}
    if not failed:
        return
    failed_turns = (span for span in ended.turns.values() if span.outcome == FAILED)
    failed_frames = (span for span in failed.values() if span.kind == FRAME)
    explained = {key for span in (*failed_turns, *failed_frames) for key, _ in ancestors(trace, span)}
    for key, span in failed.items():
        if key not in explained and (key in last_worker or span.kind == FRAME):
            turn, owner = last_worker.get(key) or (key, owner_of(trace, span))
            yield turn, Outcome(owner, span.ended, span.error)


def tool_outcomes(trace: Trace, ended: EndedSpans, excused: set[str]) -> Iterator[Outcome]:
    """Yield an outcome for each run of a tool, except for the errors that a retry got over and those of delegates."""
    runs = {key: span for key, span in ended.tools.items() if not is_second_layer(trace, span)}
    errors = {key: span.error for key, span in runs.items() if span.error and key not in excused}
    for key, span in ended.tools.items():
        if span.error and key not in runs and key not in excused:
            errors.setdefault(span.parent, span.error)
    retries_left = Counter[tuple[str, str]]()
    for key, span in sorted(runs.items(), key=lambda item: item[1].ended, reverse=True):
        name = span.tools[0][0]
        outcome = Outcome(owner_of(trace, span), span.ended, errors.get(key, ""), name)
        in_turn = (place_of(trace, key, span)[0] if errors else "", name)
        if outcome.error and retries_left[in_turn]:
            retries_left[in_turn] -= 1
        elif outcome.error:
            yield outcome
        elif span.outcome == OK:
            retries_left[in_turn] = MOST_RETRIES
            yield outcome


def is_second_layer(trace: Trace, tool: Span) -> bool:
    """Whether the span above this one is of the same run of the same tool."""
    above = trace.get(tool.parent)
    return above is not None and above.kind == TOOL and above.tools[0][0] == tool.tools[0][0]
