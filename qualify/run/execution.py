"""A whole run: claim the directory, run the job, grade the evidence and write the reports."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import anyio

from qualify.base.errors import UsageError
from qualify.checks.rubric import read_record
from qualify.evidence import FILE_NAME, Evidence, JournalError, Reader
from qualify.ledger.history import add_rows, row_of
from qualify.ledger.store import ledger_path
from qualify.report.build import build_report
from qualify.report.model import Report
from qualify.run.directory import IGNORE_FILE, RunDirectory
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.log import Log
from qualify.run.reports import grade_and_write_reports, unknown_if_passed
from qualify.run.services import SharedServices, open_services
from qualify.run.settings import settings_of
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor

# Clears a directory that was used before, so that a new run can claim it.
MakeRoom = Callable[[Path], None] | None


async def execute_run(
    setup: Setup, job: Job, supervisor: Supervisor | None = None, make_room: MakeRoom = None
) -> Report:
    """Run a job from start to end, and return its report.

    If the caller is cancelled, the run still shuts down in order and writes its report first.
    """
    supervisor = supervisor or Supervisor()
    task = asyncio.ensure_future(_execute(setup, job, supervisor, make_room))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        supervisor.interrupt(signal.SIGINT)
        with anyio.CancelScope(shield=True):
            await task
        raise


async def _execute(setup: Setup, job: Job, supervisor: Supervisor, make_room: MakeRoom) -> Report:
    run_id = setup.machine.new_run_id()
    options = setup.options
    ledger = ledger_path(options.ledger)
    watcher = setup.machine.watcher(job.inputs, options.watch, options.watch_pid, own=[ledger, *job.outputs])

    def add_to_history(report: Report, evidence: Evidence) -> None:
        """Write the run's row in the ledger. Trouble with the ledger never costs the report or the deadline."""
        try:
            if job.in_history:
                longest_wait_s = 20 if evidence.sealed else 1
                timeout_s = min(longest_wait_s, max(0, run.time_left_s()) / 2 + 0.3)
                add_rows(ledger, [row_of(report, evidence)], timeout_s=timeout_s)
        except UsageError as error:
            if evidence.sealed:
                supervisor.warn(f"this run is not in the history: {error}")

    def add_start_to_history() -> None:
        """Write a row as soon as the run has begun, so that one that is killed has a row too."""
        run.journal.sync_now()  # Runs inside this one spend before it has a reservation of its own to sync.
        if not job.in_history:
            return
        begun = read_record(Reader(run.directory.path), {job.rubric.name: job.rubric})  # From the disk, so redacted.
        add_to_history(build_report(begun, directory=run.directory.path), begun)

    async with open_services(setup) as services:
        with new_run(setup, job, services, run_id, supervisor, make_room) as run:
            run.started.settings = settings_of(setup, job)
            with _abandoning_on_write_error(run.directory):
                run.log = Log.open(run.directory.path / "log.jsonl", run_id)
            with closing(run.log):
                run.journal.listeners.append(run.log.event)
                await run.execute(job.first_events, job.work, watcher, add_start_to_history)
            report, evidence = grade_and_write_reports(run.directory.path, job.rubric, supervisor, run.stopping)
            try:
                job.afterwards(report, evidence, supervisor)
            except UsageError as error:
                supervisor.warn(str(error))
                report = unknown_if_passed(report, str(error), "Its calls are not lost: --replay DIR replays them.")
            add_to_history(report, evidence)
            supervisor.outcome = {"cause": report.cause, "contaminated": report.contaminated}
            return report


@contextmanager
def new_run(
    setup: Setup, job: Job, services: SharedServices, run_id: str, supervisor: Supervisor, make_room: MakeRoom = None
) -> Iterator[Run]:
    """Yield a run that has not begun, in a directory that is its own until the block ends. Every run is made here."""
    directory = RunDirectory(setup.options.directory, run_id, make_room)
    try:
        with _abandoning_on_write_error(directory):
            if not services.shared:  # A trial is inside its campaign's directory.
                directory.hide_from_git()
            run = Run(setup, job, services, directory, run_id, supervisor)
        yield run
    finally:
        directory.release()


@contextmanager
def _abandoning_on_write_error(directory: RunDirectory) -> Iterator[None]:
    """Turn a failure to create the run's files into a UsageError, and remove them. Nothing has started yet."""
    try:
        yield
    except (JournalError, OSError) as error:
        for file in [*directory.path.glob(f"{FILE_NAME}*"), directory.path / "log.jsonl", directory.path / IGNORE_FILE]:
            file.unlink(missing_ok=True)
        raise UsageError(f"can't write evidence in {directory.path}: {error}") from None
