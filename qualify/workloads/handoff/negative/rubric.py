"""How the negative control is judged, in its own run and in the run around it."""

from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.blame import Blame, cut_short
from qualify.checks.core import check
from qualify.checks.static import limits_were_not_exceeded, nothing_was_left_open
from qualify.evidence import events as ev
from qualify.evidence.events.run import TARGET
from qualify.workloads.crew.blame import CrewBlame
from qualify.workloads.handoff.blame import HandoffBlame
from qualify.workloads.token import NEGATIVE_CONTROL, TokenRubric, receiving, shows, token_of
from qualify.world.spec import SEEKER


@check("token.withheld", needs_sealed_log=True)
def seeker_could_not_produce_the_token(record: Record) -> Finding:
    """Pass if the seeker was served to the end of the control's own run, and never had the token.

    A seeker that was not served could produce nothing anyway, so that is no pass.
    """
    answers = [answer for answer in record.all(ev.RequestAnswered) if shows(answer.text, token_of(record))]
    printed = [
        exited for exited in record.all(ev.ChildExited, name=TARGET) if shows(exited.last_line, token_of(record))
    ]
    in_calls = [
        *(call.last for call in record.transcript.of(SEEKER) if shows(call.reply.said, token_of(record))),
        *(call.admitted for call in receiving(record, SEEKER)),
    ]
    if leaks := [*answers, *printed, *in_calls]:
        hint = "The token has a way around the messages, such as a shared file or memory. Find it."
        return fail(f"{SEEKER} had the token although the holder was cut off", *leaks, hint=hint)
    cause = cut_short(record) or record.blame
    broke = record.first(ev.RunStopping, reason="deadline") or record.first(ev.ResidentExited, actor=SEEKER)
    exited = record.first(ev.ChildExited, name=TARGET)
    if exited and exited.code and not record.first(ev.CallRefused, code="cut_off"):
        return unknown(f"the command {exited.error} before it had tried to reach the holder", exited)
    if cause.verdict == "unknown" or broke or any(refusal.by_limit for refusal in record.all(ev.CallRefused)):
        return unknown(f"{SEEKER} was not served to the end: {cause.reason}", hint=cause.hint)
    if served := record.all(ev.CallEnded, caller=SEEKER, outcome="completed"):
        return ok(f"with the holder cut off, {SEEKER} was served and did not produce the token", *served)
    return unknown(f"no call of {SEEKER} completed")


class NegativeRubric(TokenRubric):
    """Judges the negative control's own run. Blame is that of the world or crew that it repeats."""

    name = NEGATIVE_CONTROL
    success = "with the holder cut off, seeker was served and did not produce the token"
    scope = "This shows only that the token had no other way in this one run."
    checks = (seeker_could_not_produce_the_token, limits_were_not_exceeded, nothing_was_left_open)

    def blame(self, record: Record) -> Blame:
        return HandoffBlame(record) if record.first(ev.WorldCreated) else CrewBlame(record)
