"""How a sweep is judged."""

from collections import Counter
from dataclasses import replace

from qualify.base.jsonio import Json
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
from qualify.faults.report import FaultResult
from qualify.suite.checks import judge_cases
from qualify.suite.events import SuitePlanned
from qualify.suite.report import CasesPart, case_fields
from qualify.suite.results import CaseResult, SuiteResults
from qualify.sweep.events import SweepPlanned
from qualify.sweep.grid import GridPart, fault_results, faults_of
from qualify.sweep.results import CONTROL, SweptScenario, has_passed, swept_scenarios
from qualify.warm.report import WarmPart


def _clean_results(record: Record) -> SuiteResults | None:
    """Return what the clean runs of a suite came to, or None for the sweep of a lone scenario."""
    planned = record.first(SuitePlanned)
    runs = {each.id: [each.clean] for each in swept_scenarios(record).values() if each.clean}
    return SuiteResults(record, planned, runs) if planned else None


@check("sweep.clean")
def the_clean_run_passed(record: Record) -> Finding:
    """Check that the crew passes with no fault. What a fault changes shows only against a run that works."""
    if results := _clean_results(record):
        found = judge_cases(results)
        return replace(found, reason=f"with no fault, {found.reason}")
    clean = swept_scenarios(record)[""].clean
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
    found = {each.id: _judge_control(record, each) for each in swept_scenarios(record).values()}
    verdict = worst(each.verdict for each in found.values())
    scenario, first = next((scenario, each) for scenario, each in found.items() if each.verdict == verdict)
    if not scenario:
        return first
    return replace(first, reason="each case passed again" if verdict == "ok" else f"{scenario}: {first.reason}")


def _judge_control(record: Record, swept: SweptScenario) -> Finding:
    if spoilt := swept.spoilt_control:
        verdict: Verdict = "fail" if spoilt.outcome == "harmful" else "unknown"
        hint = "Each case has the clean run's facts. Undo in setup what a run leaves behind, then start a new sweep."
        return finding(verdict, f"run again with no fault, {spoilt.cause} (see {spoilt.folder})", spoilt, hint=hint)
    latest = swept.latest(CONTROL)
    if latest is None:
        return unknown("the command was not run again with no fault", hint=record.rubric.rerun_hint)
    reason = f"run again with no fault, {latest.cause}"
    if has_passed(latest, swept.id):
        return ok(reason, latest)
    return finding(latest.verdict, reason, latest, hint=record.rubric.rerun_hint)


@check("sweep.survived")
def every_fault_was_survived(record: Record) -> Finding:
    """Check that the crew recovered from each fault or failed openly, and name the worst case if not."""
    found = _judge_faults(record, fault_results(record))
    passed_over = next(
        (each for each in swept_scenarios(record).values() if not (each.planned and each.planned.cases)), None
    )
    if found.verdict == "ok" and passed_over:
        return unknown(f"{found.reason}; no fault was tried on {passed_over.id}", hint=record.rubric.rerun_hint)
    return found


def _judge_faults(record: Record, found: list[FaultResult]) -> Finding:
    planned = record.last(SweepPlanned)
    if planned is None:
        return unknown("no fault was tried")
    if not found:
        return unknown("no kind of fault fits any call or observed tool", hint="Name other --kinds.")
    seen = Counter(fault.outcome for fault in found)
    verdict = worst(fault.verdict for fault in found)
    tally = ", ".join(f"{seen[outcome]} {outcome.replace('_', ' ')}" for outcome in VERDICTS if seen[outcome])
    summary = f"of {count(len(found), 'fault')}, {tally}"
    if verdict == "ok":
        return ok(summary, planned)
    first = _first_with(verdict, found)
    assert first
    hint = f"See it again with: {first.command}" if first.directory else record.rubric.rerun_hint
    cited = record.first(ev.TrialEnded, folder=first.directory) or planned
    return finding(verdict, f"{summary}; at {first.name}, {first.why}", cited, hint=hint)


def _first_with(verdict: Verdict, faults: list[FaultResult]) -> FaultResult | None:
    """Return the fault with the worst outcome, of those that have this verdict."""
    alike = (fault for fault in faults if fault.verdict == verdict)
    return min(alike, key=lambda fault: list(VERDICTS).index(fault.outcome), default=None)


class SweptCasesPart(CasesPart):
    """Shows a swept suite's cases. The rules are those of the clean runs, and a case's verdict covers its faults."""

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        results = _clean_results(record)
        if results is None:
            return {}
        both = zip(results.cases, swept_scenarios(record).values(), strict=True)
        return case_fields(results, [_with_its_faults(record, case, swept) for case, swept in both])


def _with_its_faults(record: Record, case: CaseResult, swept: SweptScenario) -> CaseResult:
    """Return a case's result with its control and its faults counted in. It then shows the worst of those runs."""
    faults = list(faults_of(record, swept))
    later = [_judge_control(record, swept), _judge_faults(record, faults)]
    verdict = worst([case.verdict, *(each.verdict for each in later)])
    if verdict == case.verdict:
        return case
    cause = next(each.reason for each in later if each.verdict == verdict)
    changes = {"verdict": verdict, "cause": cause, "ok": 0, verdict: 1, "pass_rate": 0}
    if fault := _first_with(verdict, faults):
        changes |= {"directory": fault.directory, "command": fault.command or case.command}
    return case.model_copy(update=changes)


class SweepRubric(CampaignRubric):
    """Judges a sweep: its clean run, its control and each fault, and a campaign's static checks."""

    name = "sweep"
    parts = (SweptCasesPart(), GridPart(), WarmPart())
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
