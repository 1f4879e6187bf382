"""Checks on a command that ran under the gateway."""

from qualify.checks.blame import absent, blame
from qualify.checks.core import Finding, check, ok, unknown
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.text import count


@check("command.succeeded")
def command_exited_with_zero(run: Evidence) -> Finding:
    """A suite that goes red in an outage has shown nothing about the product, so its exit code goes through blame."""
    exited = run.first(ev.ChildExited, name="command")
    if exited is None or exited.ended_by_run:
        return absent("the command did not finish", run)
    if exited.code != 0:
        return absent(f"the command {exited.error}", run, exited)
    return ok("the command exited with code 0", exited)


@check("calls.admitted", whole=True)
def no_limit_refused_a_call(run: Evidence) -> Finding:
    """A command may swallow a 402 and still exit green, having done less than it meant to."""
    refused = [refusal for refusal in run.all(ev.CallRefused) if refusal.by_limit]
    if refused:
        return absent(f"a limit refused {count(len(refused), 'call')}", run, *refused)
    return ok("no limit refused a call", run.start)


@check("calls.completed")
def a_call_completed(run: Evidence) -> Finding:
    """A green command that reached no model has tested no model."""
    if completed := run.all(ev.CallEnded, outcome="completed"):
        return ok(f"{count(len(completed), 'call')} completed", *completed)
    if blame(run).verdict == "unknown":
        return absent("no model call completed", run)
    hint = "Check that the command reads OPENAI_BASE_URL, and that its live tests were not skipped."
    return unknown("no model call completed", hint=hint if run.first(ev.ChildStarted, name="command") else "")
