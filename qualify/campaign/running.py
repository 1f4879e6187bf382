"""Running one trial, in the campaign's process or in a worker's."""

import fcntl
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.run.case import Case
from qualify.run.directory import is_locked
from qualify.run.execution import new_run
from qualify.run.job import Job
from qualify.run.log import loggable_fields, went_wrong
from qualify.run.options import Options
from qualify.run.services import SharedServices
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.run.trials import TRIALS, trial_ended, trial_folder

_SHARED_COMMIT_S = 0.1  # How long a trial's routine events may wait to share one commit.


class Trial(NamedTuple):
    """A case, with the number of the folder that it runs in."""

    number: int
    case: Case


class CaseJobs(NamedTuple):
    """How to run any case of a campaign: the setup that they start from, and the setup and job of each."""

    setup: Setup
    workload_job: Job  # As the workload planned it, with no tape or fault.
    plan_case: Callable[[Case], tuple[Setup, Job]]
    base_case: Case  # What the flags say of every case.
    replan: "CaseJobsPlanner | None"  # Makes the same in another process.

    @property
    def job(self) -> Job:
        """The job of a lone run, which is what each trial repeats."""
        return self.plan_case(self.base_case)[1]


CaseJobsPlanner = Callable[[Options], CaseJobs]


def repeating(setup: Setup, job: Job) -> CaseJobs:
    """Run one job, as it is, for every case. This works in this process only."""
    return CaseJobs(setup, job, lambda case: (setup, replace(job, case=case)), job.case, None)


@dataclass
class TrialOutcome:
    """What the campaign is told when a trial is over."""

    ended: ev.TrialEnded | None  # None if it could not start.
    peak_nanousd: int = 0  # The most that it had committed at once.
    disk_problem: str = ""
    trouble: list[tuple[str, Json]] = field(default_factory=list)  # Lines for the campaign's log.


@dataclass(frozen=True)
class TrialRunner:
    """Runs trials in this process, each in its own folder and with its own evidence."""

    jobs: CaseJobs
    services: SharedServices
    home: Path  # The directory that has `trials/` in it.
    run_id: str  # The campaign's.
    # Told at once when the upstream breaks the route or the limits, with the trial as far as it has got.
    on_violation: Callable[[ev.TrialEnded], None] = lambda so_far: None

    async def run(self, trial: Trial, supervisor: Supervisor) -> TrialOutcome:
        """Run and grade one trial. A folder that can't be written is reported in the outcome, not raised."""
        number = trial.number
        setup, job = self.jobs.plan_case(trial.case)
        folder = self.home / trial_folder(number)
        machine = replace(setup.machine, journal=partial(setup.machine.journal, linger_s=_SHARED_COMMIT_S))
        options = replace(setup.options, directory=folder)
        setup = replace(setup, options=options, machine=machine, environment=self.jobs.setup.environment)
        events: list[ev.Event] = []

        def listen(event: ev.Event) -> None:
            events.append(event)
            if isinstance(event, ev.DealBroken):
                self.on_violation(trial_ended(Record(job.rubric, events), number))

        is_the_first = False
        try:
            is_the_first = bool(setup.warm and await setup.warm.wait_for_a_server(lambda: supervisor.signal))
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            with new_run(setup, job, self.services, f"{self.run_id}-{number}", supervisor) as run:
                run.journal.listeners.append(listen)
                await run.execute(job.first_events, job.work)
        except (UsageError, OSError) as error:
            return TrialOutcome(None, disk_problem=str(error))
        finally:
            if setup.warm and is_the_first:
                setup.warm.end_the_first_run()
        written = Record(job.rubric, events, digest=run.journal.digest)  # Reading it back would only cost time.
        trouble = [(event.kind, loggable_fields(event)) for event in events if went_wrong(event)]
        return TrialOutcome(trial_ended(written, number), _peak_nanousd(written), run.journal.failure, trouble)


def _peak_nanousd(record: Evidence) -> int:
    """Return the most that a run had committed at once, which is the least that the next one needs."""
    changes = []  # Each is an event's place in the log, and what it added to the money committed.
    for attempt in record.attempts:
        reserved = attempt.admitted.reserved_nanousd
        changes.append((attempt.admitted.seq, reserved))
        if attempt.ended:
            changes.append((attempt.last.seq, attempt.committed_nanousd - reserved))
    changes.sort()
    return max(itertools.accumulate(change for _, change in changes), default=0)


@contextmanager
def working_in(home: Path) -> Iterator[None]:
    """Hold a shared lock on the trials' folder while a worker writes there.

    A worker outlives a killed campaign by a moment, and no resume may begin until it has gone.
    """
    (home / TRIALS).mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(home / TRIALS, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def has_workers(home: Path) -> bool:
    """Whether any worker still holds the lock on this campaign's trials."""
    return (home / TRIALS).is_dir() and is_locked(home / TRIALS, fcntl.LOCK_EX)
