"""`qualify parity`."""

from typing import Annotated

import typer

from qualify.cli.flags import (
    CommandArgument,
    JsonFlag,
    drive,
    run_flags,
)
from qualify.cli.show import say, say_json, show_report
from qualify.run.options import Options


@run_flags()
def parity(
    context: typer.Context,
    options: Options,
    command: CommandArgument,
    allow_unmetered: Annotated[
        bool, typer.Option("--allow-unmetered", help="Let the raw arm, with no output cap, call a remote upstream.")
    ] = False,
    as_json: JsonFlag = False,
) -> int:
    """Show that metering does not change an eval suite's results.

    {junit} in CMD is replaced by the path to write results to.
    """
    from qualify.workloads.parity.arms import run_parity

    report, witness = drive(context, lambda c: run_parity(options, command, c, allow_unmetered=allow_unmetered))
    if as_json:
        say_json(witness)
    else:
        show_report(report, as_json)
        say(f"Witness: {report.directory}/witness.json")
    return report.exit_code
