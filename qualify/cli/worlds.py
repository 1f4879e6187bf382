"""The `qualify worlds` command."""

from typing import Annotated

import typer

from qualify.base.text import one_line
from qualify.cli.flags import JsonFlag
from qualify.cli.running import stop_on_signal
from qualify.cli.show import say, say_json, show_table


def worlds(
    context: typer.Context,
    world: Annotated[
        str | None, typer.Argument(metavar="[NAME|FILE]", help="A world to print, or a file to check.")
    ] = None,
    as_json: JsonFlag = False,
) -> int:
    """List, print or check the worlds that built-in agents run in.

    A world is a TOML file that names some agents, called residents, and gives each its instructions.
    """
    from qualify.inspection.worlds import check_world, list_worlds
    from qualify.world.spec import built_in_worlds

    stop_on_signal(context)
    found = list_worlds() if world is None else [check_world(world)]
    path = built_in_worlds().get(world or "")
    if as_json:
        text = {"text": path.read_text()} if path else {}
        say_json({"verdict": "ok", "worlds": found, **text})
    elif path:
        say(path.read_text().rstrip())
    elif world is None:
        show_table((each["name"], each["description"]) for each in found)
    else:
        note = "" if found[0]["handoff"] else "; it has no holder, so it is not for a handoff"
        say(one_line(f"ok: {world} has the residents {', '.join(found[0]['residents'])}{note}"))
    return 0
