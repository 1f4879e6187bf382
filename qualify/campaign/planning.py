"""What a campaign is to run, held against what it was before it was interrupted."""

from dataclasses import dataclass, replace
from pathlib import Path

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import dollars
from qualify.campaign.placing import check_placing, placed
from qualify.campaign.resuming import Earlier, put_last_sitting_away, read_earlier
from qualify.campaign.steering import warn_of_a_small_budget
from qualify.campaign.trials import campaign_job
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO, Price
from qualify.report.model import Report
from qualify.run.conduct import Plan, conduct
from qualify.run.job import Job
from qualify.run.options import Options, only
from qualify.run.reports import reopen
from qualify.run.setup import Setup, SplitOptions
from qualify.run.supervisor import Supervisor
from qualify.workloads.catalog import RUBRICS
from qualify.workloads.negative.rubric import negative_run_passed


@dataclass(frozen=True)
class Campaign:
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
    plan: Plan,
    campaign: Campaign,
    supervisor: Supervisor | None = None,
    more_settings: Json | None = None,
) -> Report:
    supervisor = supervisor or Supervisor()
    setup, trial, planned, earlier = plan_campaign(options, plan, campaign, more_settings)
    warn_of_a_small_budget(setup, planned.trials, supervisor)
    left = planned.trials - len(earlier.trials if earlier else ())
    async with placed(options, setup, trial, campaign, supervisor, at_once=10, trials=left) as where:
        return await conduct_campaign(setup, campaign_job(setup, trial, planned, where, earlier), earlier, supervisor)


def plan_campaign(
    options: Options, plan: Plan, campaign: Campaign, more_settings: Json | None = None
) -> tuple[Setup, Job, ev.CampaignPlanned, Earlier | None]:
    earlier = read_earlier(options.directory) if campaign.resume else None
    if earlier and campaign.keep_budget:
        options = replace(options, budget_usd=earlier.start.limit_nanousd / NANO)
    check_placing(campaign)
    setup, trial = plan(SplitOptions(**vars(only(Options, options)), needs_key=campaign.scheduler is None))
    if negative_run_passed.id in trial.plan:
        raise UsageError("--negative-control goes with one handoff, not with --trials")
    planned = _plan(setup, trial, campaign, earlier, more_settings or {})
    if earlier and earlier.spent_nanousd > setup.limit_nanousd:
        raise UsageError(
            f"the campaign has already committed {dollars(earlier.spent_nanousd / NANO)}: raise --budget-usd"
        )
    return setup, trial, planned, earlier


async def conduct_campaign(setup: Setup, job: Job, earlier: Earlier | None, supervisor: Supervisor) -> Report:
    unlimited = replace(setup, options=replace(setup.options, max_attempts=None, deadline=None))
    report = await conduct(unlimited, job, supervisor, put_last_sitting_away if earlier else None)
    linked = [folder for cause in report.trials.causes[:20] for folder in cause.trials[:1]] if report.trials else []
    for folder in (*linked, *(fault.directory for fault in report.faults or [])):  # The pages that its page links to.
        if folder:
            reopen(Path(report.directory, folder), RUBRICS)
    return report


def _plan(
    setup: Setup, trial: Job, campaign: Campaign, earlier: Earlier | None, more_settings: Json
) -> ev.CampaignPlanned:
    trials, rate = campaign.trials, campaign.min_pass_rate
    if earlier:
        trials = earlier.planned.trials if trials is None else trials
        rate = earlier.planned.min_pass_rate if rate is None else rate
    if trials is None or not 1 <= trials <= 10**6:
        raise UsageError("--trials must be given, from 1 to 1,000,000")
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"--min-pass-rate must be between 0 and 1 (without it, every trial must pass); got {rate}")
    route, options = setup.route, setup.options
    named = ("base_url", "api", "model", "max_output_tokens", "cap_field", "extra_body")
    values = {f"--{name.replace('_', '-')}": route.record()[name] for name in named} | {
        "--rehearse": setup.replay or setup.rehearsal,
        "--script": setup.script and setup.script.model_dump(),
        "--world or the command": [trial.rubric.name, trial.subject, trial.plan, list(trial.command)],
        "--agent": {name: own.model for name, own in setup.agents.items()},
        "--price": None if route.listing else _rates(route.price),  # A newer price list must not cost a campaign.
        "--model-price": sorted(options.model_price),
        "--allow-model": sorted(options.allow_model),
        "--model-alias": route.aliases,
        "--allow-field": route.allowed_fields,
        "--max-attempts": options.max_attempts,
        "--deadline": options.deadline and float(options.deadline),
    }
    settings = {flag: jsonio.digest(value)[:12] for flag, value in (values | more_settings).items()}
    planned = ev.CampaignPlanned(
        trials=trials, min_pass_rate=rate, trial_job=trial.rubric.name, settings=settings, rules=dict(trial.rules)
    )
    if earlier:  # Choosing the size or the bar after a look at the results would void the bounds.
        then, now = (
            {**p.settings, "--trials": p.trials, "--min-pass-rate": p.min_pass_rate} for p in (earlier.planned, planned)
        )
        if "--allow-model" not in then:
            then |= _format_1_settings(earlier.start.route, is_listed=route.listing is not None)
        if changed := [name for name in then | now if now.get(name) != then.get(name)]:
            raise UsageError(f"--resume needs the campaign's own flags, and this differs in: {', '.join(changed)}")
    return planned


def _rates(price: Price) -> Json:
    return {name: rate for name, rate in vars(price).items() if name.endswith("_per_mtok")}


def _format_1_settings(route: Json, *, is_listed: bool) -> dict[str, str]:
    """Format 1 held a campaign to the listed prices of its day."""
    values = {
        "--agent": route["agents"],
        "--price": None if is_listed else route["price"],
        "--model-price": [],
        "--allow-model": [],
    }
    return {flag: jsonio.digest(value)[:12] for flag, value in values.items()}
