"""Checks on a command that ran under the gateway."""

from dataclasses import replace

from qualify.base.text import count
from qualify.checks.blame import Blame
from qualify.checks.core import check
from qualify.checks.finding import Finding, ok, unknown
from qualify.checks.rubric import Record
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.evidence.events.run import TARGET
from qualify.wire import URL_VARIABLES

_MOST_LINES_SHOWN = 10


@check("command.succeeded", routine=True)
def command_exited_with_zero(record: Record) -> Finding:
    """Check that the command ran to its end and exited with code 0, or in a conversation answered every turn.

    A suite that goes red in an outage has shown nothing about the product, so another code goes through blame.
    """
    exited = record.first(ev.ChildExited, name=TARGET)
    if exited is None or exited.ended_by_run:
        found = record.absent(f"{exited.subject if exited else 'the command'} did not finish")
    elif exited.code != 0:
        found = record.absent(exited.told, exited)
    else:
        return ok(exited.told if exited.error else "the command exited with code 0", exited)
    if exited and exited.last_error and found.verdict == "fail" and not record.attempts:
        hint = "It called no model, so read its own error. Check that the command names the right Python and files."
        found = replace(found, hint=hint)
    if came := exited and (exited.last_line if isinstance(exited, ev.ConversationEnded) else exited.last_error):
        lines = "".join(f"\n| {line}" for line in came.split("\n")[-_MOST_LINES_SHOWN:])
        return replace(found, difference=f"what came from the crew{lines}")
    return found


@check("calls.admitted", needs_sealed_log=True, routine=True)
def no_call_was_refused(record: Record) -> Finding:
    """Check that the gateway refused no call.

    A command may swallow a refusal and still exit green, having done less than it would in production.
    """
    refused = swallowed_refusals(record)
    if by_limit := [refusal for refusal in refused if refusal.by_limit]:
        return record.absent(f"a limit refused {count(len(by_limit), 'call')}", *refused)
    if refused:
        why = "; ".join(list(dict.fromkeys(refusal.error for refusal in refused))[:3])
        calls = count(len(refused), "call")
        reason = f"the gateway refused {calls}, so it did not run as it would in production: {why}"
        return unknown(reason, *refused, hint=Blame.unmeasurable.get(refused[0].code, ""))
    return ok("no limit refused a call", record.start)


def swallowed_refusals(record: Evidence) -> list[ev.CallRefused]:
    """Return the refused calls, except those that were refused only because the run was ending."""
    return [
        refusal
        for refusal in record.all(ev.CallRefused)
        if refusal.code not in ("shutdown", "deadline", "halted", "disk")
    ]


@check("calls.completed", routine=True)
def a_call_completed(record: Record) -> Finding:
    """Check that a model call completed, since a green command that reached no model has tested no model.

    The calls of a setup or a check command do not count.
    """
    completed = [end for end in record.all(ev.CallEnded, outcome="completed") if record.rubric.is_own_call(end.caller)]
    if completed:
        return ok(f"{count(len(completed), 'call')} completed", *completed)
    if record.blame.verdict == "unknown":
        return record.absent("no model call completed")
    hint = f"Check that the command reads {URL_VARIABLES}, and that its live tests were not skipped."
    return unknown("no model call completed", hint=hint if record.first(ev.ChildStarted, name=TARGET) else "")


COMMAND_CHECKS = (command_exited_with_zero, no_call_was_refused, a_call_completed)
