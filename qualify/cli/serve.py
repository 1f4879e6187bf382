"""The `qualify serve` command."""

from typing import Annotated

import typer

from qualify.cli.flags import AgentFlag, JsonFlag, run_flags
from qualify.cli.running import run_with_progress
from qualify.cli.show import show_report
from qualify.run.options import Options


@run_flags(deadline=None, max_attempts=None)
def serve(
    context: typer.Context,
    options: Options,
    world: Annotated[str, typer.Option(metavar="NAME|FILE", help="A built-in world or a world file.")] = "handoff",
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen. There is no TLS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="The port; 0 picks a free one.")] = 0,
    agent: AgentFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Serve a world of agents over OpenAI's API, until stopped."""
    from qualify.workloads.serve.job import run_serve

    report = run_with_progress(
        context,
        lambda supervisor: run_serve(options, world, supervisor, host=host, port=port, agents=agent or ()),
        live=False,
    )
    return show_report(report, as_json)
