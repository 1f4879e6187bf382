"""The `qualify scenario` command."""

import os
import select
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from qualify.base.errors import UsageError
from qualify.campaign.options import CampaignOptions
from qualify.cli.flags import JsonFlag, run_flags
from qualify.cli.help import DRAFT_EXAMPLE
from qualify.cli.running import run_with_progress
from qualify.cli.show import show_report
from qualify.faults.options import FaultOptions, SweepOptions
from qualify.run.options import Options
from qualify.tapes.options import TapeOptions

MOST_INPUT_MIB = 1
_WAIT_FOR_PIPE_S = 0.5


@run_flags()
def scenario(
    context: typer.Context,
    options: Options,
    campaign: CampaignOptions,
    tapes: TapeOptions,
    faults: FaultOptions,
    sweep: SweepOptions,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The task, its facts and its rules.")],
    command: Annotated[list[str] | None, typer.Argument(metavar="-- CMD", help="The crew, for --draft.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Run CMD once, and write FILE from what was seen.")] = False,
    given: Annotated[
        str | None, typer.Option("--input", metavar="TEXT", help="CMD's stdin. Default: what is piped in.")
    ] = None,
    as_json: JsonFlag = False,
) -> int:
    """Prove what your own crew, unchanged, did on its own task.

    A crew is any program that calls models. FILE names its task, some facts to follow, and rules about them.
    """
    from qualify.launch import launch
    from qualify.request import RunRequest
    from qualify.workloads.scenario.drafting import draft_scenario
    from qualify.workloads.scenario.job import plan_scenario

    if draft and (campaign.is_wanted or tapes.record or tapes.replay or sweep.sweep or faults.inject):
        raise UsageError("--draft runs the command once, and goes with no trials, tape or fault")
    if not draft and (command or given is not None):
        raise UsageError(f"a command and --input go with --draft; {file} has its own run and input")
    if not draft and (file.suffix == ".py" or not os.path.lexists(file)):
        problem = "is a program, not a scenario" if os.path.lexists(file) else "does not exist"
        raise UsageError(f"{file} {problem}; to write a scenario, run: {DRAFT_EXAMPLE}")
    if draft:
        job = partial(draft_scenario, options, file, command or (), _piped_input() if given is None else given)
    else:
        job = partial(launch, RunRequest(partial(plan_scenario, path=file), options, campaign, tapes, faults, sweep))
    report = run_with_progress(context, job, live=campaign.is_wanted or sweep.sweep)
    return show_report(report, as_json)


def _piped_input() -> str:
    """Return the text that is piped in, if any. A pipe that CI leaves open with nothing in it is no input."""
    from qualify.base.config import read_text

    is_piped = sys.stdin and not sys.stdin.isatty() and select.select([sys.stdin], [], [], _WAIT_FOR_PIPE_S)[0]
    return read_text(Path("/dev/stdin"), MOST_INPUT_MIB) if is_piped else ""
