"""A campaign's trials on disk. Each trial's own evidence is the truth about it, money included."""

from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from qualify.base.jsonio import Json
from qualify.checks import Graded, Record, Rubric, grade
from qualify.checks.faults import outcome_of, planned_faults
from qualify.checks.rubric import read_record
from qualify.checks.verdict import decide
from qualify.evidence import FILE_NAME, Reader
from qualify.evidence import events as ev
from qualify.report.spending import model_totals

TRIALS = "trials"


def trial_folder(number: int) -> str:
    return f"{TRIALS}/{number:05}"


def trial_ended(run: Record, number: int) -> ev.TrialEnded:
    graded, scrub, titles = grade(run), run.scrub, run.rubric.rules(run)
    decision, _ = decide(run, graded)
    return ev.TrialEnded(
        number=number,
        folder=trial_folder(number),
        verdict=decision.verdict,
        cause=scrub(decision.reason),
        static_failures={c.id: scrub(c.finding.reason) for c in graded if c.static and c.finding.verdict == "fail"},
        attempts=len(run.attempts),
        completed_calls=len(run.all(ev.CallEnded, outcome="completed")),
        committed_nanousd=run.committed_nanousd,
        duration_s=round(run.rubric.latency_s(run), 6),
        out_of_budget=bool(run.first(ev.CallRefused, code="budget")),
        rehearsed=bool(run.first(ev.CallEnded, rehearsed=True)),
        crashed=bool(run.first(ev.Crashed)),
        digest=run.digest,
        unseen_ends=run.unseen_ends,
        notes=run.notes,
        case=_case(run, graded),
        rules={check.id: check.finding.verdict for check in graded if check.id in titles},
        models=model_totals(run.attempts),
    )


def _case(run: Record, graded: list[Graded]) -> Json | None:
    for kind, call in planned_faults(run)[:1]:
        outcome, why = outcome_of(run, graded, kind, call)
        return {"kind": kind, "call": call, "outcome": outcome, "why": run.scrub(why)}
    return None


def trials_on_disk(campaign: Path, rubrics: Mapping[str, Rubric], but: Container[int] = ()) -> Iterator[ev.TrialEnded]:
    for path in sorted(campaign.glob(f"{TRIALS}/[0-9]*/{FILE_NAME}")):
        if path.parent.name.isdecimal() and int(path.parent.name) not in but:
            yield trial_ended(read_record(Reader(path), rubrics), int(path.parent.name))
