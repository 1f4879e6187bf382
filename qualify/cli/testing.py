"""Commands that put agents to the test."""

from typing import TYPE_CHECKING, Annotated

import typer

from qualify.cli.flags import (
    AgentFlag,
    CommandArgument,
    ConcurrencyFlag,
    JsonFlag,
    WorldFlag,
    drive,
    interruptible,
    run_flags,
)
from qualify.cli.show import say, say_json, show_report, table
from qualify.text import one_line

if TYPE_CHECKING:
    from qualify.run.options import Options


@run_flags()
def handoff(
    context: typer.Context,
    options: "Options",
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- CMD", help="Your own crew, in place of a world.")
    ] = None,
    world: WorldFlag = None,
    agent: AgentFlag = None,
    negative_control: Annotated[
        bool, typer.Option("--negative-control", help="Repeat with the holder cut off; the token must not appear.")
    ] = False,
    rehearse_tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A crew's tool that the scripted model may call.")
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="Run N handoffs under the one budget.")] = None,
    concurrency: ConcurrencyFlag = 10,
    min_pass_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="Pass if the lower bound clears this. Default: all must pass.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the campaign in --directory.")] = False,
    as_json: JsonFlag = False,
) -> int:
    """Show whether two agents can pass a token to each other.

    With --trials, the budget is for the whole campaign, and --max-attempts and --deadline are for each trial.
    """
    from qualify.jobs.handoff import Handoff, run_handoff
    from qualify.jobs.trials import Campaign, run_trials

    what = Handoff(world, command or (), agent or (), negative_control, rehearse_tool or ())
    source = context.get_parameter_source("budget_usd")
    campaign = Campaign(trials, concurrency, min_pass_rate, resume, keep_budget=not source or source.name == "DEFAULT")
    if campaign.is_wanted:
        return show_report(drive(context, lambda control: run_trials(options, what, campaign, control)), as_json)
    return show_report(drive(context, lambda control: run_handoff(options, what, control), live=not command), as_json)


def worlds(
    context: typer.Context,
    world: Annotated[
        str | None, typer.Argument(metavar="[NAME|FILE]", help="A world to print, or a file to check.")
    ] = None,
    as_json: JsonFlag = False,
) -> int:
    """List the built-in worlds, print one to start from, or check a file without running it."""
    from qualify.jobs.worlds import check_world, list_worlds
    from qualify.world.spec import built_in_worlds

    interruptible(context)
    found = list_worlds() if world is None else [check_world(world)]
    path = built_in_worlds().get(world or "")
    if as_json:
        say_json({"verdict": "ok", "worlds": found, **({"text": path.read_text()} if path else {})})
    elif path:
        say(path.read_text().rstrip())
    elif world is None:
        table((each["name"], each["description"]) for each in found)
    else:
        note = "" if found[0]["handoff"] else "; it has no holder, so it is not for a handoff"
        say(one_line(f"ok: {world} has the residents {', '.join(found[0]['residents'])}{note}"))
    return 0


@run_flags()
def meter(context: typer.Context, options: "Options", command: CommandArgument, as_json: JsonFlag = False) -> int:
    """Run any command under a hard budget, attempt cap and deadline."""
    from qualify.jobs.meter import run_meter

    return show_report(drive(context, lambda control: run_meter(options, command, control), live=False), as_json)


@run_flags()
def parity(
    context: typer.Context,
    options: "Options",
    command: CommandArgument,
    allow_unmetered: Annotated[
        bool, typer.Option("--allow-unmetered", help="Let the raw arm, which has no budget, call a remote upstream.")
    ] = False,
    as_json: JsonFlag = False,
) -> int:
    """Show that an eval suite gives the same results through the gateway.

    {junit} in CMD is replaced by the path to write results to.
    """
    from qualify.jobs.parity.arms import run_parity

    report, witness = drive(context, lambda c: run_parity(options, command, c, allow_unmetered=allow_unmetered))
    if as_json:
        say_json(witness)
    else:
        show_report(report, as_json)
        say(f"Witness: {report.directory}/witness.json")
    return report.exit_code
