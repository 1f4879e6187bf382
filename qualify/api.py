"""The Python API: run a handoff or a scenario, or grade a stored run again."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from qualify.base.errors import UsageError
from qualify.base.flags import only
from qualify.campaign.options import CampaignFlags, CampaignOptions
from qualify.faults.options import FaultOptions, SweepOptions
from qualify.inspection.stored import regrade
from qualify.launch import ScenarioFiles, launch, launch_scenarios
from qualify.report.model import Report
from qualify.request import RunRequest
from qualify.run.options import Options
from qualify.suite.options import SuiteOptions
from qualify.swapping.options import SwapOptions
from qualify.tapes.options import TapeOptions
from qualify.targets.options import ServiceOptions
from qualify.warm.options import WarmOptions
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from qualify.workloads.scenario.job import plan_scenario

if TYPE_CHECKING:
    from qualify.suite.finding import WrittenCase

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class ScenarioArguments(
    Options,
    CampaignFlags,
    TapeOptions,
    FaultOptions,
    SweepOptions,
    SwapOptions,
    SuiteOptions,
    ServiceOptions,
    WarmOptions,
):
    """The keywords of `scenario`."""

    file: str | Path | Sequence[str | Path]


@dataclass(frozen=True, kw_only=True)
class HandoffArguments(Options, CampaignFlags):
    """The keywords of `handoff`."""

    world: str | Path | None = None
    command: Sequence[str | Path] = ()
    agents: Mapping[str, str | None] | None = None  # Each name's own model, or None for the route's.
    negative_control: bool = False
    rehearse_tools: Sequence[str] = ()


def _keywords_from(arguments: Callable[P, object]) -> Callable[[Callable[..., T]], Callable[P, T]]:
    """Tell editors and type checkers that a function's keywords are the fields of a dataclass."""
    return lambda function: function


@_keywords_from(HandoffArguments)
async def handoff_async(**arguments: Any) -> Report:
    """Run one handoff, or a campaign of `trials`, on asyncio, and return its report whatever the verdict.

    Bad input raises UsageError before anything starts. If the caller is cancelled, the run still shuts down and
    writes its report.
    """
    given = _validated("handoff", HandoffArguments, arguments)
    agents = [f"{name}={model}" if model else name for name, model in (given.agents or {}).items()]
    command = [os.fspath(word) for word in given.command]
    what = Handoff(given.world, command, agents, given.negative_control, given.rehearse_tools)
    request = RunRequest(partial(plan_handoff, what=what), only(Options, given), _campaign_options(given, arguments))
    return await launch(request)


@_keywords_from(HandoffArguments)
def handoff(**arguments: Any) -> Report:
    """Run a handoff as `handoff_async` does, from code that has no event loop running."""
    _require_no_loop("handoff")
    return asyncio.run(handoff_async(**arguments))


@_keywords_from(ScenarioArguments)
async def scenario_async(file: str | Path | Sequence[str | Path], **arguments: Any) -> Report:
    """Run a scenario file, or a suite of files and folders, as `handoff_async` runs a handoff."""
    given = _validated("scenario", ScenarioArguments, {"file": file, **arguments})
    paths = [given.file] if isinstance(given.file, str | Path) else given.file
    if not paths:
        raise UsageError("file: name a scenario file, or a folder of them")
    return await launch_scenarios(
        ScenarioFiles(list(map(Path, paths)), given.case), _scenario_request(given, arguments)
    )


@_keywords_from(ScenarioArguments)
def scenario(file: str | Path | Sequence[str | Path], **arguments: Any) -> Report:
    """Run a scenario as `scenario_async` does, from code that has no event loop running."""
    _require_no_loop("scenario")
    return asyncio.run(scenario_async(file, **arguments))


def scenario_case(case: "WrittenCase", **arguments: Any) -> Report:
    """Run one case of a suite as a lone scenario. The pytest plugin makes a test of each."""
    _require_no_loop("scenario")
    given = _validated("qualify_case", ScenarioArguments, {"file": case.template.path, **arguments})
    workload = partial(
        plan_scenario,
        path=case.template.path,
        loaded=case.template,
        cells=case.cells,
        case_id=case.id,
        gateway_port=given.gateway_port,
    )
    return asyncio.run(launch(replace(_scenario_request(given, arguments), workload=workload)))


def _scenario_request(given: ScenarioArguments, arguments: dict[str, Any]) -> RunRequest:
    features = (
        only(TapeOptions, given),
        only(FaultOptions, given),
        only(SweepOptions, given),
        only(SwapOptions, given),
        only(ServiceOptions, given),
        only(WarmOptions, given),
    )
    return RunRequest(None, only(Options, given), _campaign_options(given, arguments), *features)


def load_report(directory: Path | str) -> Report:
    """Grade a run's evidence again, as `qualify report` does."""
    return regrade(Path(directory))


def _require_no_loop(function: str) -> None:
    if asyncio._get_running_loop():
        raise UsageError(f"an event loop is running here: use 'await qualify.{function}_async(...)'")


def _campaign_options(given: CampaignFlags, arguments: dict[str, Any]) -> CampaignOptions:
    """Return the campaign's options. A resumed campaign keeps its budget unless the caller gave one."""
    return CampaignOptions(**vars(only(CampaignFlags, given)), keep_budget="budget_usd" not in arguments)


def _validated(function: str, kind: type[T], arguments: dict[str, Any]) -> T:
    """Return the keywords as that dataclass. An unknown one raises TypeError, and a bad value UsageError."""
    if unknown := arguments.keys() - {each.name for each in fields(cast(Any, kind))}:
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")
    try:
        return cast(T, _adapter(cast(type, kind)).validate_python(arguments))
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(f"{problem['loc'][0]}: {problem['msg']}") from None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    """Return the validator of a dataclass, which takes milliseconds to build."""
    return TypeAdapter(kind)
