"""`qualify handoff`."""

from functools import partial
from typing import Annotated

import typer

from qualify.cli.flags import (
    AgentFlag,
    ConcurrencyFlag,
    JsonFlag,
    WorldFlag,
    drive,
    run_flags,
)
from qualify.cli.show import show_report
from qualify.run.options import Options


@run_flags()
def handoff(
    context: typer.Context,
    options: Options,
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
    from qualify.campaign.planning import Campaign, run_trials
    from qualify.workloads.handoff.planning import Handoff, plan_handoff, run_handoff

    what = Handoff(world, command or (), agent or (), negative_control, rehearse_tool or ())
    source = context.get_parameter_source("budget_usd")
    campaign = Campaign(trials, concurrency, min_pass_rate, resume, keep_budget=not source or source.name == "DEFAULT")
    if campaign.is_wanted:
        return show_report(
            drive(
                context, lambda supervisor: run_trials(options, partial(plan_handoff, what=what), campaign, supervisor)
            ),
            as_json,
        )
    return show_report(
        drive(context, lambda supervisor: run_handoff(options, what, supervisor), live=not command), as_json
    )
