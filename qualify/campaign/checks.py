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
    planned: int
    ok: int
    fail: int

    @property
    def unknown(self) -> int:
        """Those that never started too."""
        return self.planned - self.ok - self.fail

    @property
    def lower_bound(self) -> float:
        return stats.lower_bound(self.ok, self.planned)

    @property
    def upper_bound(self) -> float:
        return stats.upper_bound(self.ok + self.unknown, self.planned)


def tally(record: Record) -> TrialCounts:
    verdicts = Counter(trial.verdict for trial in record.all(ev.TrialEnded))
    return TrialCounts(record.all(ev.CampaignPlanned)[0].trials, verdicts["ok"], verdicts["fail"])


def why_not_started(record: Record) -> str:
    stop = record.first(ev.CampaignStopped)
    return f"never started: {stop.reason if stop else 'the campaign was interrupted'}"


@check("trials.passed")
def enough_trials_passed(record: Record) -> Finding:
    """Unknown trials count against the lower bound and for the upper, so they can never decide."""
    planned = record.first(ev.CampaignPlanned)
    if planned is None:
        return unknown("no trial was planned")
    seen, target = tally(record), planned.min_pass_rate
    counts = f"{seen.ok:,} of {count(seen.planned, 'trial')} ok, {seen.fail:,} fail, {seen.unknown:,} unknown"
    if target is not None:
        if seen.lower_bound >= target:
            return ok(f"{counts}: the lower bound {seen.lower_bound:.4f} clears {target:g}", planned)
        if seen.upper_bound < target:
            return fail(f"{counts}: the upper bound {seen.upper_bound:.4f} is below {target:g}", planned)
        if stop := record.first(ev.CampaignStopped):
            return unknown(f"{counts}; stopped early: {stop.reason}", stop, hint=_AFTER_A_STOP)
        larger = trials_to_settle(seen, target)
        hint = "Run a new, larger campaign." if larger else "Put right the commonest cause, then run a new campaign."
        bounds = f"the bounds {seen.lower_bound:.4f} and {seen.upper_bound:.4f} do not decide on {target:g}"
        return unknown(f"{counts}: {bounds}; {_to_settle(seen, target)}", planned, hint=hint)
    if seen.ok == seen.planned:
        return ok(f"{counts}, which shows a pass rate above {int(seen.lower_bound * 1000) / 1000}", planned)
    worst = record.all(ev.TrialEnded, verdict="fail" if seen.fail else "unknown")
    stop = None if seen.fail else record.first(ev.CampaignStopped)
    cause = f"stopped early: {stop.reason}" if stop else f"trial {worst[0].number}: {worst[0].cause}" if worst else ""
    hint = _AFTER_A_STOP if stop or not worst else look_at(worst[0])
    return (fail if seen.fail else unknown)(
        f"{counts}; {cause or why_not_started(record)}", *worst[:1], stop, hint=hint
    )


def look_at(trial: ev.TrialEnded) -> str:
    if trial.folder:
        return f"Look at it with: qualify report DIR/{trial.folder} --timeline"
    return "Read that worker's own log, then run a new campaign."


def trials_to_settle(seen: TrialCounts, target: float) -> int | None:
    return stats.trials_to_settle(seen.ok / (seen.ok + seen.fail), target) if seen.ok + seen.fail else None


def _to_settle(seen: TrialCounts, target: float) -> str:
    needed = trials_to_settle(seen, target)
    if needed is None:
        return "no number of trials like these would settle it"
    return f"about {count(needed, 'trial')} would settle it at this rate" + ", if none is unknown" * bool(seen.unknown)


def _in_every_trial(record: Record, check_id: str, holds: str) -> Finding:
    """A violation in one trial fails the campaign at any pass rate."""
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
    spent = f"{dollars(record.committed_nanousd / 1e9)} of {dollars(record.start.limit_nanousd / 1e9)}"
    found = _in_every_trial(record, "limits.held", f"{spent} in all, and each trial within its own limits")
    if found.verdict == "ok" and record.committed_nanousd > record.start.limit_nanousd:
        return fail(f"{spent} was committed", record.last(ev.TrialEnded))
    return found


@check("shutdown.clean", variant="trials", static=True)
def no_trial_left_anything(record: Record) -> Finding:
    if (end := record.last(ev.RunEnded)) and end.leftovers:
        return fail(f"left behind: {', '.join(end.leftovers)}", end)
    return _in_every_trial(record, "shutdown.clean", "no trial that shut down left anything open")
