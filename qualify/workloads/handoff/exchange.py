"""Checks that the token really travelled from the holder's model to the answer."""

from qualify.base import jsonio
from qualify.checks import Finding, Record, fail, ok
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.workloads.token import producing, shows, token_of
from qualify.world.commands import COMMANDS
from qualify.world.spec import HOLDER, SEEKER


def linked_turns(record: Record) -> dict[str, ev.TurnEnded]:
    """Return the ended turns that carry the request's trace, by their ids."""
    opened = record.first(ev.RequestOpened)
    return {
        end.turn: end for end in record.all(ev.TurnEnded) if opened and opened.trace_id in (end.trace_id, *end.links)
    }


def _involved_residents(record: Record) -> list[str]:
    """Return the seeker, the holder and whoever carried the token between them. A bystander need not have worked."""
    return list(dict.fromkeys([SEEKER, HOLDER, *(message.actor for message in _asking_and_replying(record)[1])]))


def _message_chain(messages: list[ev.MessageStored], sender: str, recipient: str) -> list[ev.MessageStored]:
    """Return the earliest messages that lead, in order, from one resident to another."""
    reached: dict[str, list[ev.MessageStored]] = {sender: []}
    for message in messages:
        if message.actor in reached and message.to not in reached:
            reached[message.to] = [*reached[message.actor], message]
    return reached.get(recipient, [])


def _asking_and_replying(record: Record) -> tuple[list[ev.MessageStored], list[ev.MessageStored]]:
    """Return the messages that took the question to the holder, and those that brought the token back."""
    answer = record.first(ev.RequestAnswered)
    messages = [message for message in record.all(ev.MessageStored) if answer is None or message.seq < answer.seq]
    asking = _message_chain(messages, SEEKER, HOLDER)
    replies = [message for message in messages if asking and message.seq > asking[-1].seq]
    return asking, _message_chain(
        [message for message in replies if shows(message.text, token_of(record))], HOLDER, SEEKER
    )


@check("answer.exact")
def answer_is_the_token(record: Record) -> Finding:
    """Pass if the answer is the token and nothing else. A fresh token can't be guessed, so it needs the holder."""
    answer = record.first(ev.ProbeAnswered, purpose="handoff", status=200)  # What the client received.
    given = record.first(ev.RequestAnswered)  # What the seeker gave the world.
    either = answer or given
    text = either.text if either else None
    if text is not None and (not token_of(record) or text.strip() != token_of(record)):
        how = "has more than the token in it" if shows(text, token_of(record)) else "is not the token"
        hint = "Read what was said with: qualify report DIR --timeline --include-content"
        return fail(f"{SEEKER}'s answer {how}", answer, given, hint=hint)
    if answer is None:
        return record.absent("the request was never answered")
    return ok("the answer is the token", answer, given)


@check("messages.persisted")
def request_then_reply_are_stored(record: Record) -> Finding:
    asking, replying = _asking_and_replying(record)
    if not asking:
        return record.absent(f"no message from {SEEKER} to {HOLDER} is stored")
    if not replying:
        return record.absent(f"no reply with the token from {HOLDER} to {SEEKER} is stored")
    return ok("the private request is stored, then the private reply with the token", *asking, *replying)


@check("token.provenance")
def token_came_from_the_holders_model(record: Record) -> Finding:
    """Pass if no one could have had the token before the holder's model said it.

    Otherwise a right answer proves nothing.
    """
    produced = next((call.last for call in producing(record, HOLDER)), None)
    for call in record.all(ev.CallAdmitted):
        if (
            call.caller != HOLDER
            and (produced is None or call.seq < produced.seq)
            and shows(record.transcript.call(call).shown, token_of(record))
        ):
            hint = "Find what else hands the token on: it must come out of the holder's model first."
            return fail(f"{call.caller}'s model was shown the token before {HOLDER}'s produced it", call, hint=hint)
    for message in record.all(ev.MessageStored):
        if (produced is None or message.seq < produced.seq) and shows(message.text, token_of(record)):
            return fail(f"{message.actor} sent the token before {HOLDER}'s model produced it", message)
    for seen in record.all(ev.Observed):
        for command, reply in seen.replies.items():
            if token_of(record) in jsonio.dumps(reply).decode().lower():
                return fail(f"the observer's {command} command shows the token", seen)
    after = record.first(ev.Observed, phase="after")
    if produced is None:
        return record.absent(f"{HOLDER}'s model never produced the token")
    if after is None or not after.statuses or set(after.statuses.values()) != {200}:
        return record.absent(f"the observer's commands ({', '.join(COMMANDS)}) were not run again after an answer")
    return ok(f"{HOLDER}'s model produced the token first, and no observer command shows it", produced, after)


@check("residents.linked")
def each_resident_worked_on_this_request(record: Record) -> Finding:
    """Pass if each involved resident had a turn on the request. A roster would show only who was configured."""
    turns = {end.resident: end for end in linked_turns(record).values()}
    if missing := [name for name in _involved_residents(record) if name not in turns]:
        return record.absent(f"no turn of {' or '.join(missing)} is linked to the request")
    return ok("each resident ended a turn that is linked to the request", *turns.values())


@check("upstream.completed")
def each_resident_completed_a_call(record: Record) -> Finding:
    """Pass if each involved resident completed a call on the request.

    Only that shows that a model did the work: a request shows intent, and a bill shows cost.
    """
    turns = linked_turns(record)
    calls = {call.caller: call for call in record.all(ev.CallEnded, outcome="completed") if call.turn in turns}
    if missing := [name for name in _involved_residents(record) if name not in calls]:
        return record.absent(f"no call of {' or '.join(missing)} completed in a linked turn")
    return ok("each resident completed a model call in a linked turn", *calls.values())
