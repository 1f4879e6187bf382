"""What a campaign is to run, held against what it was before it was interrupted."""

from dataclasses import dataclass, replace
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import dollars
from qualify.campaign.admission import warn_of_a_small_budget
from qualify.campaign.placing import check_placing, placed
from qualify.campaign.resuming import ResumeState, put_last_sitting_away, read_earlier
from qualify.campaign.trials import campaign_job
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.report.model import Report
from qualify.run.execution import Planner, execute_run
from qualify.run.job import Job
from qualify.run.options import Options, only
from qualify.run.reports import reopen
from qualify.run.settings import SUBJECT, differences, digests_of, settings_of
from qualify.run.setup import Setup, WorkerOptions
from qualify.run.supervisor import Supervisor
from qualify.workloads.catalog import RUBRICS
from qualify.workloads.negative.rubric import negative_run_passed


@dataclass(frozen=True)
class CampaignOptions:
    trials: int | None = None  # None only with `resume`.
    concurrency: int | None = None
    min_pass_rate: float | None = None
    resume: bool = False
    keep_budget: bool = False  # On resuming, take the budget from the campaign and not from the options.
    workers: int | None = None
    scheduler: str | None = None
    may_fork: bool = False  # Without `workers`. Only qualify's own command may, since a library's host has its threads.

    @property
    def is_wanted(self) -> bool:
        return self.resume or (self.trials, self.min_pass_rate, self.workers, self.scheduler) != (None,) * 4


async def run_trials(
    options: Options,
    plan: Planner,
    campaign: CampaignOptions,
    supervisor: Supervisor | None = None,
) -> Report:
    supervisor = supervisor or Supervisor()
    setup, trial, planned, earlier = plan_campaign(options, plan, campaign)
    warn_of_a_small_budget(setup, planned.trials, supervisor)
    left = planned.trials - len(earlier.trials if earlier else ())
    async with placed(options, setup, trial, campaign, supervisor, at_once=10, trials=left) as where:
        return await execute_campaign(setup, campaign_job(setup, trial, planned, where, earlier), earlier, supervisor)


def plan_campaign(
    options: Options, plan: Planner, campaign: CampaignOptions
) -> tuple[Setup, Job, ev.CampaignPlanned, ResumeState | None]:
    earlier = read_earlier(options.directory) if campaign.resume else None
    if earlier and campaign.keep_budget:
        options = replace(options, budget_usd=earlier.start.limit_nanousd / NANO)
    check_placing(campaign)
    setup, trial = plan(WorkerOptions(**vars(only(Options, options)), needs_key=campaign.scheduler is None))
    if negative_run_passed.id in trial.check_ids:
        raise UsageError("--negative-control goes with one handoff, not with --trials")
    planned = _plan(setup, trial, campaign, earlier)
    if earlier and earlier.spent_nanousd > setup.limit_nanousd:
        raise UsageError(
            f"the campaign has already committed {dollars(earlier.spent_nanousd / NANO)}: raise --budget-usd"
        )
    return setup, trial, planned, earlier


async def execute_campaign(setup: Setup, job: Job, earlier: ResumeState | None, supervisor: Supervisor) -> Report:
    unlimited = replace(setup, options=replace(setup.options, max_attempts=None, deadline=None))
    report = await execute_run(unlimited, job, supervisor, put_last_sitting_away if earlier else None)
    linked = [folder for cause in report.trials.causes[:20] for folder in cause.trials[:1]] if report.trials else []
    for folder in (*linked, *(fault.directory for fault in report.faults or [])):  # The pages that its page links to.
        if folder:
            reopen(Path(report.directory, folder), RUBRICS)
    return report


def _plan(setup: Setup, trial: Job, campaign: CampaignOptions, earlier: ResumeState | None) -> ev.CampaignPlanned:
    trials, rate = campaign.trials, campaign.min_pass_rate
    if earlier:
        trials = earlier.planned.trials if trials is None else trials
        rate = earlier.planned.min_pass_rate if rate is None else rate
    if trials is None or not 1 <= trials <= 10**6:
        raise UsageError("--trials must be given, from 1 to 1,000,000")
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"--min-pass-rate must be between 0 and 1 (without it, every trial must pass); got {rate}")
    settings = settings_of(setup, trial)
    planned = ev.CampaignPlanned(
        trials=trials,
        min_pass_rate=rate,
        trial_job=trial.rubric.name,
        settings=settings,
        rules=dict(trial.rules),
        facts=dict(trial.facts),
    )
    if earlier:  # Choosing the size or the bar after a look at the results would void the bounds.
        then = earlier.planned.campaign_settings
        if "--allow-model" not in then:
            then |= _format_1_settings(earlier.start.route, is_listed=setup.route.listing is not None)
        if changed := differences(then, planned.campaign_settings):
            if {"--inject", "--replay"} & set(changed):  # Each adds a check to the plan, which is part of the subject.
                changed = [flag for flag in changed if flag != SUBJECT]
            raise UsageError(f"--resume needs the campaign's own flags, and this differs in: {', '.join(changed)}")
    return planned


def _format_1_settings(route: Json, *, is_listed: bool) -> dict[str, str]:
    """Format 1 held a campaign to the listed prices of its day."""
    values = {
        "--agent": route["agents"],
        "--price": None if is_listed else route["price"],
        "--model-price": [],
        "--allow-model": [],
    }
    return digests_of(values)
