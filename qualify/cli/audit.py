"""The `qualify audit` command."""

from pathlib import Path
from typing import Annotated

import typer

from qualify.base.text import one_line
from qualify.cli.flags import JsonFlag
from qualify.cli.running import stop_on_signal
from qualify.cli.show import paint, say, say_json

PathsArgument = Annotated[list[Path], typer.Argument(metavar="PATH...", help="A Markdown file, or a folder of them.")]


def audit(context: typer.Context, paths: PathsArgument, as_json: JsonFlag = False) -> int:
    """Check the commits, paths and done claims in status documents."""
    from qualify.inspection.audit import run

    stop_on_signal(context)
    result = run(paths)
    if as_json:
        say_json(result.to_dict())
        return result.exit_code
    for finding in result.findings:
        verdict = paint(finding.verdict, finding.verdict)
        say(f"{one_line(finding.location, 1000)}: {verdict}: {one_line(finding.message, 1000)}")
    say(f"{paint(result.verdict, result.verdict)}: {result.summary}")
    return result.exit_code
