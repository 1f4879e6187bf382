"""A run inside a run. It has its own evidence, and its calls chain through its owner's gateway and limits."""

import asyncio
import signal
from dataclasses import replace

from qualify.evidence import events as ev
from qualify.gateway.server import Caller
from qualify.run.conduct import conduct
from qualify.run.control import Control
from qualify.run.lifecycle import Job, Run


async def run_nested(owner: Run, name: str, job: Job) -> None:
    outer, url = owner.setup, await owner.gateway_url()
    key = owner.gateway.issue_key(Caller(name, outer.route, others=tuple(outer.agents.values())))
    options = replace(outer.options, directory=owner.directory.path / name, rehearse=False)
    setup = replace(outer, options=options, route=replace(outer.route, base_url=url), key=key)
    control = Control(started=owner.control.started, warn=owner.control.warn, stdout_fd=owner.control.stdout_fd)

    async def run_it() -> None:
        report = await conduct(setup, job, control)
        ended = ev.NestedRunEnded(name=name, verdict=report.verdict, cause=report.cause, digest=report.evidence.digest)
        owner.journal.append(ended)

    async def close() -> list[str]:
        if owner.time_left_s() > 0:  # At the deadline it is ending by itself.
            control.interrupt(signal.SIGTERM)
        await asyncio.wait([task], timeout=3)
        return [] if task.done() else [f"the run {name}"]

    task = asyncio.ensure_future(run_it())
    owner.closers.append(close)
    await asyncio.shield(task)
