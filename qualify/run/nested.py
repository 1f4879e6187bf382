"""A run inside a run, with its own evidence in a folder of its owner's directory."""

import asyncio
import signal
from dataclasses import replace

from qualify.evidence import events as ev
from qualify.gateway.routes import ProviderAccess
from qualify.report.model import Report
from qualify.run.dictation import OuterGateway
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.wire import Wire


async def run_nested(owner: Run, name: str, job: Job) -> Report:
    """Run a job through its owner's gateway, so that it shares the budget, the attempt cap and the deadline."""
    outer = owner.setup
    origin = await owner.gateway_origin()
    admitting = outer.unlocked() if outer.has_default_lock else outer  # The nested run's own gateway has that lock.
    key = owner.gateway.issue_key(admitting.caller(name, others=tuple(outer.agents.values())))

    def through_owner(wire: Wire, source: ProviderAccess) -> ProviderAccess:
        return source._replace(
            base_url=origin + wire.prefix, upstream=OuterGateway(origin + wire.prefix, key, outer.redactor)
        )

    setup = outer.with_sources(through_owner)
    supervisor = Supervisor(started=owner.began, stdout_fd=owner.supervisor.stdout_fd)
    return await run_inside(owner, name, setup, job, supervisor)


async def run_inside(owner: Run, name: str, setup: Setup, job: Job, supervisor: Supervisor | None = None) -> Report:
    """Run a job with its own setup in the folder `name`, and record its verdict in the owner's evidence.

    If the owner ends first, this run is interrupted, and the owner waits for its report.
    """
    supervisor = supervisor or Supervisor(show_output=False, stdout_fd=2)
    supervisor.warn = owner.supervisor.warn
    options = replace(setup.options, directory=owner.directory.path / name, watch=(), watch_pid=())

    async def run_and_record() -> Report:
        report = await execute_run(replace(setup, options=options), job, supervisor)
        ended = ev.NestedRunEnded(name=name, verdict=report.verdict, cause=report.cause, digest=report.evidence.digest)
        owner.journal.append(ended)
        return report

    async def close() -> list[str]:
        if owner.time_left_s() > 0:  # At a shared deadline it is ending by itself.
            supervisor.interrupt(signal.SIGTERM)
        await asyncio.wait([task], timeout=3)
        return [] if task.done() else [f"the run {name}"]

    task = asyncio.ensure_future(run_and_record())
    owner.closers.append(close)
    return await asyncio.shield(task)
