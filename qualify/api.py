"""The Python API."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import TypeAdapter, ValidationError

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
    watch: Sequence[Path | str]
    watch_pid: Sequence[int | str]
    ledger: Path | str | None


async def handoff_async(
    *,
    world: str | Path | None = None,
    command: Sequence[str | Path] = (),
    agents: Mapping[str, str | None] | None = None,
    negative_control: bool = False,
    rehearse_tools: Sequence[str] = (),
    **arguments: Unpack[RunArguments],
) -> Report:
    """Run one handoff, on asyncio, and return its report whatever the verdict.

    `agents` maps a name to its own model, or to None for the route's. Bad input raises UsageError before anything
    starts. If the caller is cancelled, the run still shuts down and writes its report.
    """
    _check(Sequence[str | Path], command, "command")
    _check(Mapping[str, str | None], agents or {}, "agents")
    named = [f"{name}={model}" if model else name for name, model in (agents or {}).items()]
    what = Handoff(world, [os.fspath(word) for word in command], named, negative_control, rehearse_tools)
    Options(**arguments)  # An unknown keyword is a TypeError, as for any function.
    return await run_handoff(_check(Options, arguments), what)


def _check(kind: Any, value: object, name: str = "") -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(f"{name or problem['loc'][0]}: {problem['msg']}") from None


def handoff(
    *,
    world: str | Path | None = None,
    command: Sequence[str | Path] = (),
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
