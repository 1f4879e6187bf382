"""`qualify meter`."""

from functools import partial
from typing import TYPE_CHECKING

import typer

from qualify.cli.flags import CommandArgument, JsonFlag, drive, run_flags
from qualify.cli.show import show_report
from qualify.run.options import Breaking, Options, Taping

if TYPE_CHECKING:
    from qualify.campaign.planning import Campaign


@run_flags()
def meter(
    context: typer.Context,
    options: Options,
    campaign: "Campaign",
    taping: Taping,
    breaking: Breaking,
    command: CommandArgument,
    as_json: JsonFlag = False,
) -> int:
    """Run any command under a hard budget, attempt cap and deadline."""
    from qualify.campaign.commands import run_planned
    from qualify.workloads.meter.job import plan_meter

    job = partial(run_planned, options, partial(plan_meter, command=command), campaign, taping, breaking)
    return show_report(drive(context, job, live=campaign.is_wanted), as_json)
