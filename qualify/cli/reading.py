"""Commands that read finished runs."""

import json
from pathlib import Path
from typing import Annotated

import typer

from qualify.cli.flags import ContentFlag, JsonFlag, LedgerFlag, WorldFlag, interruptible
from qualify.cli.show import say, show_report, show_timeline, show_verdict

RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run's directory.")]


def report(
    context: typer.Context,
    directory: RunArgument,
    timeline: Annotated[bool, typer.Option("--timeline", help="Also tell the run step by step.")] = False,
    include_content: ContentFlag = False,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Grade a run's evidence again, and exit as the run would."""
    from qualify.report.build import scrubber
    from qualify.report.timeline import build_timeline
    from qualify.run.reports import reopen

    graded, run = reopen(directory, interruptible(context), include_content=include_content, ledger=ledger)
    if (timeline or include_content) and not as_json:
        show_timeline(build_timeline(run, graded.cause_events, scrubber(run), include_content=include_content))
    return show_report(graded, as_json)


def replay(
    context: typer.Context,
    directory: RunArgument,
    world: WorldFlag = None,
    include_content: ContentFlag = False,
    as_json: JsonFlag = False,
) -> int:
    """Run the world's and the residents' logic again, offline, and find the first divergence."""
    from qualify.jobs.replay import replay

    interruptible(context)
    result = replay(directory, world, include_content=include_content)
    if not as_json:
        for difference in result["differences"]:
            say(f"Note: {difference}")
        if found := result["divergence"]:
            say(f"Step {found['step_id']}, {found['actor']}, {found['field']}:")
            say(
                "\n".join(
                    f"  {side}: {json.dumps(found[side], ensure_ascii=False)}" for side in ("recorded", "replayed")
                )
            )
            if not include_content and "of content, digest" in str(found):
                say("  Add --include-content to see the text.")
    return show_verdict(result, as_json)
