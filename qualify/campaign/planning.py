"""Planning a campaign and running it. A resumed one must ask for the same as it did before."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from qualify.base.errors import UsageError
from qualify.base.flags import only
from qualify.base.text import dollars
from qualify.campaign.admission import warn_of_a_small_budget
from qualify.campaign.options import CampaignOptions
from qualify.campaign.placing import check_placing, place_trials
from qualify.campaign.resuming import ResumeState, put_last_sitting_away, read_resume_state
from qualify.campaign.rubric import CampaignRubric
from qualify.campaign.running import CaseJobs, CaseJobsPlanner
from qualify.campaign.trials import campaign_job
from qualify.checks import Rubric
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.report.model import Report
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.reports import reopen
from qualify.run.settings import differences, settings_of
from qualify.run.setup import WorkerOptions
from qualify.run.supervisor import Supervisor
from qualify.workloads.catalog import RUBRICS

MOST_TRIALS = 1_000_000
DEFAULT_CONCURRENCY = 10


class CampaignPlan(NamedTuple):
    """A campaign that is ready to start."""

    jobs: CaseJobs
    planned: ev.CampaignPlanned
    resumed: ResumeState | None


async def run_trials(
    options: Options, plan_cases: CaseJobsPlanner, campaign: CampaignOptions, supervisor: Supervisor
) -> Report:
    """Run the same case as often as `campaign` says, under one budget."""
    plan = plan_campaign(options, plan_cases, campaign, CampaignRubric())
    warn_of_a_small_budget(plan.jobs.setup, plan.planned.trials, supervisor)
    left = plan.planned.trials - (len(plan.resumed.trials) if plan.resumed else 0)
    async with place_trials(
        options, plan.jobs, campaign, supervisor, at_once=DEFAULT_CONCURRENCY, trials=left
    ) as make_runner:
        job = campaign_job(plan.jobs, plan.planned, make_runner, plan.resumed)
        return await execute_campaign(plan, job, supervisor)


def plan_campaign(
    options: Options, plan_cases: CaseJobsPlanner, campaign: CampaignOptions, rubric: Rubric
) -> CampaignPlan:
    """Plan a new campaign, or the rest of one. Raises UsageError if a resume asks for something else than it did."""
    resumed = read_resume_state(options.directory, RUBRICS | {rubric.name: rubric}) if campaign.resume else None
    if resumed and campaign.keep_budget:
        options = replace(options, budget_usd=resumed.start.limit_nanousd / NANO)
    check_placing(campaign)
    options = WorkerOptions(**vars(only(Options, options)), needs_key=campaign.scheduler is None)
    jobs = plan_cases(options)
    if why := jobs.job.why_only_once:
        raise UsageError(why)
    planned = _planned_event(jobs, campaign, resumed)
    if resumed:
        # To choose the size or the bar after a look at the results would void the bounds.
        if changed := differences(resumed.planned.campaign_settings, planned.campaign_settings):
            raise UsageError(f"--resume needs the campaign's own flags, and this differs in: {', '.join(changed)}")
        if resumed.spent_nanousd > jobs.setup.limit_nanousd:
            spent = dollars(resumed.spent_nanousd / NANO)
            raise UsageError(f"the campaign has already committed {spent}: raise --budget-usd")
    return CampaignPlan(jobs, planned, resumed)


async def execute_campaign(plan: CampaignPlan, job: Job, supervisor: Supervisor) -> Report:
    """Run a campaign's own job, and write the pages that its report links to.

    --max-attempts and --deadline hold for each trial, so the campaign itself runs without them.
    """
    setup = plan.jobs.setup
    unlimited = replace(setup, options=replace(setup.options, max_attempts=None, deadline=None))
    report = await execute_run(unlimited, job, supervisor, put_last_sitting_away if plan.resumed else None)
    for part in report.parts:
        for folder in part.linked_runs(report):
            reopen(Path(report.directory, folder), RUBRICS)
    return report


def _planned_event(jobs: CaseJobs, campaign: CampaignOptions, resumed: ResumeState | None) -> ev.CampaignPlanned:
    """Return the event that says what the campaign is to run. A resume keeps its size and rate if none is given."""
    trials = campaign.trials
    rate = campaign.min_pass_rate
    if resumed and trials is None:
        trials = resumed.planned.trials
    if resumed and rate is None:
        rate = resumed.planned.min_pass_rate
    if trials is None or not 1 <= trials <= MOST_TRIALS:
        raise UsageError(f"--trials must be given, from 1 to {MOST_TRIALS:,}")
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"--min-pass-rate must be between 0 and 1 (without it, every trial must pass); got {rate}")
    job = jobs.job
    return ev.CampaignPlanned(
        trials=trials,
        min_pass_rate=rate,
        trial_job=job.rubric.name,
        settings=settings_of(jobs.setup, job),
        rules=dict(job.rules),
        facts=dict(job.facts),
    )
