"""Running a scenario file in whichever way was asked for."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.campaign.commands import run_planned
from qualify.campaign.planning import CampaignOptions
from qualify.report.model import Report
from qualify.run.options import FaultOptions, Options, TapeOptions
from qualify.run.supervisor import Supervisor
from qualify.sweep.running import run_sweep
from qualify.workloads.scenario.job import plan_scenario


async def run_scenario(
    options: Options,
    path: Path,
    campaign: CampaignOptions,
    tape_options: TapeOptions,
    breaking: FaultOptions,
    sweep: bool,
    kinds: Sequence[str] | None,
    supervisor: Supervisor | None = None,
) -> Report:
    plan = partial(plan_scenario, path=path)
    if kinds is not None and not sweep:
        raise UsageError("--kinds goes with --sweep")
    if sweep and breaking.inject:
        raise UsageError("--sweep injects each fault by itself, so it does not go with --inject")
    if sweep:
        return await run_sweep(options, plan, campaign, tape_options, kinds, supervisor)
    return await run_planned(options, plan, campaign, tape_options, breaking, supervisor)
