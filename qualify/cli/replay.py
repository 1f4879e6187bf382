"""`qualify replay`."""

import json

import typer

from qualify.cli.flags import ContentFlag, JsonFlag, RunArgument, WorldFlag, interruptible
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

    interruptible(context)
    result = replay(directory, world, include_content=include_content)
    if not as_json:
        for difference in result["differences"]:
            say(f"Note: {difference}")
        if result["command"]:
            say(f"This replays it, with no key and at no cost:\n\n  {result['command']}\n")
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
