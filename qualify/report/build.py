"""Builds a run's report from its record. This is a pure function, so grading a run again gives the same report."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from qualify.base.jsonio import Json
from qualify.base.text import count, dollars, inert, one_line, printable, timestamp
from qualify.checks import GradedCheck, Record, grade
from qualify.checks.coverage import coverage_in
from qualify.checks.rubric import Scrub
from qualify.checks.verdict import decide
from qualify.evidence import Attempt
from qualify.evidence import events as ev
from qualify.report.model import Call, CheckResult, EvidenceSummary, Ladder, Report, Spending
from qualify.report.parts import parts_of
from qualify.report.spending import by_agent, by_model
from qualify.report.wording import REHEARSAL_SCOPE, REPLAY_SCOPE

MOST_CITED = 50
# Readers of report.json rely on these keys being there. Each is null unless one of the run's parts fills it.
_ALWAYS_PRESENT = (
    "shape",
    "steps",
    "trials",
    "facts",
    "places",
    "flows",
    "divergence",
    "forgiven",
    "faults",
    "tests",
    "tools",
    "cases",
    "suite",
)
_CALL_FIELDS = set(Call.model_fields)


def build_report(record: Record, *, include_content: bool = False, directory: Path | str = "") -> Report:
    """Grade a record, and return its report."""
    start, scrub, rubric = record.start, record.scrub, record.rubric
    graded = grade(record)
    decision, exit_code = decide(record, graded)
    trials = record.all(ev.TrialEnded)
    titles = rubric.rules(record)
    parts = parts_of(rubric)
    added: Json = dict.fromkeys(_ALWAYS_PRESENT)
    for part in parts:
        added |= part.fields(record, graded)
    return Report(
        schema="qualify.report.v1",
        run_id=start.run_id,
        job=start.job,
        subject=scrub(start.subject),
        mode=record.mode,
        verdict=decision.verdict,
        exit_code=exit_code,
        cause=scrub(decision.reason),
        cause_events=list(decision.events[:MOST_CITED]),
        next_step=scrub(decision.hint),
        contaminated=list(map(scrub, record.moved)),
        stale_builds=list(map(scrub, start.stale_builds)),
        notes=[*record.notes, *_unseen_note(record.unseen_ends), *_lost_note(trials)],
        ladder=Ladder.model_validate(rubric.ladder(record, {result.id: result.finding.verdict for result in graded})),
        scope=_scope(record),
        checks=[_check_result(record, result, titles, include_content) for result in graded],
        score=rubric.score(record, graded),
        budget=Spending(
            limit_usd=start.limit_nanousd / 1e9,
            committed_usd=record.committed_nanousd / 1e9,
            attempts=len(record.attempts) + sum(trial.attempts for trial in trials),
            max_attempts=start.max_attempts,
            deadline_s=start.deadline_s,
            unseen_ends=record.unseen_ends,
        ),
        models=by_model(record),
        agents=by_agent(record),
        calls=_calls(record, scrub),
        route=_route(record),
        evidence=EvidenceSummary(events=len(record.events), digest=record.digest, sealed=record.sealed),
        started_at=timestamp(start.started_at),
        duration_s=record.events[-1].t if record.events else 0,
        version=start.version,
        content=_content(record) if include_content else None,
        directory=str(directory),
        differences={result.id: result.finding.difference for result in graded if result.finding.difference},
        coverage=coverage_in(record, graded),
        parts=parts,
        **added,
    )


def _scope(record: Record) -> str:
    """Return the sentences that say what the verdict does and does not show."""
    sentences = [record.rubric.scope_of(record)]
    if record.mode == "replay":
        sentences.append(REPLAY_SCOPE)
    if record.is_scripted:
        sentences.append(REHEARSAL_SCOPE)
    return " ".join(sentences)


def _route(record: Record) -> Json:
    """Return the run's route as a report may show it."""
    route = record.start.route
    shown = {}
    for name in ("provider", "base_url", "api", "model"):
        value = route.get(name)
        shown[name] = inert(record.rubric.hide(record, value) if isinstance(value, str) else value)
    if "price_list" in route:
        shown["price_list"] = inert(route["price_list"])
    return shown


def _unseen_note(calls: int) -> list[str]:
    """Return a note if the end of some calls was never seen."""
    return [f"the end of {count(calls, 'call')} was never seen, so the bill may be higher than this"] if calls else []


def _lost_note(trials: list[ev.TrialEnded]) -> list[str]:
    """Return a note if trials were lost with their workers."""
    lost = sum(not trial.folder for trial in trials)
    usd = sum(trial.forfeited_nanousd for trial in trials) / 1e9
    note = f"workers were lost with {count(lost, 'trial')}, and {dollars(usd)} of their leases counts as spent"
    return [f"{note}; their calls are not in this report"] if lost else []


def _check_result(record: Record, result: GradedCheck, titles: dict[str, str], include_content: bool) -> CheckResult:
    return CheckResult(
        id=result.id,
        verdict=result.finding.verdict,
        reason=record.scrub(result.finding.reason),
        events=list(result.finding.events[:MOST_CITED]),
        static=result.static,
        is_routine=result.is_routine,
        title=titles.get(result.id),
        difference=printable(result.finding.difference) or None if include_content else None,
        **record.rubric.check_fields(record, result.id),
    )


def _calls(record: Record, scrub: Scrub) -> list[Call]:
    """Return an entry for each call, attempted or refused, in order."""
    scrub = lru_cache(256)(scrub)  # So that calls share what they repeat.
    scrub_all = lru_cache(256)(lambda *texts: list(map(scrub, texts)))
    refused = [
        _unvalidated_call(
            resident=refusal.caller,
            agent=None if record.agent_index else refusal.caller,
            model=refusal.model and scrub(refusal.model),
            outcome="refused",
            error=scrub(refusal.error),
            call=refusal.call,
            turn=refusal.turn,
            events=[refusal.seq],
        )
        for refusal in record.all(ev.CallRefused)
    ]
    return sorted(
        [*(_attempted_call(record, attempt, scrub, scrub_all) for attempt in record.attempts), *refused],
        key=lambda call: call.events,
    )


def _unvalidated_call(**fields: Any) -> Call:
    """Make a `Call` without validating it.

    A long run has tens of thousands. Validation would copy what they share, and give each its own set of field names.
    """
    return Call.model_construct(_CALL_FIELDS, **fields)


def _attempted_call(record: Record, attempt: Attempt, scrub: Scrub, scrub_all: Callable[..., list[str]]) -> Call:
    admitted, end = attempt.admitted, attempt.ended
    error = end.error if end else "the run ended with no terminal event for this call"
    if end and end.outcome == "failed" and end.code and error and end.code not in error:
        error = f"{one_line(error, 250)} [{one_line(end.code, 40)}]"
    return _unvalidated_call(
        resident=admitted.caller,
        agent=record.agent_of(admitted),
        model=scrub(admitted.model),
        outcome=end.outcome if end else "cancelled",
        error=None if error is None else scrub(one_line(error)),
        reported_model=scrub(end.reported_models[-1]) if end and end.reported_models else None,
        usage=end.usage if end else None,
        tier=scrub(end.tier) if end and end.tier else None,
        call=admitted.call,
        turn=admitted.turn,
        provider=admitted.provider,
        status=end.status if end else None,
        reserved_usd=admitted.reserved_nanousd / 1e9,
        committed_usd=attempt.committed_nanousd / 1e9,
        duration_s=round(end.t - admitted.t, 6) if end else None,
        rewrites=scrub_all(*(rewrite["field"] for rewrite in admitted.rewrites)),
        events=[admitted.seq, end.seq] if end else [admitted.seq],
    )


def _content(record: Record) -> list[dict[str, Any]]:
    """Return the prompts, replies and messages that --include-content adds to a report."""

    def content(event: ev.Event) -> Json:
        if isinstance(event, ev.CallEnded):
            return {"reply": record.transcript.call(event).reply.content()}
        return {name: getattr(event, name) for name in event.content}

    shown = (
        ev.CallAdmitted,
        ev.CallEnded,
        ev.MessageStored,
        ev.RequestAnswered,
        ev.ActionRejected,
        ev.UserSaid,
        ev.CrewReplied,
        ev.ToolStarted,
        ev.ToolEnded,
        ev.ChildExited,
    )
    return [
        {"event": event.seq, "kind": event.kind, **inert(content(event))}
        for event in record.events
        if isinstance(event, shown) or any(part.note_on(event) for part in parts_of(record.rubric))
    ]
