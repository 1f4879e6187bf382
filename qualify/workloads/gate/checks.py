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
_graded: WeakKeyDictionary[Record, dict[str, Finding]] = WeakKeyDictionary()


def planned_steps(record: Record) -> dict[str, Json]:
    planned = record.first(GatePlanned)
    return {step["name"]: step for step in planned.steps} if planned else {}


def left_out_steps(record: Record) -> list[str]:
    plan = set(record.start.plan)
    return [name for name in planned_steps(record) if f"step.{name}" not in plan]


def nested_result(record: Record, ended: StepEnded) -> Json | None:
    """What a qualify inside the step said, if the step's exit code is that qualify's."""
    exited = record.first(ev.ChildExited, name=f"step.{ended.name}")
    return ended.nested if exited and ended.nested and ended.nested.get("exit_code") == exited.code else None


@check("step.*")
def grade_step(record: Record, name: str) -> Finding:
    if record not in _graded:
        _graded[record] = _grade_steps(record)
    return _graded[record].get(name) or _unfinished(record, name)


def step_passed(record: Record, step: Json) -> bool:
    """It needs only the events of that step."""
    ended = record.first(StepEnded, name=step["name"])
    return ended is not None and _ran(record, step, ended).verdict == "ok"


def _grade_steps(record: Record) -> dict[str, Finding]:
    """In one pass, as a step is recorded after those that it needs."""
    findings, left_out = {}, set(left_out_steps(record))
    owners: dict[str, str] = {}  # For each step that did not pass, the one to see, so that one outage is one finding.
    for name, step in planned_steps(record).items():
        ended = record.first(StepEnded, name=name)
        owner = None if ended else next((owners[need] for need in step["needs"] if need in owners), None)
        if ended:
            found = _explained(_ran(record, step, ended), ended)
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


def _explained(found: Finding, ended: StepEnded) -> Finding:
    if found.verdict == "ok":
        return found
    lost = ended.lost.get("log")
    hint = f"Its output is not all in {ended.output}: {lost}." if lost else f"Read its output in {ended.output}."
    return replace(found, reason=_naming_tests(found.reason, ended), hint=found.hint or hint)


def _naming_tests(reason: str, ended: StepEnded) -> str:
    if not ended.failed_tests:
        return reason
    text, more = f"{one_line(reason, 250)}; failing: {ended.failed_tests[0]}", _failed(ended) - 1
    for name in ended.failed_tests[1:]:
        if len(f"{text}, {name} and {more:,} more") > _REASON_ROOM:
            break
        text, more = f"{text}, {name}", more - 1
    return text + f" and {more:,} more" * bool(more)


def _failed(ended: StepEnded) -> int:
    return sum((ended.tests or {}).get(outcome, 0) for outcome in ("failed", "error"))


def _ran(record: Record, step: Json, ended: StepEnded) -> Finding:
    name, nested = ended.name, nested_result(record, ended)
    exited, timed_out = record.all(ev.ChildExited, name=f"step.{name}")[0], record.first(StepTimedOut, name=name)
    own = _own_calls(record, exited, timed_out, step["timeout"])
    excuse = own.blame if own.all(ev.CallEvent) and own.blame.verdict == "unknown" else None
    needs_to_be_live = not step["live"] and own.first(ev.CallRefused, code="no_key")
    if excuse and needs_to_be_live:
        excuse = replace(excuse, hint=_MARK_IT_LIVE)
    how = f"timed out after {step['timeout']:g} s" if timed_out else exited.error
    if nested and exited.code:  # From any other program, 3, 64 and 70 are ordinary failures.
        how += f": {nested['cause']}"
        hint = next((_GATE_FLAGS[each.code] for each in own.all(ev.CallRefused) if each.code in _GATE_FLAGS), "")
        return (fail if exited.code == 1 else unknown)(f"{name} {how}", exited, ended, hint=hint)
    seen_wrong = _shortfall(step, ended)
    if "receipt" in ended.lost and exited.code in (3, 64, 70) and not seen_wrong:
        return unknown(f"{name} {how}, but {ended.lost['receipt']}", exited, ended)
    if ended.held_up and not seen_wrong:
        return unknown(f"{name} {how}, but {ended.lost['number']}", exited, ended, hint="Simplify the pattern.")
    mistyped = record.start.provoked and (timed_out or exited.code in (126, 127))  # Not the red that was meant.
    if mistyped or (exited.code == 2 and not timed_out and not seen_wrong):
        return unknown(f"{name} {how}", exited, ended)
    how += ", as when `head` closes a pipe early" * (exited.code == 141)
    refused = next((refusal for refusal in own.all(ev.CallRefused) if refusal.by_limit), None)
    wrong = how if timed_out or exited.code not in (0, 2) else seen_wrong
    if wrong := wrong or (f"was refused a call: {refused.error}" if refused else ""):
        if excuse:
            return unknown(f"{name} {wrong}, but {excuse.reason}", exited, ended, hint=excuse.hint)
        return fail(f"{name} {wrong}", exited, ended)
    if missing := _missing(record, own, step, ended):
        hint = _MARK_IT_LIVE if needs_to_be_live else ""
        return unknown(f"{name} exited with code 0, but {missing}", exited, ended, hint=hint)
    printed = "" if ended.number is None else f" and printed {ended.number:g}"
    caveat = f": {nested['caveat']}" if nested and nested.get("caveat") else ""
    return ok(f"{name} exited with code 0{printed}{caveat}", exited, ended)


def _shortfall(step: Json, ended: StepEnded) -> str:
    if ended.number is not None and ended.number < step["floor"]:
        return f"printed {ended.number:g}, below its floor of {step['floor']:g}"
    failed = _failed(ended)
    return f"has {failed} failed in its JUnit file" if failed else ""


def _missing(record: Record, own: Record, step: Json, ended: StepEnded) -> str:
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


def _own_calls(record: Record, exited: ev.ChildExited, timed_out: StepTimedOut | None, timeout_s: float) -> Record:
    """The step as if it were a metered run of its own, so that the one blame function applies to it."""
    started = record.all(ev.ChildStarted, name=exited.name)[0]
    events: list[ev.Event] = [
        replace(record.start, t=started.t, deadline_s=timeout_s),
        started,
        *record.all(ev.CallEvent, caller=exited.name),
        *(each for each in record.all(ev.CallRefused, caller=ev.STRANGER) if started.seq < each.seq < exited.seq),
        replace(exited, name=TARGET),
        *([ev.RunStopping(reason="deadline", seq=timed_out.seq, t=timed_out.t)] if timed_out else []),
    ]
    return Record(record.rubric, [*sorted(events, key=lambda event: event.seq), ev.Sealed(seq=exited.seq)])
