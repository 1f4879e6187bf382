"""Evidence in, report out. A pure function, so grading a run again gives the same report."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, get_args

from qualify.checks import Finding, Graded, grade
from qualify.checks.blame import blame, cut_short
from qualify.checks.contamination import moved
from qualify.checks.core import ok, unknown, worst
from qualify.checks.crew import trace
from qualify.checks.exchange import linked_turns
from qualify.checks.gate import grade_step, planned_steps
from qualify.errors import EXIT_BUG, EXIT_CODES, EXIT_CONTAMINATED
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.evidence.reader import Attempt
from qualify.report.campaign import summarise_trials
from qualify.report.model import Budget, Call, CheckResult, EvidenceSummary, GateStep, Ladder, Report
from qualify.report.wording import REHEARSAL_SCOPE, wording
from qualify.text import one_line, printable

MOST_CITED = 50

Scrub = Callable[[str], str]


def build_report(run: Evidence, *, include_content: bool = False) -> Report:
    start, graded, scrub = run.start, grade(run), scrubber(run)
    contaminated, steps = list(map(scrub, moved(run))), _steps(run, scrub)
    decision, exit_code = _contaminate(run, *decide(run, graded), graded, contaminated)
    rehearsed, trials = run.rehearsed, run.all(ev.TrialEnded)
    return Report(
        schema="qualify.report.v1",
        run_id=start.run_id,
        job=start.job,
        subject=scrub(start.subject),
        mode="rehearsal" if rehearsed else "live",
        verdict=decision.verdict,
        exit_code=exit_code,
        cause=scrub(decision.reason),
        cause_events=list(decision.events[:MOST_CITED]),
        next_step=scrub(decision.hint),
        contaminated=contaminated,
        stale_builds=list(map(scrub, start.stale_builds)),
        ladder=_ladder(run, graded),
        shape=trace(run)[0] if start.job == "crew" else None,
        scope=wording(start.job).scope + (f" {REHEARSAL_SCOPE}" if rehearsed else ""),
        checks=[_check(run, result, scrub) for result in graded],
        score=_score(graded, steps),
        steps=steps,
        trials=summarise_trials(run),
        budget=Budget(
            limit_usd=start.limit_nanousd / 1e9,
            committed_usd=run.committed_nanousd / 1e9,
            attempts=len(run.attempts) + sum(trial.attempts for trial in trials),
            max_attempts=start.max_attempts,
            deadline_s=start.deadline_s,
        ),
        calls=_calls(run, scrub),
        route={name: inert(start.route.get(name)) for name in ("provider", "base_url", "api", "model")},
        evidence=EvidenceSummary(events=len(run.events), digest=run.digest, sealed=run.sealed),
        started_at=timestamp(start.started_at),
        duration_s=run.events[-1].t if run.events else 0,
        version=start.version,
        content=_content(run) if include_content else None,
        directory="",
    )


def timestamp(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def scrubber(run: Evidence) -> Scrub:
    """An upstream may echo the prompt in an error or a model's name, so no text reaches a report unscrubbed.

    Every stretch of the token counts, because a quote may have been cut in the middle of it.
    """
    token = run.token

    def hide(found: re.Match[str]) -> str:
        word = found[0].lower()
        return "[token]" if any(token[n : n + 8] in word for n in range(len(token) - 7)) else found[0]

    return lambda text: one_line(re.sub("[0-9a-fA-F]{8,}", hide, text) if token else text, 600)


def decide(run: Evidence, graded: list[Graded]) -> tuple[Finding, int]:
    """The verdict with its cause, and the exit code, by precedence."""
    failures = [result for result in graded if result.finding.verdict == "fail"]
    if cut := cut_short(run):
        stop, end = run.first(ev.RunStopping), run.first(ev.RunEnded)
        signal = (stop and stop.signal) or (end and end.signal)
        seen = f"; it had already failed: {_cause(run, failures).reason}" if failures else ""
        code = EXIT_BUG if run.first(ev.Crashed) else 128 + signal if signal else EXIT_CODES["unknown"]
        return replace(cut, reason=cut.reason + seen), code
    verdict = worst(result.finding.verdict for result in graded)
    if verdict == "ok" and run.start.job == "trials":
        return ok(graded[0].finding.reason), 0
    if verdict == "ok":
        shape = f" ({trace(run)[0]})" if run.start.job == "crew" else ""
        left_out = [name for name in planned_steps(run) if f"step.{name}" not in run.start.plan]
        but = f"; not run, for want of --live: {', '.join(left_out)}" if left_out else ""
        return ok(wording(run.start.job).success + shape + but), 0
    culprits = [result for result in graded if result.finding.verdict == verdict]
    return _cause(run, culprits) if culprits else unknown("nothing ran, so nothing was checked"), EXIT_CODES[verdict]


def _contaminate(
    run: Evidence, decision: Finding, exit_code: int, graded: list[Graded], contaminated: list[str]
) -> tuple[Finding, int]:
    """A system that moved voids every result but a static failure, which it could not have caused."""
    if not contaminated:
        return decision, exit_code
    more = f" and {len(contaminated) - 3} more" if len(contaminated) > 3 else ""
    notice = f"CONTAMINATED: {', '.join(contaminated[:3])}{more} changed during the run"
    if cut_short(run) or any(result.static and result.finding.verdict == "fail" for result in graded):
        return replace(decision, reason=f"{decision.reason}; {notice}"), exit_code
    return unknown(
        notice, run.first(ev.RunEnded), hint="Run it again while nothing is being built, edited or restarted."
    ), EXIT_CONTAMINATED


def _score(graded: list[Graded], steps: list[GateStep] | None) -> float | None:
    """No percentage unless all that was planned was graded: a share of fewer things only looks better."""
    if not graded or not all(result.graded for result in graded) or not all(step.ran for step in steps or []):
        return None
    verdicts = [step.verdict for step in steps] if steps else [result.finding.verdict for result in graded]
    return verdicts.count("ok") / len(verdicts)


def _steps(run: Evidence, scrub: Scrub) -> list[GateStep] | None:
    steps = []
    for name in planned_steps(run):
        found, ended = grade_step(run, name), run.first(ev.StepEnded, name=name)
        started, exited = (
            run.first(ev.ChildStarted, name=f"step.{name}"),
            run.first(ev.ChildExited, name=f"step.{name}"),
        )
        step = GateStep(
            name=name,
            verdict=found.verdict,
            ran=ended is not None,
            reason=scrub(found.reason),
            exit_code=exited.code if exited else None,
            duration_s=round(exited.t - started.t, 3) if started and exited else None,
            output=ended.output if ended else None,
        )
        steps.append(step)
    return steps or None


def _cause(run: Evidence, culprits: list[Graded]) -> Finding:
    """What was seen to be wrong explains more than what is missing; among the rest, blame tells the story."""
    seen = [result for result in culprits if result.finding.verdict == "fail" and not result.finding.inferred]
    if seen:
        return min(seen, key=lambda result: (not result.static, result.finding.events[-1:])).finding
    inferred = [result.finding for result in culprits if result.finding.inferred]
    if inferred and blame(run).standalone:
        return blame(run)
    return (inferred or [culprits[0].finding])[0]


def _check(run: Evidence, result: Graded, scrub: Scrub) -> CheckResult:
    finding, provoked = result.finding, run.all(ev.Provoked, check=result.id)
    conditions = [{"verdict": e.verdict, "condition": e.condition, "reason": e.reason, "run": e.run} for e in provoked]
    provoking = run.start.job == "provoke"
    return CheckResult(
        id=result.id,
        verdict=finding.verdict,
        reason=scrub(finding.reason),
        events=list(finding.events[:MOST_CITED]),
        static=result.static,
        seen=[verdict for verdict in get_args(ev.Verdict) if verdict in {e.verdict for e in provoked}]
        if provoking
        else None,
        conditions=conditions if provoking else None,
    )


def _ladder(run: Evidence, graded: list[Graded]) -> Ladder:
    verdicts = {result.id: result.finding.verdict for result in graded if run.start.job != "provoke"}
    completed, turns = run.all(ev.CallEnded, outcome="completed"), linked_turns(run)
    worked = exchanged = None
    if trials := run.all(ev.TrialEnded):
        passed = any(trial.verdict == "ok" for trial in trials) or None
        served = any(trial.completed_calls for trial in trials)
        return Ladder(requested=any(t.attempts for t in trials), completed=served, worked=served, exchanged=passed)
    if "messages.persisted" in verdicts:
        worked, exchanged = any(call.turn in turns for call in completed), verdicts["messages.persisted"] == "ok"
    elif "crew.linked" in verdicts:
        worked, exchanged = bool(completed), verdicts["crew.linked"] == "ok"
    return Ladder(requested=bool(run.attempts), completed=bool(completed), worked=worked, exchanged=exchanged)


def _calls(run: Evidence, scrub: Scrub) -> list[Call]:
    refused = [
        Call(resident=e.caller, outcome="refused", error=scrub(e.error), call=e.call, turn=e.turn, events=[e.seq])
        for e in run.all(ev.CallRefused)
    ]
    return sorted([*(_attempt(attempt, scrub) for attempt in run.attempts), *refused], key=lambda call: call.events)


def _attempt(attempt: Attempt, scrub: Scrub) -> Call:
    admitted, end = attempt.admitted, attempt.ended
    error = end.error if end else "the run ended with no terminal event for this call"
    if end and end.outcome == "failed" and end.code and error and end.code not in error:
        error = f"{one_line(error, 250)} [{one_line(end.code, 40)}]"
    return Call(
        resident=admitted.caller,
        outcome=end.outcome if end else "cancelled",
        error=None if error is None else scrub(one_line(error)),
        reported_model=scrub(end.reported_models[-1]) if end and end.reported_models else None,
        usage=end.usage if end else None,
        call=admitted.call,
        turn=admitted.turn,
        provider=admitted.provider,
        status=end.status if end else None,
        reserved_usd=admitted.reserved_nanousd / 1e9,
        committed_usd=attempt.committed_nanousd / 1e9,
        duration_s=round(end.t - admitted.t, 6) if end else None,
        rewrites=[scrub(rewrite["field"]) for rewrite in admitted.rewrites],
        events=[admitted.seq, end.seq] if end else [admitted.seq],
    )


def _content(run: Evidence) -> list[dict[str, Any]]:
    shown = (ev.CallAdmitted, ev.CallEnded, ev.MessageStored, ev.RequestAnswered, ev.ActionRejected, ev.ChildExited)
    return [
        {"event": event.seq, "kind": event.kind, **{name: inert(getattr(event, name)) for name in event.content}}
        for event in run.events
        if isinstance(event, shown)
    ]


def inert(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(name): inert(item) for name, item in value.items()}
    if isinstance(value, list):
        return [inert(item) for item in value]
    return printable(value) if isinstance(value, str) else value
