"""The `qualify meter` command."""

from functools import partial

import typer

from qualify.campaign.options import CampaignOptions
from qualify.cli.flags import CommandArgument, JsonFlag, run_flags
from qualify.cli.running import run_with_progress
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
    report = run_with_progress(context, partial(launch, request), live=campaign.is_wanted)
    return show_report(report, as_json)
