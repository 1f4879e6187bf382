"""The `qualify export` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qualify.base.text import one_line
from qualify.cli.flags import ContentFlag, JsonFlag
from qualify.cli.running import stop_on_signal
from qualify.cli.show import say, say_json

RunsArgument = Annotated[list[Path], typer.Argument(metavar="DIR...", help="A run, or a folder with runs below it.")]
FormatFlag = Annotated[
    Literal["jsonl", "parquet", "otlp"], typer.Option("--format", help="JSON lines, a Parquet table, or traces.")
]
RowsFlag = Annotated[
    Literal["runs", "steps", "items", "cases"] | None,
    typer.Option(help="A row for each run, step, benchmark item or case. Default: steps in jsonl, runs in parquet."),
]
OutFlag = Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")]


def export(
    context: typer.Context,
    directories: RunsArgument,
    format_name: FormatFlag,
    out: OutFlag,
    rows: RowsFlag = None,
    include_content: ContentFlag = False,
    as_json: JsonFlag = False,
) -> int:
    """Write runs as tables of outcomes, steps or scores, or as traces."""
    from qualify.inspection.export import export_runs

    stop_on_signal(context)
    result = export_runs(directories, format_name, out, include_content=include_content, rows=rows)
    if as_json:
        say_json(result.to_dict())
    else:
        say(one_line(result.summary, 1000))
    return 0
