"""The `qualify gate` command."""

from pathlib import Path
from typing import Annotated

import typer

from qualify.cli.flags import JsonFlag, LiveFlag, run_flags
from qualify.cli.running import run_with_progress
from qualify.cli.show import show_report
from qualify.run.options import Options


@run_flags(deadline=None)
def gate(
    context: typer.Context,
    options: Options,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A gate file.")],
    live: LiveFlag = False,
    as_json: JsonFlag = False,
) -> int:
    """Run your release steps and print a scorecard.

    Live steps share the model, the budget and the attempt cap that you give here.
    """
    from qualify.workloads.gate.job import run_gate

    report = run_with_progress(context, lambda supervisor: run_gate(options, file, supervisor, live=live))
    return show_report(report, as_json)
