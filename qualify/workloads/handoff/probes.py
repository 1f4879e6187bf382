"""Checks that the world itself works, and that its residents' accounts of themselves are true."""

from collections import defaultdict
from itertools import combinations

from qualify.base.jsonio import as_object
from qualify.base.text import count
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.world.rules import receipt_digest


def _attempt_during(record: Record, probe: ev.ProbeAnswered | ev.Observed) -> ev.CallAdmitted | None:
    """Return the first call that was admitted between a probe's question and its answer."""
    return next((call for call in record.all(ev.CallAdmitted) if probe.asked_after < call.seq < probe.seq), None)


@check("control.zero_calls")
def arithmetic_needs_no_model(record: Record) -> Finding:
    """Pass if the world answered a sum with no model call.

    That shows that the Model API works by itself, and that a right answer alone proves nothing about any model.
    """
    control = record.first(ev.ProbeAnswered, purpose="control")
    if control is None:
        return record.absent("the control question was never answered")
    if attempt := _attempt_during(record, control):
        return fail("a model was called for the control question", attempt, control)
    if control.status != 200 or control.text.strip() != control.expected:
        return fail("the control question was answered wrongly", control)
    return ok("a fresh sum was answered right with no model call", control)


@check("discovery.read_only")
def novelty_changes_nothing(record: Record) -> Finding:
    """Pass if the `novelty` command changed nothing and listed the whole world.

    It is run before any resident starts, so everything is still unexercised.
    """
    seen = record.first(ev.Observed, phase="discovery")
    world = record.first(ev.WorldCreated)
    step = record.first(ev.CommandRun, command="novelty")
    if seen is None or world is None:
        return record.absent("the novelty command was never answered")
    if step is None or seen.statuses.get("novelty") != 200:
        return fail("the novelty command was refused", seen)
    if attempt := _attempt_during(record, seen):
        return fail("a model was called for the novelty command", attempt, seen)
    if step.state_before != step.state_after:
        return fail("the novelty command changed the world's state", step)
    allowed = {name: resident["may_message"] for name, resident in world.spec["residents"].items()}
    pairs = [
        [a, b]
        for a, b in combinations(sorted(allowed), 2)
        if any(allowed[x] is None or y in allowed[x] for x, y in ((a, b), (b, a)))
    ]
    listed = as_object(seen.replies["novelty"])
    if (listed.get("residents_without_a_turn"), listed.get("pairs_that_never_spoke")) != (sorted(allowed), pairs):
        return fail("the novelty command did not list what is unexercised", seen)
    return ok(f"it listed {count(len(allowed), 'resident')} and {count(len(pairs), 'pair')}, read-only", step, seen)


@check("observer.responsive")
def world_answers_while_busy(record: Record) -> Finding:
    """Pass if a command was answered while the request was open.

    Deliveries are held back until the command is answered, so the order is no matter of luck.
    """
    opened = record.first(ev.RequestOpened)
    seen = record.first(ev.Observed, phase="pending")
    if opened is None or seen is None:
        return record.absent("no command was answered while the request was pending")
    if set(seen.statuses.values()) != {200}:
        return fail("the observer's command was refused while the request was pending", seen)
    ending = record.first(ev.RequestAnswered) or record.first(ev.RequestClosed)
    if seen.asked_after < opened.seq or (ending and ending.seq < seen.seq):
        return fail("the observer's command was answered only when no request was pending", opened, seen, ending)
    return ok("a command was sent and answered while the request was pending", opened, seen)


@check("receipts.match")
def receipts_agree_with_the_log(record: Record) -> Finding:
    """Pass if each turn's receipt lists just the calls and tools that the evidence holds.

    A resident's own account is never attribution, but one that differs shows work gone astray.
    """
    logged: dict[str | None, dict[str, list[object]]] = defaultdict(lambda: {"calls": [], "tools": []})
    for call in record.all(ev.CallEnded, outcome="completed"):
        logged[call.turn]["calls"].append(call.reply_id)
    for action in record.all(ev.ToolUsed):
        if "tool" in action.input:
            logged[action.turn]["tools"].append(action.input["tool"])
    ends = {end.turn: end for end in record.all(ev.TurnEnded)}
    receipted = [end for end in ends.values() if end.receipt is not None]
    for end in receipted:
        for part, entries in logged[end.turn].items():
            claimed = as_object(end.receipt)[part]
            if sorted(claimed) != sorted(map(receipt_digest, entries)):
                sizes = f"it lists {len(claimed)}, the log holds {len(entries)}"
                hint = "A receipt lists the id of each completed reply and the name of each tool tried."
                return fail(f"{end.resident}'s receipt for {end.turn} has other {part} ({sizes})", end, hint=hint)
    for start in record.all(ev.TurnStarted):
        ended = ends.get(start.turn)
        if ended is None or (ended.cut_off and ended.owes_receipt):
            exited = record.first(ev.ResidentExited, actor=start.actor)
            why = f": it {exited.reason}" if exited else ""
            return unknown(f"{start.actor}'s turn {start.turn} never finished{why}", start, ended, exited)
        if ended.owes_receipt and ended.receipt is None:
            hint = "Send a receipt when the turn ends."
            return unknown(f"{start.actor} gave no receipt for {start.turn}", ended, hint=hint)
    if not receipted:
        return unknown("no turn gave a receipt")
    return ok(f"{count(len(receipted), 'receipt')} listed just what the log holds", *receipted)
