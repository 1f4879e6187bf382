"""Running a user's own command, with any tape and faults. A handoff has neither, and need not import them."""

from dataclasses import replace
from functools import partial

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.campaign.planning import CampaignOptions, run_trials
from qualify.faults.injecting import parse_faults
from qualify.report.model import Report
from qualify.run.execution import Planner, execute_run
from qualify.run.job import Job
from qualify.run.options import FaultOptions, Options, TapeOptions, only
from qualify.run.settings import flags_of
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.tapes.replaying import with_tape
from qualify.workloads.catalog import RUBRICS


async def run_planned(
    options: Options,
    plan: Planner,
    campaign: CampaignOptions,
    tape_options: TapeOptions,
    breaking: FaultOptions,
    supervisor: Supervisor | None = None,
) -> Report:
    """A user's own command: once, unless a campaign is wanted."""
    if campaign.is_wanted and tape_options.record:
        raise UsageError("--record goes with one run; each trial's directory serves as a tape")
    faults = parse_faults(breaking.inject)
    flags = (
        flags_of(only(TapeOptions, tape_options))
        | flags_of(only(FaultOptions, breaking))
        | {"--inject": sorted(faults.items())}
    )
    plan = partial(as_asked, partial(with_tape, plan, tape_options, faults, RUBRICS), flags, options.model)
    if campaign.is_wanted:
        return await run_trials(options, plan, campaign, supervisor)
    return await execute_run(*plan(options), supervisor)


def as_asked(plan: Planner, flags: Json, named_model: str | None, options: Options) -> tuple[Setup, Job]:
    """Plan a job that knows what the user typed. A tape or a campaign may have filled in the options since."""
    setup, job = plan(options)
    again = partial(as_asked, job.replan or plan, flags, named_model)
    return setup, replace(job, flags={**job.flags, **flags}, named_model=named_model, replan=again)
