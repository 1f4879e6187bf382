"""Checks on a user's own crew, of which only the model calls and the last line of output can be seen.

The program has only a stand-in. The real token enters at the gateway, in the holder's requests, so wherever else it
turns up, it came out of the holder's model.
"""

from itertools import takewhile
from typing import Literal

from qualify.checks.blame import absent
from qualify.checks.core import Finding, check, fail, ok, unknown
from qualify.checks.exchange import producing, receiving, shows
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.wire import APIS, Entry
from qualify.world.spec import HOLDER, SEEKER

Shape = Literal["returned", "transferred"]


def _stand_in(run: Evidence) -> str:
    planned = run.first(ev.CrewPlanned)
    return planned.stand_in if planned else ""


def _opening(call: ev.CallAdmitted) -> tuple[Entry, ...]:
    """What a conversation was started with, which tells one agent from another."""
    return tuple(takewhile(lambda entry: entry.role in ("system", "user"), APIS[call.api].entries(call.request)))


def _shared_key(run: Evidence) -> Finding | None:
    """One key for all: its requests open in different ways, and only some of them hold the stand-in."""
    calls = [call for call in run.all(ev.CallAdmitted) if call.caller in (SEEKER, HOLDER)]
    if len({call.caller for call in calls}) != 1:
        return None
    with_it, without = (
        {_opening(call) for call in calls if shows(call.request, _stand_in(run)) == held} for held in (True, False)
    )
    if not (without and with_it - without):
        return None
    hint = "Give each agent its own client, with QUALIFY_SEEKER_KEY or QUALIFY_HOLDER_KEY."
    return unknown(
        f"several agents share {calls[0].caller}'s key, so their calls can't be told apart", *calls, hint=hint
    )


def _admitted(run: Evidence, end: ev.CallEnded) -> ev.CallAdmitted:
    return run.all(ev.CallAdmitted, call=end.call)[0]


def _before(run: Evidence, earlier: ev.CallEnded, later: ev.CallAdmitted) -> bool:
    """A client may act on a stream before its last event has come."""
    admitted = _admitted(run, earlier)
    return (admitted if admitted.request.get("stream") else earlier).seq < later.seq


def _printed(run: Evidence) -> tuple[ev.ChildExited | None, str]:
    exited = run.first(ev.ChildExited, name="command")
    return exited, exited.last_line if exited else ""


@check("upstream.completed", job="crew")
def both_agents_completed_a_call(run: Evidence) -> Finding:
    calls = {call.caller: call for call in run.all(ev.CallEnded, outcome="completed")}
    for name in (SEEKER, HOLDER):
        if name not in calls:
            tried = run.first(ev.CallEvent, caller=name)
            what = f"no call of {name} completed" if tried else f"the program never ran {name}'s model"
            return _shared_key(run) or absent(what, run)
    return ok("each agent completed a model call with its own key", calls[SEEKER], calls[HOLDER])


@check("token.provenance", job="crew")
def seeker_was_not_told_beforehand(run: Evidence) -> Finding:
    if shared := _shared_key(run):
        return shared
    produced = next(iter(producing(run, HOLDER)), None)
    for call in run.all(ev.CallAdmitted, caller=SEEKER):
        if shows(call.request, run.token) and not (produced and _before(run, produced, call)):
            return fail(f"{SEEKER} was shown the token before {HOLDER}'s model produced it", call)
        if shows(call.request, _stand_in(run)) and not (produced and produced.seq < call.seq):
            hint = f"Give QUALIFY_TOKEN to {HOLDER} alone."
            return fail(f"the program showed {SEEKER} the stand-in before {HOLDER} spoke", call, hint=hint)
    if produced is None:
        calls = run.all(ev.CallAdmitted, caller=HOLDER)
        given = not calls or any(shows(call.request, _stand_in(run)) for call in calls)
        return absent(
            f"{HOLDER}'s model " + ("never produced the token" if given else "was not given QUALIFY_TOKEN"), run
        )
    return ok(f"{HOLDER}'s model produced the token, and {SEEKER} had not been shown it", produced)


def trace(run: Evidence) -> tuple[Shape | None, Finding]:
    """Follow the token link by link, and name the first that is broken."""
    produced = producing(run, HOLDER)
    if not produced:
        return None, _shared_key(run) or absent(f"{HOLDER}'s model never produced the token", run)
    acts = run.all(ev.CallEnded, caller=SEEKER, outcome="completed")
    acts = [*acts[:1], *[act for act in acts if act.reply["tool_calls"]][:1]]  # The earliest of each kind will do.
    asked = [(act, said) for said in produced for act in acts if _before(run, act, _admitted(run, said))]
    if not asked:
        return None, _shared_key(run) or absent(f"{SEEKER}'s model did not act before {HOLDER}'s was called", run)
    first_act, said = asked[0]
    received = [call for call in receiving(run, SEEKER) if _before(run, said, call)]
    informed = {call.call for call in received}
    repeated = [end for end in producing(run, SEEKER) if end.call in informed]
    if repeated:
        reason = f"returned: {SEEKER} acted, {HOLDER} produced the token, and {SEEKER} received and repeated it"
        return "returned", ok(reason, first_act, said, received[0], repeated[0])
    if received:
        return None, absent(f"{SEEKER}'s model received the token but never repeated it", run, received[0])
    went_on = any(call.seq > produced[-1].seq for call in run.all(ev.CallAdmitted, caller=SEEKER))
    if went_on or not shows(_printed(run)[1], run.token):
        return None, absent(f"{HOLDER}'s model produced the token, but its output never reached {SEEKER}'s", run, said)
    if transfer := next((act for act, _ in asked if act.reply["tool_calls"]), None):
        return "transferred", ok(f"transferred: {SEEKER} called a tool, and {HOLDER} gave the answer", transfer, said)
    return None, absent(f"{SEEKER}'s model neither called a tool nor received {HOLDER}'s answer", run, first_act)


@check("crew.linked")
def token_took_a_known_path(run: Evidence) -> Finding:
    return trace(run)[1]


@check("answer.exact", job="crew")
def last_line_has_the_token(run: Evidence) -> Finding:
    """A program that met an outage may print anything, so only the stand-in counts as a wrong answer seen."""
    exited, line = _printed(run)
    if shows(line, run.token):
        return ok("the last line of output has the real token", exited)
    if shows(line, _stand_in(run)):
        hint = "Print what the crew answered. QUALIFY_TOKEN is not the real token."
        return _shared_key(run) or fail("the program printed the stand-in, not what a model said", exited, hint=hint)
    return _shared_key(run) or absent("the last line of output does not have the token", run)
