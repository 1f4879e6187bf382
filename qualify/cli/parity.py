"""The `qualify parity` command."""

from typing import Annotated

import typer

from qualify.cli.flags import CommandArgument, JsonFlag, run_flags
from qualify.cli.running import run_with_progress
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

    report, witness = run_with_progress(
        context, lambda supervisor: run_parity(options, command, supervisor, allow_unmetered=allow_unmetered)
    )
    if as_json:
        say_json(witness)
    else:
        show_report(report, as_json)
        say(f"Witness: {report.directory}/witness.json")
    return report.exit_code
