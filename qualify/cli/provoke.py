"""The `qualify provoke` command."""

from pathlib import Path
from typing import Annotated

import typer

from qualify.cli.flags import JsonFlag, LiveFlag, run_flags
from qualify.cli.running import run_with_progress
from qualify.cli.show import show_report
from qualify.run.options import Options


@run_flags(deadline=None)
def provoke(
    context: typer.Context,
    options: Options,
    gate: Annotated[Path | None, typer.Option(metavar="FILE", help="Provoke this gate's steps instead.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every built-in check, not only the handoff's.")] = False,
    live: LiveFlag = False,
    as_json: JsonFlag = False,
) -> int:
    """Show that each check can fail, by breaking a run on purpose."""
    from qualify.provoke.job import provoke_gate, run_provoke

    if gate:
        report = run_with_progress(context, lambda supervisor: provoke_gate(options, gate, supervisor, live=live))
    else:
        report = run_with_progress(context, lambda supervisor: run_provoke(options, supervisor, everything=everything))
    return show_report(report, as_json)
