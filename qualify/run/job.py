"""What a workload asks a run to do."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from qualify.checks import Record
from qualify.evidence.events.core import Event
from qualify.report.model import Report
from qualify.run.description import JobDescription
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor

# Turns options into a job and the setup that it runs under. It starts nothing, and raises UsageError on bad input.
Planner = Callable[[Options], tuple[Setup, "Job"]]


@dataclass(frozen=True, kw_only=True)
class Job(JobDescription):
    """A job's description, with the code that does it."""

    work: Callable[[Run], Awaitable[object]]
    # The events that are recorded with the run's start, even if no work is done.
    first_events: Callable[[Run], Sequence[Event]] = lambda run: ()
    # Called once the run is graded. If it raises UsageError, a run that passed is unknown.
    afterwards: Callable[[Report, Record, Supervisor], None] = lambda *_: None
    # Plans the same job in another process. It can be pickled, and has in it the files that qualify read.
    replan: Planner | None = None
