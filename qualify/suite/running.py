"""Running a suite as a campaign: each case once, or as often as --trials says."""

import itertools
from dataclasses import replace
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.campaign.admission import TrialAdmission, warn_of_a_small_budget
from qualify.campaign.placing import place_trials
from qualify.campaign.planning import DEFAULT_CONCURRENCY, MOST_TRIALS, CampaignPlan, execute_campaign, plan_campaign
from qualify.campaign.running import Trial
from qualify.campaign.trials import RunnerFactory, campaign_job
from qualify.checks import ids_of
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.supervisor import Supervisor
from qualify.suite.planning import Suite
from qualify.suite.results import runs_by_case
from qualify.suite.rubric import SuiteRubric
from qualify.suite.tapes import recording_cases


async def run_suite(suite: Suite, supervisor: Supervisor) -> Report:
    """Run a new suite, or the rest of one."""
    request = suite.request
    campaign = request.campaign
    if campaign.trials is None and not campaign.resume:
        if campaign.min_pass_rate is not None:
            raise UsageError("--min-pass-rate is the bar for each case's trials, so it needs --trials")
        campaign = replace(campaign, trials=1)
    plan = plan_campaign(request.options, request.plan_cases, campaign, SuiteRubric())
    if len(suite.runnable) * plan.planned.trials > MOST_TRIALS:
        raise UsageError(f"a suite's cases times --trials may be {MOST_TRIALS:,} at most")
    if request.tapes.record is not None and plan.planned.trials > 1:
        raise UsageError("--record goes with one run of each case; each trial's directory serves as a tape")

    left = sum(_runs_left(suite, plan).values())
    if not plan.jobs.setup.replay:
        warn_of_a_small_budget(plan.jobs.setup, left, supervisor)
    async with place_trials(
        request.options, plan.jobs, campaign, supervisor, at_once=DEFAULT_CONCURRENCY, trials=left
    ) as make_runner:
        job = suite_job(suite, plan, make_runner)
        if request.tapes.record is not None:
            job = recording_cases(plan.jobs.setup, job, Path(request.tapes.record), list(suite.runnable), suite.tapes)
        return await execute_campaign(plan, job, supervisor)


def suite_job(suite: Suite, plan: CampaignPlan, make_runner: RunnerFactory) -> Job:
    """Return the job of one sitting of a suite."""
    job = campaign_job(plan.jobs, plan.planned, make_runner, plan.resumed)

    def first_events(run: Run) -> list[ev.Event]:
        return [*job.first_events(run), replace(suite.planned)]

    async def work(run: Run) -> None:
        """Go round the cases, so that each has been tried if the budget runs out."""
        admission = TrialAdmission(run, plan.resumed)
        left = _runs_left(suite, plan)
        case_ids = (case_id for lap in range(plan.planned.trials) for case_id in left if left[case_id] > lap)
        numbers = itertools.count(max(admission.ended, default=0) + 1)
        trials = (Trial(next(numbers), suite.case(case_id)) for case_id in case_ids)
        admission.begin(plan.jobs.setup, sum(left.values()), "cases" if plan.planned.trials == 1 else "trials")
        await make_runner(admission).run(plan.jobs, trials, sum(left.values()))

    check_ids = ids_of(*SuiteRubric.checks)
    return replace(job, rubric=SuiteRubric(), check_ids=check_ids, first_events=first_events, work=work)


def _runs_left(suite: Suite, plan: CampaignPlan) -> dict[str, int]:
    """Return how often each case is still to run.

    A case that is run once is run again if an outage or a limit spoilt it. A trial is not: that would skew a rate.
    """
    trials = plan.planned.trials
    earlier = runs_by_case(plan.resumed.record) if plan.resumed else {}
    if trials == 1:
        earlier = {case_id: runs for case_id, runs in earlier.items() if not runs[-1].is_spoilt}
    return {case_id: trials - len(earlier.get(case_id, ())) for case_id in suite.runnable}
