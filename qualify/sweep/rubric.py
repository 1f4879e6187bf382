"""How a sweep is judged."""

from collections import Counter

from qualify.base.jsonio import Json
from qualify.base.text import count, printable
from qualify.campaign.checks import (
    look_at,
    no_trial_left_anything,
    no_trial_met_another_model,
    the_one_budget_held,
    why_not_started,
)
from qualify.campaign.rubric import CampaignRubric
from qualify.checks import Finding, GradedCheck, Record, check, ok, unknown, worst
from qualify.checks.finding import finding
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.faults.outcomes import NO_FAULT, VERDICTS
from qualify.report.model import Fault
from qualify.sweep.events import SweepPlanned


def clean_run(trials: list[ev.TrialEnded]) -> ev.TrialEnded | None:
    """One that was unknown is made again on resuming."""
    clean = sorted((trial for trial in trials if trial.case is None), key=lambda trial: trial.number)
    return next((trial for trial in clean if trial.verdict != "unknown"), clean[-1] if clean else None)


def case_runs(trials: list[ev.TrialEnded]) -> dict[tuple[str, int], ev.TrialEnded]:
    """The latest of each. Only a case that is not settled is ever run again, so no failure is lost."""
    return {(t.case["kind"], t.case["call"]): t for t in sorted(trials, key=lambda trial: trial.number) if t.case}


def is_settled(case: ev.TrialEnded) -> bool:
    """Whether a resume leaves a case as it is. If the crew failed, a luckier run would not take back what it did."""
    return case.verdict == "fail" or _outcome(case) != "unknown"


def spoilt_control(trials: list[ev.TrialEnded]) -> ev.TrialEnded | None:
    """Return a control that played out and did not pass. It stands for good: a later one that passes shows nothing."""
    controls = (trial for trial in trials if trial.case and trial.case["kind"] == NO_FAULT)
    return min((t for t in controls if t.verdict == "fail"), key=lambda t: _outcome(t) != "harmful", default=None)


def _outcome(trial: ev.TrialEnded) -> str:
    return str(trial.case["outcome"]) if trial.case else "unknown"


def faults(record: Record) -> list[Fault]:
    planned, ran = record.last(SweepPlanned), case_runs(record.all(ev.TrialEnded))

    control = ran.get((NO_FAULT, 0))
    is_held_back = spoilt_control(record.all(ev.TrialEnded)) or (control and control.verdict != "ok")
    not_run = "never started: a case with no fault must pass first" if is_held_back else why_not_started(record)

    def fault(case: Json, again: str) -> Fault:
        trial = ran.get((case["kind"], case["call"]))
        found = (trial and trial.case) or {"outcome": "unknown", "why": not_run}
        return Fault(
            **case | found,
            directory=(trial and trial.folder) or None,
            command=f"{printable(again)} --inject {case['kind']}@{case['call']}",
        )

    return [fault(case, planned.again) for case in planned.cases] if planned else []


@check("sweep.clean")
def the_clean_run_passed(record: Record) -> Finding:
    """What a fault changes shows only against a run that works."""
    clean = clean_run(record.all(ev.TrialEnded))
    if clean is None:
        return unknown(f"the clean run {why_not_started(record)}", hint=record.rubric.rerun_hint)
    hint = (look_at(clean) if clean.folder else record.rubric.rerun_hint) * (clean.verdict != "ok")
    return finding(clean.verdict, f"with no fault, {clean.cause}", clean, hint=hint)


@check("sweep.control")
def a_case_with_no_fault_passed(record: Record) -> Finding:
    """If the crew fails anyway when it is run again, its failing under a fault says nothing about that fault."""
    trials = record.all(ev.TrialEnded)
    if spoilt := spoilt_control(trials):
        verdict: Verdict = "fail" if _outcome(spoilt) == "harmful" else "unknown"
        hint = "Each case has the clean run's facts. Undo in setup what a run leaves behind, then start a new sweep."
        return finding(verdict, f"run again with no fault, {spoilt.cause} (see {spoilt.folder})", spoilt, hint=hint)
    latest = case_runs(trials).get((NO_FAULT, 0))
    if latest is None:
        return unknown("the command was not run again with no fault", hint=record.rubric.rerun_hint)
    hint = "" if latest.verdict == "ok" else record.rubric.rerun_hint
    return finding(latest.verdict, f"run again with no fault, {latest.cause}", latest, hint=hint)


@check("sweep.survived")
def every_fault_was_survived(record: Record) -> Finding:
    found, planned = faults(record), record.last(SweepPlanned)
    if not found:
        return unknown(
            "no kind of fault fits any call" if planned else "no fault was tried",
            hint="Name other --kinds." * bool(planned),
        )
    seen, verdict = Counter(fault.outcome for fault in found), worst(fault.verdict for fault in found)
    tally = ", ".join(f"{seen[outcome]} {outcome.replace('_', ' ')}" for outcome in VERDICTS if seen[outcome])
    summary = f"of {count(len(found), 'fault')}, {tally}"
    if verdict == "ok":
        return ok(summary, planned)
    first = min(
        (fault for fault in found if fault.verdict == verdict), key=lambda fault: list(VERDICTS).index(fault.outcome)
    )
    hint = f"See it again with: {first.command}" if first.directory else record.rubric.rerun_hint
    cited = record.first(ev.TrialEnded, folder=first.directory) or planned
    return finding(verdict, f"{summary}; at {first.kind}@{first.call}, {first.why}", cited, hint=hint)


class SweepRubric(CampaignRubric):
    name = "sweep"
    checks = (
        the_clean_run_passed,
        a_case_with_no_fault_passed,
        every_fault_was_survived,
        no_trial_met_another_model,
        the_one_budget_held,
        no_trial_left_anything,
    )

    def scope_of(self, record: Record) -> str:
        return "This covers one fault at a time, on the calls of one clean run, as far as the scenario's rules can see."

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        return every_fault_was_survived(record).reason

    def report_fields(self, record: Record) -> Json:
        return {"faults": faults(record)}
