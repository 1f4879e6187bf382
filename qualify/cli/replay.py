"""The `qualify replay` command."""

import json
from typing import Any

import typer

from qualify.cli.flags import ContentFlag, JsonFlag, RunArgument, WorldFlag
from qualify.cli.running import stop_on_signal
from qualify.cli.show import say, show_verdict


def replay(
    context: typer.Context,
    directory: RunArgument,
    world: WorldFlag = None,
    include_content: ContentFlag = False,
    as_json: JsonFlag = False,
) -> int:
    """Run a handoff again offline, and find where it first differs.

    It runs the logic of the world and of the built-in agents. To replay your own crew, use --replay on scenario or
    meter.
    """
    from qualify.inspection.replay import replay

    stop_on_signal(context)
    result = replay(directory, world, include_content=include_content)
    if not as_json:
        _show_differences(result, include_content=include_content)
    return show_verdict(result, as_json)


def _show_differences(result: dict[str, Any], *, include_content: bool) -> None:
    """Print how the replay's set-up differs from the run's, and the first step at which the two went apart."""
    for difference in result["differences"]:
        say(f"Note: {difference}")
    if result["command"]:
        say(f"This replays it, with no key and at no cost:\n\n  {result['command']}\n")
    if found := result["divergence"]:
        say(f"Step {found['step_id']}, {found['actor']}, {found['field']}:")
        for side in ("recorded", "replayed"):
            say(f"  {side}: {json.dumps(found[side], ensure_ascii=False)}")
        if not include_content and "of content, digest" in str(found):
            say("  Add --include-content to see the text.")
