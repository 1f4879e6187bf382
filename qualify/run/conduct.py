"""A whole run: claim the directory, run the job, grade the evidence and write the reports."""

import asyncio
import signal
from pathlib import Path

import anyio

from qualify.errors import UsageError
from qualify.evidence import JournalError
from qualify.report.model import Report
from qualify.run.control import Control
from qualify.run.directory import RunDirectory, new_run_id
from qualify.run.lifecycle import Job, Run
from qualify.run.log import Log
from qualify.run.options import Setup
from qualify.run.reports import publish
from qualify.run.services import open_services


async def conduct(setup: Setup, job: Job, control: Control | None = None) -> Report:
    """If the caller is cancelled, the run still shuts down in order and writes its report first."""
    control = control or Control()
    task = asyncio.ensure_future(_conduct(setup, job, control))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        control.interrupt(signal.SIGINT)
        with anyio.CancelScope(shield=True):
            await task
        raise


async def _conduct(setup: Setup, job: Job, control: Control) -> Report:
    run_id = new_run_id()
    async with open_services(setup, job.player) as services:
        directory = RunDirectory(setup.options.directory, run_id)
        try:
            try:
                run = Run(setup, job, services, directory, run_id, control)
                log = Log(directory.path / "log.jsonl", run_id)
            except (JournalError, OSError) as error:
                _abandon(directory.path)
                raise UsageError(f"can't write evidence in {directory.path}: {error}") from None
            run.journal.listeners.append(log)
            await run.execute()
            log.close()
            return publish(directory.path, control, run.stopping)
        finally:
            directory.release()


def _abandon(path: Path) -> None:
    """Nothing was started, so the directory goes back to being empty."""
    for file in path.iterdir():
        file.unlink()
