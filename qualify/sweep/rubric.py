"""How a sweep is judged."""

from collections import Counter

from qualify.base.text import count
from qualify.campaign.checks import (
    inspection_hint,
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
from qualify.faults.outcomes import VERDICTS
from qualify.sweep.events import SweepPlanned
from qualify.sweep.grid import GridPart, fault_results
from qualify.sweep.results import CONTROL, clean_run, latest_by_case, spoilt_control


@check("sweep.clean")
def the_clean_run_passed(record: Record) -> Finding:
    """Check that the crew passes with no fault. What a fault changes shows only against a run that works."""
    clean = clean_run(record.all(ev.TrialEnded))
    if clean is None:
        return unknown(f"the clean run {why_not_started(record)}", hint=record.rubric.rerun_hint)
    hint = ""
    if clean.verdict != "ok":
        hint = inspection_hint(clean) if clean.folder else record.rubric.rerun_hint
    return finding(clean.verdict, f"with no fault, {clean.cause}", clean, hint=hint)


@check("sweep.control")
def a_case_with_no_fault_passed(record: Record) -> Finding:
    """Check that the control passed: a run like each case's, but with no fault.

    If the crew fails anyway when it is run again, its failing under a fault says nothing about that fault.
    """
    trials = record.all(ev.TrialEnded)
    if spoilt := spoilt_control(trials):
        verdict: Verdict = "fail" if spoilt.outcome == "harmful" else "unknown"
        hint = "Each case has the clean run's facts. Undo in setup what a run leaves behind, then start a new sweep."
        return finding(verdict, f"run again with no fault, {spoilt.cause} (see {spoilt.folder})", spoilt, hint=hint)
    latest = latest_by_case(trials).get(CONTROL)
    if latest is None:
        return unknown("the command was not run again with no fault", hint=record.rubric.rerun_hint)
    hint = "" if latest.verdict == "ok" else record.rubric.rerun_hint
    return finding(latest.verdict, f"run again with no fault, {latest.cause}", latest, hint=hint)


@check("sweep.survived")
def every_fault_was_survived(record: Record) -> Finding:
    """Check that the crew recovered from each fault or failed openly, and name the worst case if not."""
    found = fault_results(record)
    planned = record.last(SweepPlanned)
    if planned is None:
        return unknown("no fault was tried")
    if not found:
        return unknown("no kind of fault fits any call", hint="Name other --kinds.")
    seen = Counter(fault.outcome for fault in found)
    verdict = worst(fault.verdict for fault in found)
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
    """Judges a sweep: its clean run, its control and each fault, and a campaign's static checks."""

    name = "sweep"
    parts = (GridPart(),)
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
