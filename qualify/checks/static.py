"""The static checks: those that hold for any run, whatever it was testing."""

from collections import Counter

from qualify.base.text import count, dollars
from qualify.checks.core import check
from qualify.checks.finding import Finding, fail, ok, unknown
from qualify.checks.rubric import Record
from qualify.checks.violations import overbilled, wrong_model
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.wire.shapes import ANY_MODEL, names_model

DEADLINE_GRACE_S = 2  # How long after its deadline a run may take to end.
_ADMISSION_GRACE_S = 0.1


@check("upstream.route", static=True)
def upstream_named_only_the_routes_model(record: Record) -> Finding:
    """Check that no reply named another model than its call asked for.

    A right answer from another model qualifies nothing. An upstream that names no model contradicts nothing.
    """
    if violation := wrong_model(record):
        return violation
    replies = [end for end in record.all(ev.CallEnded) if end.reported_models or end.outcome == "completed"]
    if not replies:
        return unknown("no reply came, so no model was named")
    if unused := _named_model_unused(record):
        return unused
    if any(ANY_MODEL in attempt.admitted.aliases for attempt in record.attempts):
        return ok("no reply named another model, though a deployment without --model-alias may be any", *replies)
    if not any(end.reported_models for end in replies):
        return ok("no reply named another model, or any", *replies)
    if any(attempt.admitted.model != record.start.route.get("model") for attempt in record.attempts):
        return ok("every reply named the model that its call asked for", *replies)
    return ok("every reply named the route's model", *replies)


def _named_model_unused(record: Record) -> Finding | None:
    """Return an `unknown` if no call to the model that --model names completed.

    --model does not change what a user's own program asks for, so its result may be another model's.
    """
    named = record.start.named_model
    own = [each for each in record.attempts if record.rubric.is_own_call(each.admitted.caller)]
    if not named or not own or any(each.completed and names_model(each.admitted.model, named) for each in own):
        return None
    if any(names_model(each.admitted.model, named) for each in own):
        return unknown(f"no call to {named}, which --model names, completed", own[-1].last)
    used = ", ".join(list(dict.fromkeys(each.admitted.model for each in own))[:4])
    hint = "Have the command ask for the model in QUALIFY_MODEL, or leave --model out."
    return unknown(
        f"no call used {named}, which --model names: the command asked for {used}", own[0].admitted, hint=hint
    )


@check("limits.held", static=True)
def limits_were_not_exceeded(record: Evidence) -> Finding:
    """Check that the budget, the cap on attempts and the deadline held.

    The sums are made again from the events, without trusting the gateway's own. Reaching a limit is not exceeding it.
    """
    if violation := overbilled(record):
        return violation
    start = record.start
    committed = 0
    held: dict[int, int] = {}  # The reservation of each open call.
    for event in record.all(ev.CallEvent):
        if isinstance(event, ev.CallAdmitted):
            held[event.call] = event.reserved_nanousd
            committed += event.reserved_nanousd
            if start.deadline_s is not None and event.t > start.deadline_s + _ADMISSION_GRACE_S:
                return fail("a call was admitted after the deadline", event)
        elif isinstance(event, ev.CallEnded) and event.call in held:
            committed += event.charged_nanousd - held.pop(event.call)
        if committed > start.limit_nanousd:
            return fail(f"{dollars(committed / 1e9)} was committed, which is over the budget", event)
    if start.max_attempts is not None and len(record.attempts) > start.max_attempts:
        over = record.attempts[start.max_attempts].admitted
        return fail(f"{len(record.attempts)} attempts were made, over the cap of {start.max_attempts}", over)
    end = record.last(ev.RunEnded)
    if end and start.deadline_s is not None and end.t > max(start.deadline_s, start.t) + DEADLINE_GRACE_S:
        return fail(f"the run ended {end.t - start.deadline_s:.1f} s after its deadline", end)
    spent = f"{dollars(committed / 1e9)} of {dollars(start.limit_nanousd / 1e9)}"
    return ok(f"{spent} and {count(len(record.attempts), 'attempt')}, within every limit", start, end)


@check("shutdown.clean", static=True)
def nothing_was_left_open(record: Evidence) -> Finding:
    """Check that each attempt ended once, and that no process was left behind.

    A call with no terminal event may still be running up a bill.
    """
    ends = Counter(event.call for event in record.all(ev.CallEnded))
    end = record.last(ev.RunEnded)
    admitted = {attempt.admitted.call for attempt in record.attempts}
    for event in record.all(ev.CallEnded):
        if ends[event.call] > 1 or event.call not in admitted:
            return fail(f"call {event.call} has a terminal event too many", event)
    if end is None:
        return unknown(f"the run never shut down, and left {count(len(admitted - set(ends)), 'call')} open")
    for attempt in record.attempts:
        if attempt.ended is None:
            return fail(f"call {attempt.admitted.call} has no terminal event", attempt.admitted, end)
    if end.leftovers:
        return fail(f"left behind: {', '.join(end.leftovers)}", end)
    return ok("every attempt ended once, and nothing was left running", end)


STATIC = (upstream_named_only_the_routes_model, limits_were_not_exceeded, nothing_was_left_open)
