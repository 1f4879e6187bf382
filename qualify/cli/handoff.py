"""The `qualify handoff` command."""

from functools import partial
from typing import Annotated

import typer

from qualify.campaign.options import CampaignOptions
from qualify.cli.flags import AgentFlag, JsonFlag, WorldFlag, run_flags
from qualify.cli.running import run_with_progress
from qualify.cli.show import show_report
from qualify.run.options import Options


@run_flags()
def handoff(
    context: typer.Context,
    options: Options,
    campaign: CampaignOptions,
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
    as_json: JsonFlag = False,
) -> int:
    """Show whether two agents can pass a token to each other.

    With --trials, the budget is for the whole campaign, and --max-attempts and --deadline are for each trial.
    """
    from qualify.launch import launch
    from qualify.request import RunRequest
    from qualify.workloads.handoff.planning import Handoff, plan_handoff

    what = Handoff(world, command or (), agent or (), negative_control, rehearse_tool or ())
    request = RunRequest(partial(plan_handoff, what=what), options, campaign)
    shares_the_terminal = bool(command) and not campaign.is_wanted
    report = run_with_progress(context, partial(launch, request), live=not shares_the_terminal)
    return show_report(report, as_json)
