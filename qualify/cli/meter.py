"""`qualify meter`."""

from functools import partial
from typing import TYPE_CHECKING

import typer

from qualify.cli.flags import CommandArgument, JsonFlag, drive, run_flags
from qualify.cli.show import show_report
from qualify.run.options import FaultOptions, Options, TapeOptions

if TYPE_CHECKING:
    from qualify.campaign.planning import CampaignOptions


@run_flags()
def meter(
    context: typer.Context,
    options: Options,
    campaign: "CampaignOptions",
    tape_options: TapeOptions,
    breaking: FaultOptions,
    command: CommandArgument,
    as_json: JsonFlag = False,
) -> int:
    """Run any command under a hard budget, attempt cap and deadline."""
    from qualify.campaign.commands import run_planned
    from qualify.workloads.meter.job import plan_meter

    job = partial(run_planned, options, partial(plan_meter, command=command), campaign, tape_options, breaking)
    return show_report(drive(context, job, live=campaign.is_wanted), as_json)
