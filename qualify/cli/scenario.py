"""The `qualify scenario` command."""

import os
import select
import sys
from collections.abc import Sequence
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
from qualify.suite.options import SuiteOptions
from qualify.swapping.options import SwapOptions
from qualify.tapes.options import TapeOptions
from qualify.targets.options import ServiceOptions
from qualify.warm.options import WarmOptions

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
    swaps: SwapOptions,
    suite: SuiteOptions,
    service: ServiceOptions,
    warm: WarmOptions,
    words: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Scenario files, or folders of them. For --draft: FILE -- CMD."),
    ],
    draft: Annotated[bool, typer.Option("--draft", help="Run CMD once, and write FILE from what was seen.")] = False,
    given: Annotated[
        str | None, typer.Option("--input", metavar="TEXT", help="CMD's stdin. Default: what is piped in.")
    ] = None,
    as_json: JsonFlag = False,
) -> int:
    """Prove what your own crew, unchanged, did on its own task.

    A crew is any program that calls models. A scenario file names its task, some facts to follow, and rules about them.
    Several files, a folder or a table of cases make a suite.
    """
    from qualify.launch import ScenarioFiles, launch_scenarios
    from qualify.request import RunRequest
    from qualify.workloads.scenario.drafting import draft_scenario

    files = ScenarioFiles(list(map(Path, words)), suite.case)
    has_many_runs = campaign.is_wanted or sweep.sweep
    if draft:
        if has_many_runs or tapes.record or tapes.replay or faults.inject or swaps.swap_model or suite.case:
            raise UsageError("--draft runs the command once, and goes with no trials, tape or fault, case or swap")
        job = partial(draft_scenario, options, files.paths[0], words[1:], _piped_input() if given is None else given)
    else:
        _check_paths(files.paths, has_input=given is not None)
        has_many_runs = has_many_runs or files.lone is None
        job = partial(
            launch_scenarios, files, RunRequest(None, options, campaign, tapes, faults, sweep, swaps, service, warm)
        )
    return show_report(run_with_progress(context, job, live=has_many_runs), as_json)


def _check_paths(paths: Sequence[Path], *, has_input: bool) -> None:
    """Raise UsageError for what is meant for --draft, and for a path that is no scenario."""
    is_a_command = any(path.suffix != ".toml" and not path.is_dir() for path in paths[1:])
    if has_input or is_a_command:
        raise UsageError(f"a command and --input go with --draft; {paths[0]} has its own run and input")
    for path in paths:
        if path.suffix == ".py" or not os.path.lexists(path):
            where = "" if path.is_absolute() else f" in {Path.cwd()}"
            problem = "is a program, not a scenario" if os.path.lexists(path) else f"does not exist{where}"
            raise UsageError(f"{path} {problem}; to write a scenario, run: {DRAFT_EXAMPLE}")
        if path.suffix.lower() in (".csv", ".tsv", ".jsonl"):
            raise UsageError(f'{path} is a table: name a scenario file that has cases = "{path.name}"')


def _piped_input() -> str:
    """Return the text that is piped in, if any. A pipe that CI leaves open with nothing in it is no input."""
    from qualify.base.config import read_text

    is_piped = sys.stdin and not sys.stdin.isatty() and select.select([sys.stdin], [], [], _WAIT_FOR_PIPE_S)[0]
    return read_text(Path("/dev/stdin"), MOST_INPUT_MIB) if is_piped else ""
