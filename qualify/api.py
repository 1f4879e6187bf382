"""The Python API."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from qualify.errors import UsageError
from qualify.jobs.handoff import Handoff, run_handoff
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


async def handoff_async(
    *,
    world: str | Path | None = None,
    command: Sequence[str] = (),
    agents: Mapping[str, str | None] | None = None,
    negative_control: bool = False,
    rehearse_tools: Sequence[str] = (),
    **arguments: Unpack[RunArguments],
) -> Report:
    """Run one handoff, on asyncio, and return its report whatever the verdict.

    `agents` maps a name to its own model, or to None for the route's. Bad input raises UsageError before anything
    starts. If the caller is cancelled, the run still shuts down and writes its report.
    """
    if isinstance(command, str):
        raise UsageError("command is a list of words, such as ['python', 'crew.py']")
    named = [f"{name}={model}" if model else name for name, model in (agents or {}).items()]
    return await run_handoff(Options(**arguments), Handoff(world, command, named, negative_control, rehearse_tools))


def handoff(
    *,
    world: str | Path | None = None,
    command: Sequence[str] = (),
    agents: Mapping[str, str | None] | None = None,
    negative_control: bool = False,
    rehearse_tools: Sequence[str] = (),
    **arguments: Unpack[RunArguments],
) -> Report:
    """`handoff_async` for code that has no event loop running."""
    if asyncio._get_running_loop():
        raise UsageError("an event loop is running here: use 'await qualify.handoff_async(...)'")
    return asyncio.run(
        handoff_async(
            world=world,
            command=command,
            agents=agents,
            negative_control=negative_control,
            rehearse_tools=rehearse_tools,
            **arguments,
        )
    )


def load_report(directory: Path | str) -> Report:
    """Grade a run's evidence again, as `qualify report` does."""
    return regrade(Path(directory))
