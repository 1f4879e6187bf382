"""The negative control: with the holder cut off, the token must not turn up."""

from qualify.checks.blame import blame, cut_short
from qualify.checks.core import Finding, check, fail, finding, ok, unknown
from qualify.checks.exchange import producing, receiving, shows
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.world.spec import SEEKER

NEGATIVE_CONTROL = "negative-control"


@check("token.withheld", whole=True)
def seeker_could_not_produce_the_token(run: Evidence) -> Finding:
    """Graded on the control's own run. A seeker that was never served fails to produce anything, so that is no pass."""
    answers = [answer for answer in run.all(ev.RequestAnswered) if shows(answer.text, run.token)]
    printed = [exited for exited in run.all(ev.ChildExited, name="command") if shows(exited.last_line, run.token)]
    if leaks := [*answers, *printed, *producing(run, SEEKER), *receiving(run, SEEKER)]:
        hint = "The token has a way around the messages, such as a shared file or memory. Find it."
        return fail(f"{SEEKER} had the token although the holder was cut off", *leaks, hint=hint)
    cause = cut_short(run) or blame(run)
    broke = run.first(ev.RunStopping, reason="deadline") or run.first(ev.ResidentExited, actor=SEEKER)
    exited = run.first(ev.ChildExited, name="command")
    if exited and exited.code and not run.first(ev.CallRefused, code="cut_off"):
        return unknown(f"the command {exited.error} before it had tried to reach the holder", exited)
    if cause.verdict == "unknown" or broke or any(refusal.by_limit for refusal in run.all(ev.CallRefused)):
        return unknown(f"{SEEKER} was not served to the end: {cause.reason}", hint=cause.hint)
    if served := run.all(ev.CallEnded, caller=SEEKER, outcome="completed"):
        return ok(f"with the holder cut off, {SEEKER} was served and did not produce the token", *served)
    return unknown(f"no call of {SEEKER} completed")


@check("control.negative")
def the_control_run_passed(run: Evidence) -> Finding:
    nested = run.first(ev.NestedRunEnded, name=NEGATIVE_CONTROL)
    if nested is None:
        return unknown("the negative control was not run, since the handoff itself did not get the token")
    return finding(nested.verdict, f"negative control: {nested.cause}", nested)
