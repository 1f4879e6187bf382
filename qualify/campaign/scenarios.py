"""Running a scenario file in whichever way was asked for."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.campaign.commands import run_planned
from qualify.campaign.planning import Campaign
from qualify.campaign.sweep import run_sweep
from qualify.report.model import Report
from qualify.run.options import Breaking, Options, Taping
from qualify.run.supervisor import Supervisor
from qualify.workloads.scenario.job import plan_scenario


async def run_scenario(
    options: Options,
    path: Path,
    campaign: Campaign,
    taping: Taping,
    breaking: Breaking,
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
        return await run_sweep(options, plan, campaign, taping, kinds, supervisor)
    return await run_planned(options, plan, campaign, taping, breaking, supervisor)
