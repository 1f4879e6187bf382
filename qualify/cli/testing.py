"""Commands that put agents to the test."""

from typing import TYPE_CHECKING, Annotated

import typer

from qualify.cli.flags import CommandArgument, JsonFlag, WorldFlag, drive, run_flags
from qualify.cli.show import say, say_json, show_report

if TYPE_CHECKING:
    from qualify.run.options import Options


@run_flags()
def handoff(context: typer.Context, options: "Options", world: WorldFlag = "handoff", as_json: JsonFlag = False) -> int:
    """Show whether two agents can pass a token to each other."""
    from qualify.jobs.handoff import run_handoff

    return show_report(drive(context, lambda control: run_handoff(options, world, control)), as_json)


@run_flags()
def meter(context: typer.Context, options: "Options", command: CommandArgument, as_json: JsonFlag = False) -> int:
    """Run any command under a hard budget, attempt cap and deadline."""
    from qualify.jobs.meter import run_meter

    return show_report(drive(context, lambda control: run_meter(options, command, control), live=False), as_json)


@run_flags()
def parity(
    context: typer.Context,
    options: "Options",
    command: CommandArgument,
    allow_unmetered: Annotated[
        bool, typer.Option("--allow-unmetered", help="Let the raw arm, which has no budget, call a remote upstream.")
    ] = False,
    as_json: JsonFlag = False,
) -> int:
    """Show that an eval suite gives the same results through the gateway.

    {junit} in CMD is replaced by the path to write results to.
    """
    from qualify.jobs.parity.arms import run_parity

    report, witness = drive(context, lambda c: run_parity(options, command, c, allow_unmetered=allow_unmetered))
    if as_json:
        say_json(witness)
    else:
        show_report(report, as_json)
        say(f"Witness: {report.directory}/witness.json")
    return report.exit_code
