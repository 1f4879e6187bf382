"""Checks on a user's own crew, of which only the model calls and the last line of output can be seen.

The program has only a stand-in. The real token enters at the gateway, in the holder's requests, so wherever else it
turns up, it came out of the holder's model.
"""

from itertools import takewhile
from typing import Literal

from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.evidence.events.run import TARGET
from qualify.transcript.calls import ModelCall
from qualify.wire import Entry
from qualify.workloads.crew.blame import OWN_KEYS_HINT
from qualify.workloads.crew.links import first_link, letters_and_digits
from qualify.workloads.token import producing, receiving, shows, token_of
from qualify.world.spec import HOLDER, SEEKER

REQUEST = "Get the token from the holder agent, and answer with only the token."
# How the token got to the answer: back to the seeker that asked, by the holder taking over, or in a fixed sequence.
Shape = Literal["returned", "transferred", "forwarded"]


def _stand_in(record: Record) -> str:
    planned = record.first(ev.CrewPlanned)
    return planned.stand_in if planned else ""


def _opening(call: ModelCall) -> tuple[Entry, ...]:
    """Return the messages that a conversation began with. They tell one agent from another."""
    return tuple(takewhile(lambda entry: entry.role in ("system", "user"), call.messages))


def _shared_key_finding(record: Record) -> Finding | None:
    """Return `unknown` if all agents seem to use one key.

    The sign is that its requests open in different ways, and only some of them hold the stand-in.
    """
    calls = record.transcript.of(SEEKER, HOLDER)
    if len({call.caller for call in calls}) != 1:
        return None
    with_stand_in = {_opening(call) for call in calls if shows(call.shown, _stand_in(record))}
    without = {_opening(call) for call in calls if not shows(call.shown, _stand_in(record))}
    if not (without and with_stand_in - without):
        return None
    reason = f"several agents share {calls[0].caller}'s key, so their calls can't be told apart"
    return unknown(reason, *(call.admitted for call in calls), hint=OWN_KEYS_HINT)


def _exit_and_last_line(record: Record) -> tuple[ev.ChildExited | None, str]:
    exited = record.first(ev.ChildExited, name=TARGET)
    return exited, exited.last_line if exited else ""


@check("upstream.completed", variant="crew")
def both_agents_completed_a_call(record: Record) -> Finding:
    calls = {call.caller: call for call in record.all(ev.CallEnded, outcome="completed")}
    for name in (SEEKER, HOLDER):
        if name not in calls:
            tried = record.first(ev.CallEvent, caller=name)
            what = f"no call of {name} completed" if tried else f"the program never ran {name}'s model"
            return _shared_key_finding(record) or record.absent(what)
    return ok("each agent completed a model call with its own key", calls[SEEKER], calls[HOLDER])


@check("token.provenance", variant="crew")
def seeker_was_not_told_beforehand(record: Record) -> Finding:
    """Pass if the seeker saw neither the token nor its stand-in until the holder's model had produced the token."""
    if shared := _shared_key_finding(record):
        return shared
    produced = next(iter(producing(record, HOLDER)), None)
    for call in record.transcript.of(SEEKER):
        if shows(call.shown, token_of(record)) and not (produced and produced.could_inform(call)):
            return fail(f"{SEEKER} was shown the token before {HOLDER}'s model produced it", call.admitted)
        if shows(call.shown, _stand_in(record)) and not (produced and produced.last.seq < call.admitted.seq):
            hint = f"Give QUALIFY_TOKEN to {HOLDER} alone."
            return fail(f"the program showed {SEEKER} the stand-in before {HOLDER} spoke", call.admitted, hint=hint)
    if produced is None:
        calls = record.transcript.of(HOLDER)
        was_given = not calls or any(shows(call.shown, _stand_in(record)) for call in calls)
        what = "never produced the token" if was_given else "was not given QUALIFY_TOKEN"
        return record.absent(f"{HOLDER}'s model {what}")
    return ok(f"{HOLDER}'s model produced the token, and {SEEKER} had not been shown it", produced.last)


def follow_token(record: Record) -> tuple[Shape | None, Finding]:
    """Follow the token link by link. Return the shape of its path, or else the first link that is broken."""
    produced = producing(record, HOLDER)
    acts = record.transcript.completed(SEEKER)
    if not produced:
        return None, _shared_key_finding(record) or record.absent(f"{HOLDER}'s model never produced the token")
    if not any(act.could_inform(produced[0]) for act in acts) and (forwarded := _forwarded(record, produced[0])):
        return "forwarded", forwarded
    if not any(act.could_inform(produced[-1]) for act in acts):
        what = f"{SEEKER}'s model did not act before {HOLDER}'s was called, nor repeat the token when given the request"
        return None, _shared_key_finding(record) or record.absent(what)

    asked, said = _asking_and_answer(record, produced)
    received, repeated = _received_and_repeated(record, said)
    if received and not repeated:
        return None, record.absent(f"{SEEKER}'s model received the token but never repeated it", received[0].admitted)
    went_on = any(call.admitted.seq > produced[-1].last.seq for call in record.transcript.of(SEEKER))
    if not received and (went_on or not shows(_exit_and_last_line(record)[1], token_of(record))):
        return None, record.absent(
            f"{HOLDER}'s model produced the token, but its output never reached {SEEKER}'s", said.last
        )

    if repeated and asked:
        reason = f"returned: {SEEKER} acted, {HOLDER} produced the token, and {SEEKER} received and repeated it"
        return "returned", ok(reason, asked.last, said.last, received[0].admitted, repeated[0].last)
    if not repeated and (transfer := first_link(record.transcript, SEEKER, said, by_tool=True)):
        return "transferred", ok(
            f"transferred: {SEEKER} called a tool, and {HOLDER} gave the answer", transfer.last, said.last
        )
    return None, _explain_missing_link(record, [act for act in acts if act.could_inform(said)] or acts, bool(received))


def _asking_and_answer(record: Record, produced: list[ModelCall]) -> tuple[ModelCall | None, ModelCall]:
    """Return the seeker's call that led the holder to say the token, if any did, and that call of the holder's."""
    for said in produced:
        if asked := first_link(record.transcript, SEEKER, said):
            return asked, said
    return None, produced[0]


def _received_and_repeated(record: Record, said: ModelCall) -> tuple[list[ModelCall], list[ModelCall]]:
    """Return the seeker's calls that were shown the token after the holder said it, and those that repeated it."""
    received = [call for call in receiving(record, SEEKER) if said.could_inform(call)]
    return received, [call for call in producing(record, SEEKER) if call in received]


def _forwarded(record: Record, said: ModelCall) -> Finding | None:
    """Return a pass if the token went along a fixed sequence, in which the program says who speaks next."""
    for call in _received_and_repeated(record, said)[1]:
        if letters_and_digits(REQUEST) in letters_and_digits(call.shown):
            reason = (
                f"forwarded: {HOLDER} produced the token, and {SEEKER}, given the request, received and repeated it"
            )
            return ok(reason, said.last, call.admitted, call.last)
    return None


def _explain_missing_link(record: Record, acts: list[ModelCall], received: bool) -> Finding:
    """Say why no call of the seeker's can be shown to have led to the holder's."""
    what = f"nothing that {SEEKER}'s model produced reached {HOLDER}'s or named it"
    if act := next((act for act in acts if act.reply.tool_calls), None):  # What a tool's code does can't be seen.
        hint = f"Pass the tool's arguments on to {HOLDER}, or put {HOLDER} in the tool's name."
        return unknown(f"{SEEKER} called a tool, but {what}", act.last, hint=hint)
    return record.absent(
        what if received else f"{SEEKER}'s model neither called a tool nor received {HOLDER}'s answer", acts[0].last
    )


@check("crew.linked")
def token_took_a_known_path(record: Record) -> Finding:
    return follow_token(record)[1]


@check("answer.exact", variant="crew")
def last_line_has_the_token(record: Record) -> Finding:
    """Pass if the program printed the real token last.

    A program that met an outage may print anything, so only the stand-in is sure to be a wrong answer.
    """
    exited, line = _exit_and_last_line(record)
    if shows(line, token_of(record)):
        return ok("the last line of output has the real token", exited)
    if shows(line, _stand_in(record)):
        hint = "Print what the crew answered. QUALIFY_TOKEN is not the real token."
        return _shared_key_finding(record) or fail(
            "the program printed the stand-in, not what a model said", exited, hint=hint
        )
    return _shared_key_finding(record) or record.absent("the last line of output does not have the token")
