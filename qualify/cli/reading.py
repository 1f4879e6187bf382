"""Commands that read finished runs."""

from pathlib import Path
from typing import Annotated

import typer

from qualify.cli.flags import ContentFlag, JsonFlag, LedgerFlag, interruptible
from qualify.cli.show import show_report

RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run's directory.")]


def report(
    context: typer.Context,
    directory: RunArgument,
    include_content: ContentFlag = False,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Grade a run's evidence again, and exit as the run would."""
    from qualify.run.reports import regrade

    return show_report(
        regrade(directory, interruptible(context), include_content=include_content, ledger=ledger), as_json
    )
