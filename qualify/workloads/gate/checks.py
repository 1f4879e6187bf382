"""Grading a gate's steps."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from qualify.base.jsonio import Json
from qualify.base.text import one_line
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.blame import cut_short
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.evidence.events.run import TARGET
from qualify.targets.checks import swallowed_refusals
from qualify.workloads.gate.events import GatePlanned, StepEnded, StepTimedOut

_REASON_ROOM = 400  # What every scorecard shows in full.
# To a qualify inside a step, the gate's refusal looks like its provider's, and its own flags can't lift it.
_GATE_FLAGS = {
    "wrong_model": "Give --allow-model to the gate itself: its steps share its model.",
    "attempts": "Raise --max-attempts on the gate itself: its steps share that cap.",
    "budget": "Raise --budget-usd on the gate itself: its steps share that budget.",
}
_MARK_IT_LIVE = "Set live = true on the step and pass --live, or have the step rehearse or replay."
# Exit codes that mean something of their own.
_UNKNOWN_EXIT = 2
_QUALIFY_ERROR_EXITS = (3, 64, 70)  # Contaminated, bad usage and an internal error, if a qualify gave them.
_NOT_RUNNABLE_EXITS = (126, 127)  # The shell could not run, or could not find, the program.
_BROKEN_PIPE_EXIT = 141
_findings_by_record: WeakKeyDictionary[Record, dict[str, Finding]] = WeakKeyDictionary()


def planned_steps(record: Record) -> dict[str, Json]:
    """Return every step of the gate file, by its name."""
    planned = record.first(GatePlanned)
    return {step["name"]: step for step in planned.steps} if planned else {}


def left_out_steps(record: Record) -> list[str]:
    """Return the names of the live steps that were skipped for want of --live."""
    plan = set(record.start.plan)
    return [name for name in planned_steps(record) if f"step.{name}" not in plan]


def nested_result(record: Record, ended: StepEnded) -> Json | None:
    """Return what a qualify inside the step said, if the step's exit code is that qualify's."""
    exited = record.first(ev.ChildExited, name=f"step.{ended.name}")
    return ended.nested if exited and ended.nested and ended.nested.get("exit_code") == exited.code else None


@check("step.*")
def grade_step(record: Record, name: str) -> Finding:
    """Return one step's finding. All steps are graded together, once for each record."""
    if record not in _findings_by_record:
        _findings_by_record[record] = _grade_steps(record)
    return _findings_by_record[record].get(name) or _unfinished(record, name)


def step_passed(record: Record, step: Json) -> bool:
    """Return whether a step passed. The record need hold only the events of that step."""
    ended = record.first(StepEnded, name=step["name"])
    return ended is not None and _grade_ended_step(record, step, ended).verdict == "ok"


def _grade_steps(record: Record) -> dict[str, Finding]:
    """Grade every step. One pass is enough, since a step is recorded after those that it needs."""
    findings, left_out = {}, set(left_out_steps(record))
    owners: dict[str, str] = {}  # For each step that did not pass, the one to see, so that one outage is one finding.
    for name, step in planned_steps(record).items():
        ended = record.first(StepEnded, name=name)
        owner = None if ended else next((owners[need] for need in step["needs"] if need in owners), None)
        if ended:
            found = _with_tests_and_hint(_grade_ended_step(record, step, ended), ended)
        elif name in left_out:
            found = unknown(f"{name} did not run: it is live, and --live was not given")
        elif owner:
            found = unknown(f"{name} did not run: it waits on {owner}, which did not pass", hint=f"See step {owner}.")
        else:
            found = _unfinished(record, name)
        if found.verdict != "ok":
            owners[name] = owner or name
        findings[name] = replace(found, static=bool(step.get("static")))
    return findings


def _unfinished(record: Record, name: str) -> Finding:
    cause = cut_short(record) if not record.first(ev.RunStopping, reason="deadline") else None
    return unknown(f"{name} did not finish: {cause.reason if cause else 'the deadline of the gate fell'}")


def _with_tests_and_hint(found: Finding, ended: StepEnded) -> Finding:
    """Add the names of its failing tests, and where its output is, to a step that did not pass."""
    if found.verdict == "ok":
        return found
    lost = ended.lost.get("log")
    hint = f"Its output is not all in {ended.output}: {lost}." if lost else f"Read its output in {ended.output}."
    return replace(found, reason=_with_failing_tests(found.reason, ended), hint=found.hint or hint)


def _with_failing_tests(reason: str, ended: StepEnded) -> str:
    """Return the reason, followed by as many of the failing tests' names as fit."""
    if not ended.failed_tests:
        return reason
    text = f"{one_line(reason, 250)}; failing: {ended.failed_tests[0]}"
    more = _failed_test_count(ended) - 1
    for name in ended.failed_tests[1:]:
        if len(f"{text}, {name} and {more:,} more") > _REASON_ROOM:
            break
        text += f", {name}"
        more -= 1
    return f"{text} and {more:,} more" if more else text


def _failed_test_count(ended: StepEnded) -> int:
    return sum((ended.tests or {}).get(outcome, 0) for outcome in ("failed", "error"))


def _grade_ended_step(record: Record, step: Json, ended: StepEnded) -> Finding:
    """Grade a step that ran, by its exit code, its number, its tests and its model calls."""
    name = ended.name
    nested = nested_result(record, ended)
    exited = record.all(ev.ChildExited, name=f"step.{name}")[0]
    timed_out = record.first(StepTimedOut, name=name)
    own = _step_as_a_run(record, exited, timed_out, step["timeout"])
    excuse = own.blame if own.all(ev.CallEvent) and own.blame.verdict == "unknown" else None
    needs_to_be_live = not step["live"] and own.first(ev.CallRefused, code="no_key")
    if excuse and needs_to_be_live:
        excuse = replace(excuse, hint=_MARK_IT_LIVE)
    how = f"timed out after {step['timeout']:g} s" if timed_out else exited.error
    if nested and exited.code:  # From any other program, 3, 64 and 70 are ordinary failures.
        how += f": {nested['cause']}"
        hint = next((_GATE_FLAGS[each.code] for each in own.all(ev.CallRefused) if each.code in _GATE_FLAGS), "")
        make_finding = fail if exited.code == 1 else unknown
        return make_finding(f"{name} {how}", exited, ended, hint=hint)

    seen_wrong = _shortfall(step, ended)
    if "receipt" in ended.lost and exited.code in _QUALIFY_ERROR_EXITS and not seen_wrong:
        return unknown(f"{name} {how}, but {ended.lost['receipt']}", exited, ended)
    if ended.held_up and not seen_wrong:
        return unknown(f"{name} {how}, but {ended.lost['number']}", exited, ended, hint="Simplify the pattern.")
    # A provoke command that hangs or is mistyped is not the red that was meant.
    mistyped = record.start.provoked and (timed_out or exited.code in _NOT_RUNNABLE_EXITS)
    if mistyped or (exited.code == _UNKNOWN_EXIT and not timed_out and not seen_wrong):
        return unknown(f"{name} {how}", exited, ended)

    if exited.code == _BROKEN_PIPE_EXIT:
        how += ", as when `head` closes a pipe early"
    wrong = how if timed_out or exited.code not in (0, _UNKNOWN_EXIT) else seen_wrong
    refused = next((refusal for refusal in own.all(ev.CallRefused) if refusal.by_limit), None)
    if refused and not wrong:
        wrong = f"was refused a call: {refused.error}"
    if wrong:
        if excuse:
            return unknown(f"{name} {wrong}, but {excuse.reason}", exited, ended, hint=excuse.hint)
        return fail(f"{name} {wrong}", exited, ended)
    if missing := _missing_evidence(record, own, step, ended):
        hint = _MARK_IT_LIVE if needs_to_be_live else ""
        return unknown(f"{name} exited with code 0, but {missing}", exited, ended, hint=hint)
    printed = "" if ended.number is None else f" and printed {ended.number:g}"
    caveat = f": {nested['caveat']}" if nested and nested.get("caveat") else ""
    return ok(f"{name} exited with code 0{printed}{caveat}", exited, ended)


def _shortfall(step: Json, ended: StepEnded) -> str:
    """Say how a step's number or tests fell short, or nothing if they did not."""
    if ended.number is not None and ended.number < step["floor"]:
        return f"printed {ended.number:g}, below its floor of {step['floor']:g}"
    failed = _failed_test_count(ended)
    return f"has {failed} failed in its JUnit file" if failed else ""


def _missing_evidence(record: Record, own: Record, step: Json, ended: StepEnded) -> str:
    """Say what a step that exited with 0 still lacks to count as a pass, or nothing."""
    if lost := next((why for what, why in ended.lost.items() if what != "log"), ""):
        return lost
    if step["pattern"] is not None and ended.number is None:
        return "its output has no number that fits the pattern"
    if step["junit"] and not (ended.tests or {}).get("passed"):
        return f"it wrote no JUnit to {step['junit']}" if ended.tests is None else "every test in it was skipped"
    if refused := swallowed_refusals(own):
        return f"the gateway refused a call, so it did not run as it would in production: {refused[0].error}"
    live = record.start.mode == "live" and own.first(ev.CallEnded, outcome="completed", rehearsed=False)
    if step["live"] and not live:
        return "no live model call completed through the gate's gateway (a rehearsal does not count)"
    return ""


def _step_as_a_run(record: Record, exited: ev.ChildExited, timed_out: StepTimedOut | None, timeout_s: float) -> Record:
    """Return a step's events as if it were a metered run of its own, so that ordinary blame applies to it."""
    started = record.all(ev.ChildStarted, name=exited.name)[0]
    events: list[ev.Event] = [
        replace(record.start, t=started.t, deadline_s=timeout_s),
        started,
        *record.all(ev.CallEvent, caller=exited.name),
        *(each for each in record.all(ev.CallRefused, caller=ev.STRANGER) if started.seq < each.seq < exited.seq),
        replace(exited, name=TARGET),
    ]
    if timed_out:
        events.append(ev.RunStopping(reason="deadline", seq=timed_out.seq, t=timed_out.t))
    return Record(record.rubric, [*sorted(events, key=lambda event: event.seq), ev.Sealed(seq=exited.seq)])
