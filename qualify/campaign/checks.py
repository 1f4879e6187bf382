"""Grading a campaign from what its trials came to."""

from collections import Counter
from typing import NamedTuple

from qualify.base import stats
from qualify.base.text import count, dollars
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev

_AFTER_A_STOP = "Put that right, then add --resume --directory DIR to run the trials that never started."


class TrialCounts(NamedTuple):
    """How many trials were planned, passed and failed, and the bounds on the pass rate that follow."""

    planned: int
    ok: int
    fail: int

    @property
    def unknown(self) -> int:
        """How many trials have no verdict, including those that never started."""
        return self.planned - self.ok - self.fail

    @property
    def lower_bound(self) -> float:
        return stats.lower_bound(self.ok, self.planned)

    @property
    def upper_bound(self) -> float:
        return stats.upper_bound(self.ok + self.unknown, self.planned)

    def in_words(self) -> str:
        return f"{self.ok:,} of {count(self.planned, 'trial')} ok, {self.fail:,} fail, {self.unknown:,} unknown"


def count_trials(record: Record) -> TrialCounts:
    verdicts = Counter(trial.verdict for trial in record.all(ev.TrialEnded))
    return TrialCounts(record.all(ev.CampaignPlanned)[0].trials, verdicts["ok"], verdicts["fail"])


def rounded_down(bound: float) -> float:
    """Round a lower bound down to three places, so that it never claims too much."""
    return int(bound * 1000) / 1000


def why_not_started(record: Record) -> str:
    """Return the cause to give for the trials that never started."""
    stop = record.first(ev.CampaignStopped)
    return f"never started: {stop.reason if stop else 'the campaign was interrupted'}"


@check("trials.passed")
def enough_trials_passed(record: Record) -> Finding:
    """Check that every trial passed, or else that the pass rate is shown to clear --min-pass-rate.

    Unknown trials count against the lower bound and for the upper, so they can never decide.
    """
    planned = record.first(ev.CampaignPlanned)
    if planned is None:
        return unknown("no trial was planned")
    seen = count_trials(record)
    if planned.min_pass_rate is None:
        return _every_trial_passed(record, planned, seen)
    return _the_bounds_decide(record, planned, seen, planned.min_pass_rate)


def _the_bounds_decide(record: Record, planned: ev.CampaignPlanned, seen: TrialCounts, target: float) -> Finding:
    """Judge a campaign that has a --min-pass-rate."""
    counts = seen.in_words()
    if seen.lower_bound >= target:
        return ok(f"{counts}: the lower bound {seen.lower_bound:.4f} clears {target:g}", planned)
    if seen.upper_bound < target:
        return fail(f"{counts}: the upper bound {seen.upper_bound:.4f} is below {target:g}", planned)
    if stop := record.first(ev.CampaignStopped):
        return unknown(f"{counts}; stopped early: {stop.reason}", stop, hint=_AFTER_A_STOP)
    if needed := trials_to_settle(seen, target):
        hint = "Run a new, larger campaign."
        outlook = f"about {count(needed, 'trial')} would settle it at this rate"
        if seen.unknown:
            outlook += ", if none is unknown"
    else:
        hint = "Put right the commonest cause, then run a new campaign."
        outlook = "no number of trials like these would settle it"
    bounds = f"the bounds {seen.lower_bound:.4f} and {seen.upper_bound:.4f} do not decide on {target:g}"
    return unknown(f"{counts}: {bounds}; {outlook}", planned, hint=hint)


def _every_trial_passed(record: Record, planned: ev.CampaignPlanned, seen: TrialCounts) -> Finding:
    """Judge a campaign that has no --min-pass-rate."""
    counts = seen.in_words()
    if seen.ok == seen.planned:
        return ok(f"{counts}, which shows a pass rate above {rounded_down(seen.lower_bound)}", planned)
    if failed := record.first(ev.TrialEnded, verdict="fail"):
        return fail(f"{counts}; trial {failed.number}: {failed.cause}", failed, hint=inspection_hint(failed))
    undecided = record.first(ev.TrialEnded, verdict="unknown")
    if stop := record.first(ev.CampaignStopped):
        return unknown(f"{counts}; stopped early: {stop.reason}", undecided, stop, hint=_AFTER_A_STOP)
    if undecided:
        cause = f"trial {undecided.number}: {undecided.cause}"
        return unknown(f"{counts}; {cause}", undecided, hint=inspection_hint(undecided))
    return unknown(f"{counts}; {why_not_started(record)}", hint=_AFTER_A_STOP)


def inspection_hint(trial: ev.TrialEnded) -> str:
    """Tell the user where to look into a trial. One that was lost with its worker has no folder."""
    if trial.folder:
        return f"Look at it with: qualify report DIR/{trial.folder} --timeline"
    return "Read that worker's own log, then run a new campaign."


def trials_to_settle(seen: TrialCounts, target: float) -> int | None:
    """Estimate how many trials would decide on `target` at the rate seen so far. None if no number would."""
    decided = seen.ok + seen.fail
    return stats.trials_to_settle(seen.ok / decided, target) if decided else None


def _in_every_trial(record: Record, check_id: str, holds: str) -> Finding:
    """Fail if any trial failed the static check `check_id`, at any pass rate. `holds` is the reason if none did."""
    trials: list[ev.TrialEnded | ev.TrialBroke] = [*record.all(ev.TrialEnded), *record.all(ev.TrialBroke)]
    for trial in trials:
        if check_id in trial.static_failures:
            return fail(f"trial {trial.number}: {trial.static_failures[check_id]}", trial)
    return ok(holds, record.start, record.last(ev.RunEnded)) if trials else unknown("no trial ran")


@check("upstream.route", variant="trials", static=True)
def no_trial_met_another_model(record: Record) -> Finding:
    return _in_every_trial(record, "upstream.route", "no reply in any trial named another model")


@check("limits.held", variant="trials", static=True)
def the_one_budget_held(record: Record) -> Finding:
    """Check that each trial kept to its own limits, and all of them together to the budget."""
    spent = f"{dollars(record.committed_nanousd / 1e9)} of {dollars(record.start.limit_nanousd / 1e9)}"
    found = _in_every_trial(record, "limits.held", f"{spent} in all, and each trial within its own limits")
    if found.verdict == "ok" and record.committed_nanousd > record.start.limit_nanousd:
        return fail(f"{spent} was committed", record.last(ev.TrialEnded))
    return found


@check("shutdown.clean", variant="trials", static=True)
def no_trial_left_anything(record: Record) -> Finding:
    """Check that neither the campaign nor any trial left something open or running."""
    if (end := record.last(ev.RunEnded)) and end.leftovers:
        return fail(f"left behind: {', '.join(end.leftovers)}", end)
    return _in_every_trial(record, "shutdown.clean", "no trial that shut down left anything open")
