"""`qualify meter`."""

import typer

from qualify.cli.flags import (
    CommandArgument,
    JsonFlag,
    drive,
    run_flags,
)
from qualify.cli.show import show_report
from qualify.run.options import Options


@run_flags()
def meter(context: typer.Context, options: Options, command: CommandArgument, as_json: JsonFlag = False) -> int:
    """Run any command under a hard budget, attempt cap and deadline."""
    from qualify.workloads.meter.job import run_meter

    return show_report(drive(context, lambda supervisor: run_meter(options, command, supervisor), live=False), as_json)
