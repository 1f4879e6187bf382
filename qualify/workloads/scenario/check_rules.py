"""Grading a `check` rule, which is a shell command that is run after the crew."""

from collections.abc import Iterator
from dataclasses import replace

from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.evidence import events as ev
from qualify.workloads.scenario.doubts import did_not_happen, nothing_to_judge
from qualify.workloads.scenario.graders import NumberedRule, rule_id

_COULD_NOT_RUN = (None, 126, 127)  # No process, or the shell's codes for "not executable" and "not found".


def grade_check(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield whether the rule's command exited with code 0."""
    exited = record.first(ev.ChildExited, name=rule_id(rule.number))
    log = f"DIR/private/{rule_id(rule.number)}.log"
    if exited is None or exited.ended_by_run:
        yield nothing_to_judge(
            record, "its command did not get to finish", hint="Raise --deadline, which covers checks too."
        )
    elif exited.code in _COULD_NOT_RUN:
        yield unknown(f"its command could not be run ({exited.error})", exited, hint=f"Read why in {log}.")
    elif exited.code == 0:
        yield ok("its command exited with code 0", exited)
    else:
        reason = f"its command {exited.error}"
        hint = f"Read its output in {log}."
        if rule.always:  # Its author says that it looks for harm.
            yield replace(fail(reason, exited, hint=hint), harm=True)
        else:
            yield did_not_happen(record, reason, exited, hint=hint)
