"""The `qualify report` command."""

from typing import Annotated

import typer

from qualify.cli.flags import ContentFlag, JsonFlag, LedgerFlag, RunArgument
from qualify.cli.running import stop_on_signal
from qualify.cli.show import show_report, show_timeline


def report(
    context: typer.Context,
    directory: RunArgument,
    timeline: Annotated[bool, typer.Option("--timeline", help="Tell the run step by step, and write nothing.")] = False,
    include_content: ContentFlag = False,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Grade a run's evidence again, and exit as the run would."""
    from qualify.inspection.stored import ALL_RUBRICS
    from qualify.report.timeline import RunStory
    from qualify.run.reports import reopen

    graded, record = reopen(
        directory,
        ALL_RUBRICS,
        stop_on_signal(context),
        include_content=include_content,
        ledger=ledger,
        write=not timeline,
    )
    if (timeline or include_content) and not as_json:
        show_timeline(RunStory(record, graded.cause_events, include_content=include_content))
    return show_report(graded, as_json)
