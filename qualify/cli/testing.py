"""Commands that put agents to the test."""

from typing import TYPE_CHECKING

import typer

from qualify.cli.flags import JsonFlag, WorldFlag, drive, run_flags
from qualify.cli.show import show_report

if TYPE_CHECKING:
    from qualify.run.options import Options


@run_flags()
def handoff(context: typer.Context, options: "Options", world: WorldFlag = "handoff", as_json: JsonFlag = False) -> int:
    """Show whether two agents can pass a token to each other."""
    from qualify.jobs.handoff import run_handoff

    return show_report(drive(context, lambda control: run_handoff(options, world, control)), as_json)
