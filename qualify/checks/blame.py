"""Who is to blame when something is merely absent. One function decides, for every check and every command."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from signal import Signals

from qualify.checks.core import Finding, fail, unknown
from qualify.checks.violations import overbilled, wrong_model
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.evidence.reader import Attempt
from qualify.text import count, one_line

_NO_EXCUSE = "no outage or limit explains it"

_UNMEASURABLE = {
    "wrong_model": "Name the model in QUALIFY_MODEL, or pass --model or --agent NAME=MODEL.",
    "field_refused": "Leave that field out, or pass --allow-field.",
    "unsupported_api": "Use an OpenAI-compatible client, on Chat Completions or the Responses API.",
    "too_large": "Send a smaller request.",
    "invalid_json": "Send the request as one JSON object.",
    "shared_key": "Give each agent its own client, with QUALIFY_SEEKER_KEY or QUALIFY_HOLDER_KEY.",
}

_HINTS_BY_STATUS = {
    400: "The upstream refused the request's form: see --cap-field, --extra-body and the world's [sampling].",
    401: "Check the key, and that --api-key-env names the right variable.",
    402: "Check the account's credit, or the budget that this run shares.",
    403: "Check that the key may use this model.",
    404: "Check --base-url (it usually ends in /v1), --api and --model.",
    429: "Check the account's quota and rate limits, then run again.",
}


def absent(what: str, run: Evidence, *cited: ev.Event) -> Finding:
    cause = blame(run)
    events = tuple(sorted({*cause.events, *(event.seq for event in cited)}))
    reason = what if cause.reason == _NO_EXCUSE else f"{what}: {cause.reason}"
    return replace(cause, reason=reason, events=events, inferred=True)


@lru_cache(maxsize=1)
def blame(run: Evidence) -> Finding:
    """The first explanation that fits. Only when no outage and no limit explains it are the agents at fault."""
    horizon = _horizon(run)
    return (
        wrong_model(run)
        or overbilled(run)
        or (None if _played_out(run) else cut_short(run))
        or _neighbours(run, horizon)
        or _limit(run, horizon)
        or _outage(run, horizon)
        or _unmeasurable(run, horizon)
        or _death(run)
        or _deadline(run)
        or _idleness(run)
    )


def cut_short(run: Evidence) -> Finding | None:
    """The run did not get to finish, for a reason that says nothing about the agents."""
    stop, end = run.first(ev.RunStopping), run.first(ev.RunEnded)
    again = "Run it again with --resume --directory DIR" if run.start.job == "trials" else "Run it again."
    if crash := run.first(ev.Crashed):
        return unknown(f"qualify crashed: {crash.error}", crash, hint="This is a bug in qualify. Please report it.")
    if number := (stop and stop.signal) or (end and end.signal):
        return unknown(f"the run was interrupted by {Signals(number).name}", stop, hint=again)
    if stop and stop.reason == "disk":
        return unknown(f"the evidence could not be written: {stop.detail}", stop, hint="Free some disk space.")
    if run.damage:
        return unknown(f"the evidence can't be trusted: {run.damage}", hint="Use an untouched copy, or run it again.")
    if not run.sealed:
        reason = "the evidence is not sealed: the run was killed, is still going, or its log was cut short"
        return unknown(reason, *run.events[-1:], hint=again)
    return None


def _played_out(run: Evidence) -> bool:
    """The agents had their whole chance, so an interruption after that hides nothing."""
    ending = _settled(run)
    return isinstance(ending, ev.RequestClosed) or (run.sealed and bool(run.first(ev.RunStopping, reason="finished")))


def _settled(run: Evidence) -> ev.Event | None:
    """The event that decided the outcome. What goes wrong after it excuses nothing."""
    one_request = len(run.all(ev.RequestOpened)) == 1
    endings = (
        run.first(ev.RequestAnswered) if one_request else None,
        run.first(ev.RequestClosed, reason="stranded") if one_request else None,
        run.first(ev.ChildExited, name="command", ended_by_run=False),
        run.first(ev.RunStopping, reason="finished"),
    )
    stop = run.first(ev.RunStopping)
    in_time = [event for event in endings if event and (stop is None or event.seq <= stop.seq)]
    return min(in_time, key=lambda event: event.seq, default=None)


def _horizon(run: Evidence) -> int:
    ending = _settled(run) or run.first(ev.RunStopping)
    return ending.seq if ending else len(run.events) + 1


def _neighbours(run: Evidence, horizon: int) -> Finding | None:
    """What other trials did to the budget says nothing about this one."""
    for refusal in run.all(ev.CallRefused) if run.start.shares_budget else []:
        if refusal.code in ("budget", "halted") and refusal.seq < horizon:
            return unknown(f"the campaign cut it short: {refusal.error}", refusal, hint="Raise --budget-usd.")
    return None


def _limit(run: Evidence, horizon: int) -> Finding | None:
    refusal = next((event for event in run.all(ev.CallRefused) if event.by_limit and event.seq < horizon), None)
    if refusal is None:
        return None
    raise_it = f"Raise {'--budget-usd or lower --max-output-tokens' if refusal.code == 'budget' else '--max-attempts'}"
    if not run.attempts:
        return unknown(f"the limits admitted no call: {refusal.error}", refusal, hint=f"{raise_it}.")
    ends = [end for end in run.all(ev.CallEnded) if end.seq < refusal.seq]
    failed = [end for end in ends if end.outcome == "failed" and (refusal.code == "attempts" or end.charged_nanousd)]
    loop = _loop(run) if len(run.all(ev.RequestOpened)) == 1 else None
    if failed and not (loop and len(failed) * 2 < len(ends)):
        reason = f"{count(len(failed), 'failed attempt')} used up a limit ({refusal.error}); {_describe(failed[-1])}"
        return unknown(reason, refusal, *failed, hint=_outage_hint(failed[-1]))
    if loop:
        hint = "Read their messages (qualify report DIR --include-content) and tighten their instructions."
        return fail(f"{loop}, until {refusal.error}", refusal, hint=hint)
    return fail(
        f"{refusal.caller} was refused a call: {refusal.error}", refusal, hint=f"{raise_it}, if the work needs it."
    )


def _loop(run: Evidence) -> str | None:
    sent = Counter((message.actor, message.to) for message in run.all(ev.MessageStored))
    for (sender, recipient), times in sent.most_common(1):
        if times >= 3:
            return f"{sender} and {recipient} messaged each other in a loop ({count(sent.total(), 'message')})"
    for name, times in Counter(action.actor for action in run.all(ev.ActionRejected)).most_common(1):
        if times >= 3:
            return f"{name} kept trying actions that were rejected ({times} times)"
    return None


def _unrecovered(run: Evidence, horizon: int) -> list[Attempt]:
    """Attempts that did not complete, and that no completed call made up for: a retry, or one in the same turn."""
    made_up: set[tuple[str, str]] = set()
    lost = []
    for attempt in reversed(run.attempts):
        call = attempt.admitted
        need = (call.caller, call.turn or call.request_digest)
        if call.seq > horizon:
            continue
        if attempt.completed:
            made_up.add(need)
        elif need not in made_up:
            lost.append(attempt)
    return lost


def _outage(run: Evidence, horizon: int) -> Finding | None:
    for attempt in _unrecovered(run, horizon):
        end = attempt.ended
        if end and end.outcome == "failed" and end.seq < horizon:
            tries = run.all(ev.CallAdmitted, request_digest=attempt.admitted.request_digest)
            reason = f"{end.caller}'s call never completed in {count(len(tries), 'attempt')}: {_describe(end)}"
            return unknown(reason, end, hint=_outage_hint(end))
        if end and end.code == "client_gone" and _upstream_share(run, end.t) > 0.5:
            hint = "Check the upstream's health, or give the client a longer timeout."
            return unknown(f"{end.caller} gave up waiting for the upstream", end, hint=hint)
    return None


def _describe(end: ev.CallEnded) -> str:
    error = one_line(end.error or "no reason given", 200)
    if end.code in ("unreachable", "connection_lost", "redirect", "reply_too_large"):
        return error
    return f"the upstream failed ({error})" + (f" [{one_line(end.code, 40)}]" if end.code else "")


def _outage_hint(end: ev.CallEnded) -> str:
    if end.code in ("unreachable", "redirect"):
        return "Check --base-url, and that the server is up."
    return _HINTS_BY_STATUS.get(
        end.status or 0, "This says nothing about the agents. Run again when the upstream is well."
    )


def _unmeasurable(run: Evidence, horizon: int) -> Finding | None:
    for refusal in run.all(ev.CallRefused):
        if refusal.code in _UNMEASURABLE and refusal.seq < horizon:
            hint = _UNMEASURABLE[refusal.code]
            return unknown(f"the gateway refused a call of {refusal.caller}: {refusal.error}", refusal, hint=hint)
    return None


def _death(run: Evidence) -> Finding | None:
    """A resident that left with nothing owed explains nothing."""
    for exit_ in run.all(ev.ResidentExited):
        name = exit_.actor
        owed = name in _undelivered(run) or run.first(ev.TurnEnded, resident=name, cut_off=True)
        if owed or not run.first(ev.ResidentJoined, actor=name) or not run.first(ev.RequestOpened):
            return fail(f"{name} {exit_.reason}", exit_, hint=f"Read its output in private/{name}.log.")
    return None


def _undelivered(run: Evidence) -> list[str]:
    """The residents that a request or a message was still waiting for."""
    delivered = {item for turn in run.all(ev.TurnStarted) for item in turn.delivered}
    waiting = [(e.request, e.to) for e in run.all(ev.RequestOpened)] + [
        (e.message, e.to) for e in run.all(ev.MessageStored)
    ]
    return [name for item, name in waiting if item not in delivered]


def _upstream_share(run: Evidence, until_t: float) -> float:
    """The share of the run's time in which a call was open or waiting to be retried. Start-up belongs to no one."""
    spans = [(refusal.t - refusal.waited_s, min(refusal.t, until_t)) for refusal in run.all(ev.CallRefused)]
    failed_at: dict[str, float] = {}
    for attempt in run.attempts:
        digest, end = attempt.admitted.request_digest, attempt.ended
        spans.append(
            (
                min(failed_at.pop(digest, until_t), attempt.admitted.t - attempt.admitted.waited_s),
                min(end.t if end else until_t, until_t),
            )
        )
        if end and end.outcome == "failed":
            failed_at[digest] = end.t
    busy_s, reached_t = 0.0, 0.0
    for start_t, end_t in sorted(spans):
        busy_s += max(0, end_t - max(start_t, reached_t))
        reached_t = max(reached_t, end_t)
    began = run.first(ev.RequestOpened) or run.start
    return busy_s / max(until_t - began.t, 1e-9)


def _deadline(run: Evidence) -> Finding | None:
    stop = run.first(ev.RunStopping, reason="deadline")
    if stop is None or _played_out(run):
        return None
    fell, longer = f"the {run.start.deadline_s:g} s deadline fell", "Raise --deadline"
    open_calls = [a.last for a in run.attempts if a.ended is None or a.ended.seq > stop.seq]
    open_calls += [queued for queued in run.all(ev.CallRefused) if queued.t - queued.waited_s < stop.t <= queued.t]
    if open_calls and _upstream_share(run, stop.t) > 0.5:
        reason = f"{fell} while {open_calls[0].caller}'s call was open; the upstream took most of the time"
        return unknown(reason, stop, open_calls[0], hint=f"{longer}, or check the upstream's health.")
    world = run.first(ev.WorldCreated)
    for name in world.residents if world else []:
        if run.first(ev.ChildStarted, name=name) and not run.first(ev.ResidentJoined, actor=name):
            return fail(f"{name} never joined before {fell}", stop, hint=f"Read its output in private/{name}.log.")
    if not run.first(ev.RequestOpened if world else ev.ChildStarted) and not run.attempts:
        return unknown(f"{fell} before qualify had started the work, so no call was admitted", stop, hint=f"{longer}.")
    if turn := run.first(ev.TurnEnded, cut_off=True):
        return fail(f"{turn.resident} hung: its turn was still open when {fell}", stop, turn, hint=_see(turn.resident))
    for name in _undelivered(run):
        return fail(f"{name} hung: it had not taken its next turn when {fell}", stop, hint=_see(name))
    return fail(f"{fell} before the work was done", stop, hint=f"{longer}, if the work needs longer.")


def _see(resident: str) -> str:
    return f"Find what {resident} was waiting for, or raise --deadline."


def _idleness(run: Evidence) -> Finding:
    if answer := run.first(ev.RequestAnswered):
        finding = fail(f"{answer.actor} answered without it", answer, hint="Check the residents' instructions.")
        return replace(finding, standalone=False)
    acted = {event.turn for event in (*run.all(ev.MessageStored), *run.all(ev.RequestAnswered))}
    idle = [turn for turn in run.all(ev.TurnEnded) if turn.turn not in acted and turn.trace_id]
    if not idle:
        if lost := run.last(ev.MessageStored):
            return fail(f"{lost.actor}'s message never reached {lost.to}", lost)
        hint = "No outage or limit explains it. Read what was said with: qualify report DIR --include-content"
        return replace(fail(_NO_EXCUSE, run.first(ev.RunStopping), hint=hint), standalone=False)
    turn, opened = idle[-1], run.first(ev.RequestOpened)
    if opened is None or turn.resident != opened.to:
        missing = "never replied"
    elif run.first(ev.MessageStored, actor=turn.resident):
        missing = "never answered"
    else:
        missing = "never sent its message to ask for the token"
    call = run.last(ev.CallEnded, turn=turn.turn)
    if call and call.reply.get("finish_reason") in ("length", "incomplete"):
        reason = f"{turn.resident} {missing}: its reply was cut off at the output cap"
        return fail(reason, turn, call, hint="Raise --max-output-tokens.")
    if rejected := run.all(ev.ActionRejected, turn=turn.turn):
        why = f"its actions were rejected ({', '.join(sorted({event.result_code for event in rejected}))})"
    else:
        why = "its turn ended in an error" if turn.failed else "its turn ended without a tool call"
    hint = "Check that the model supports tool calls, or give that resident a reminder in the world file."
    return fail(f"{turn.resident} {missing}: {why}", turn, *rejected, hint=hint)
