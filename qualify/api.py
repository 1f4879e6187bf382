"""The Python API."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import TypeAdapter, ValidationError

from qualify.errors import UsageError
from qualify.jobs.handoff import Handoff, run_handoff
from qualify.jobs.trials import Campaign, run_trials
from qualify.report.model import Report
from qualify.run.options import Options
from qualify.run.reports import regrade


class RunArguments(TypedDict, total=False):
    """The shared flags, under their Python names."""

    directory: Path | str | None
    rehearse: bool
    script: Path | str | None
    model: str | None
    base_url: str | None
    api: str | None
    api_key_env: str | None
    price: str | tuple[float, float] | None
    max_output_tokens: int | None
    cap_field: str | None
    extra_body: str | dict[str, Any] | None
    model_alias: Sequence[str]
    allow_field: Sequence[str]
    budget_usd: float
    max_attempts: int | None
    deadline: float | None
    include_content: bool
    watch: Sequence[Path | str]
    watch_pid: Sequence[int | str]
    ledger: Path | str | None


class HandoffArguments(RunArguments, total=False):
    world: str | Path | None
    command: Sequence[str | Path]
    agents: Mapping[str, str | None]  # Each name's own model, or None for the route's.
    negative_control: bool
    rehearse_tools: Sequence[str]
    trials: int | None
    concurrency: int
    min_pass_rate: float | None
    resume: bool


async def handoff_async(**arguments: Unpack[HandoffArguments]) -> Report:
    """Run one handoff, or a campaign of `trials`, on asyncio, and return its report whatever the verdict.

    Bad input raises UsageError before anything starts. If the caller is cancelled, the run still shuts down and
    writes its report.
    """
    given: dict[str, Any] = dict(arguments)
    if strangers := given.keys() - HandoffArguments.__annotations__.keys():
        raise TypeError(f"handoff() got an unexpected keyword argument {min(strangers)!r}")
    agents = _check(Mapping[str, str | None], given.get("agents") or {}, "agents")
    given["agents"] = [f"{name}={model}" if model else name for name, model in agents.items()]
    given["command"] = [os.fspath(word) for word in _check(Sequence[str | Path], given.get("command", ()), "command")]
    given["keep_budget"] = "budget_usd" not in given
    options, what, campaign = (_check(kind, given) for kind in (Options, Handoff, Campaign))
    return await (run_trials(options, what, campaign) if campaign.is_wanted else run_handoff(options, what))


def _check(kind: Any, value: object, name: str = "") -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(f"{name or problem['loc'][0]}: {problem['msg']}") from None


def handoff(**arguments: Unpack[HandoffArguments]) -> Report:
    """`handoff_async` for code that has no event loop running."""
    if asyncio._get_running_loop():
        raise UsageError("an event loop is running here: use 'await qualify.handoff_async(...)'")
    return asyncio.run(handoff_async(**arguments))


def load_report(directory: Path | str) -> Report:
    """Grade a run's evidence again, as `qualify report` does."""
    return regrade(Path(directory))
