"""A whole run: claim the directory, run the job, grade the evidence and write the reports."""

import asyncio
import signal
from pathlib import Path

import anyio

from qualify.errors import UsageError
from qualify.evidence import FILE_NAME, Evidence, JournalError
from qualify.ledger.history import record, row_of
from qualify.ledger.store import ledger_path
from qualify.report.model import Report
from qualify.run.control import Control
from qualify.run.directory import RunDirectory, new_run_id
from qualify.run.fingerprint import Watcher
from qualify.run.lifecycle import Job, Run
from qualify.run.log import Log
from qualify.run.options import Setup
from qualify.run.reports import graded, publish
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
    run_id, options = new_run_id(), setup.options
    ledger = ledger_path(options.ledger)
    watcher = Watcher(job.inputs, options.watch, options.watch_pid, own=[ledger, *job.outputs])

    def remember(report: Report, evidence: Evidence) -> None:
        """Trouble with the ledger never costs a report, nor the deadline."""
        try:
            if job.in_history:
                timeout_s = min(20 if evidence.sealed else 1, max(0, run.time_left_s()) / 2 + 0.3)
                record(ledger, [row_of(report, evidence)], timeout_s=timeout_s)
        except UsageError as error:
            if evidence.sealed:
                control.warn(f"this run is not in the history: {error}")

    def remember_start() -> None:
        begun = Evidence([run.started])
        remember(graded(begun, directory.path), begun)

    async with open_services(setup, job.player) as services:
        directory = RunDirectory(setup.options.directory, run_id, resume=job.resumes)
        try:
            try:
                run = Run(setup, job, services, directory, run_id, control)
                log = Log(directory.path / "log.jsonl", run_id)
            except (JournalError, OSError) as error:
                _abandon(directory.path)
                raise UsageError(f"can't write evidence in {directory.path}: {error}") from None
            run.journal.listeners.append(log)
            await run.execute(watcher, remember_start)
            log.close()
            report, evidence = publish(directory.path, control, run.stopping)
            remember(report, evidence)
            control.outcome = {"cause": report.cause, "contaminated": report.contaminated}
            return report
        finally:
            directory.release()


def _abandon(path: Path) -> None:
    """Nothing was started, so the directory goes back to what it was."""
    for file in [*path.glob(f"{FILE_NAME}*"), path / "log.jsonl"]:
        file.unlink(missing_ok=True)
