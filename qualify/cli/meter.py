"""`qualify meter`."""

from functools import partial

import typer

from qualify.campaign.options import CampaignOptions
from qualify.cli.flags import CommandArgument, JsonFlag, drive, run_flags
from qualify.cli.show import show_report
from qualify.faults.options import FaultOptions
from qualify.run.options import Options
from qualify.tapes.options import TapeOptions


@run_flags()
def meter(
    context: typer.Context,
    options: Options,
    campaign: CampaignOptions,
    tapes: TapeOptions,
    faults: FaultOptions,
    command: CommandArgument,
    as_json: JsonFlag = False,
) -> int:
    """Run any command under a hard budget, attempt cap and deadline."""
    from qualify.launch import launch
    from qualify.request import RunRequest
    from qualify.workloads.meter.job import plan_meter

    request = RunRequest(partial(plan_meter, command=command), options, campaign, tapes, faults)
    return show_report(drive(context, partial(launch, request), live=campaign.is_wanted), as_json)
