"""A campaign's trials on disk. Each trial's own evidence is the truth about it, money included.

Where that evidence was lost with a worker, the worker's lease is.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from qualify.checks import Finding, GradedCheck, Record, Rubric, grade
from qualify.checks.blame import cut_short
from qualify.checks.coverage import coverage_in
from qualify.checks.rubric import read_record
from qualify.checks.verdict import decide
from qualify.evidence import FILE_NAME, Evidence, Reader
from qualify.evidence import events as ev
from qualify.report.spending import model_totals
from qualify.run.directory import is_being_written
from qualify.warm.events import CrewStarted
from qualify.warm.report import cold_start_s

TRIALS = "trials"


def trial_folder(number: int) -> str:
    return f"{TRIALS}/{number:05}"


def trial_ended(record: Record, number: int) -> ev.TrialEnded:
    """Grade a trial, and return the event that sums it up in its campaign's evidence."""
    graded = grade(record)
    scrub = record.scrub
    titles = record.rubric.rules(record)
    decision, _ = decide(record, graded)
    outcome, why = record.rubric.outcome(record, graded)
    has_failed = any(check.finding.verdict == "fail" and not check.static for check in graded)
    verdict = "fail" if has_failed else decision.verdict  # Also if it was cut short after it had failed.
    coverage = coverage_in(record, graded)
    return ev.TrialEnded(
        number=number,
        folder=trial_folder(number),
        verdict=verdict,
        cause=scrub(decision.reason),
        static_failures={c.id: scrub(c.finding.reason) for c in graded if c.static and c.finding.verdict == "fail"},
        attempts=len(record.attempts),
        completed_calls=len(record.all(ev.CallEnded, outcome="completed")),
        committed_nanousd=record.committed_nanousd,
        duration_s=round(record.rubric.latency_s(record), 6),
        out_of_budget=bool(record.first(ev.CallRefused, code="budget")),
        rehearsed=bool(record.first(ev.CallEnded, rehearsed=True)),
        crashed=bool(record.first(ev.Crashed)),
        digest=record.digest,
        unseen_ends=record.unseen_ends,
        notes=record.notes,
        case_id=record.start.case_id,
        outcome=outcome,
        why=scrub(why),
        rules={check.id: check.finding.verdict for check in graded if check.id in titles},
        models=model_totals(record.attempts),
        reasons=_reasons(record, graded, titles, coverage.untested, decision) if titles else {},
        tested=coverage.tested,
        untested=coverage.untested,
        is_ok_if_tested=coverage.is_ok_if_tested,
        is_warm=bool(record.first(CrewStarted, is_warm=True)),
        cold_start_s=cold_start_s(record) if titles else 0,
        is_spoilt=verdict == "unknown" and (record.blame.verdict == "unknown" or not record.sealed),
    )


def _reasons(
    record: Record, graded: list[GradedCheck], rules: Collection[str], untested: Collection[str], decision: Finding
) -> dict[str, str]:
    """Say why each rule is not ok. If the run itself went wrong, that one cause stands for all that followed."""
    red = {check.id: check.finding for check in graded if check.finding.verdict != "ok" and check.id not in untested}
    causes = [found for check_id, found in red.items() if check_id not in rules]
    if not causes and not cut_short(record):
        return {check_id: record.scrub(found.reason) for check_id, found in red.items()}
    seen = {
        rule: found for rule, found in red.items() if rule in rules and found.verdict == "fail" and not found.inferred
    }
    cause = causes[0] if causes and (seen or decision.untested) else decision
    return {check_id: record.scrub(found.reason) for check_id, found in (seen | {"": cause}).items()}


def trial_on_disk(campaign: Path, rubrics: Mapping[str, Rubric], number: int) -> ev.TrialEnded | None:
    """Grade a trial from its folder. Return None if it left no evidence."""
    path = campaign / trial_folder(number) / FILE_NAME
    if not path.exists():
        return None
    _finish_syncing(path)
    return trial_ended(read_record(Reader(path), rubrics), number)


def _finish_syncing(log: Path) -> None:
    """Force a killed trial's log onto the disk.

    The campaign is about to vouch for it, so it must outlast a power cut.
    """
    with suppress(OSError):  # A log that was closed has no -wal, and is on the disk already.
        if is_being_written(log):
            return
        for name in (Path(f"{log}-wal"), log, log.parent):
            descriptor = os.open(name, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def unrecorded_trials(record: Evidence, campaign: Path, rubrics: Mapping[str, Rubric]) -> list[ev.TrialEnded]:
    """Return the trials that were cut off before their campaign recorded them. They have spent money too."""
    ended = {trial.number: trial for trial in record.all(ev.TrialEnded)}
    recorded = len(ended)
    for number in _numbers_on_disk(campaign):
        if number not in ended and (trial := trial_on_disk(campaign, rubrics, number)):
            ended[trial.number] = trial
    for lease in record.all(ev.Leased, is_remote=True):
        if lease.trials and not record.first(ev.LeaseClosed, lease=lease.lease):
            known = sum(leased_nanousd(ended[number]) for number, _ in lease.trials if number in ended)
            rest = record.all(ev.Leased, lease=lease.lease)[-1].nanousd - known
            lost = {number: case_id for number, case_id in lease.trials if number not in ended}
            cause = f"the campaign was stopped while worker {lease.worker} had it"
            ended |= {trial.number: trial for trial in lost_trials(lost, rest, cause)}
    return list(ended.values())[recorded:]


def _numbers_on_disk(campaign: Path) -> list[int]:
    """Return the numbers of the trials that have a folder."""
    if not (campaign / TRIALS).is_dir():
        return []
    return [int(name) for name in sorted(os.listdir(campaign / TRIALS)) if name.isdecimal()]


def leased_nanousd(trial: ev.TrialEnded) -> int:
    """Return how much of its lease a trial is known to have used. An overbilled one spent from beyond the lease."""
    return 0 if "limits.held" in trial.static_failures else trial.committed_nanousd


def lost_trials(cases: Mapping[int, str], rest_nanousd: int, cause: str) -> Iterator[ev.TrialEnded]:
    """Yield an `unknown` end for each trial of a lost lease that has no evidence.

    The first is charged all that they may have spent together.
    """
    rest_nanousd = max(0, rest_nanousd)
    for number, case_id in cases.items():
        yield ev.TrialEnded(
            number=number,
            folder="",
            verdict="unknown",
            cause=cause,
            static_failures={},
            attempts=0,
            completed_calls=0,
            committed_nanousd=rest_nanousd,
            forfeited_nanousd=rest_nanousd,
            duration_s=0,
            out_of_budget=False,
            rehearsed=False,
            crashed=False,
            digest="",
            case_id=case_id,
            is_spoilt=True,
        )
        rest_nanousd = 0
