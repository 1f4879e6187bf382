"""What a workload asks a run to do."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from qualify.checks import Record, Rubric
from qualify.evidence.events.core import Event
from qualify.report.model import Report
from qualify.run.supervisor import Supervisor

if TYPE_CHECKING:
    from qualify.run.execution import Planner
    from qualify.run.lifecycle import Run


@dataclass(frozen=True, kw_only=True)
class Job:
    rubric: Rubric
    subject: str
    check_ids: list[str]
    work: Callable[["Run"], Awaitable[object]]
    opening: Callable[["Run"], Sequence[Event]] = lambda run: ()  # Recorded with the start, even if no work is done.
    command: Sequence[str] = ()  # The user's, if it runs one.
    graded_on_content: bool = True
    inputs: Mapping[str, Path] = field(default_factory=dict)  # Files of the system under test, by label.
    other_commands: Sequence[str] = ()  # The user's other commands.
    folder: Path = Path()  # Where they all run.
    outputs: Sequence[Path] = ()  # Files that the job is expected to write.
    rules: Mapping[str, str] = field(default_factory=dict)  # The titles of the checks that a user wrote.
    facts: Mapping[str, str] = field(default_factory=dict)  # Values known before the run, which no report may show.
    flags: Mapping[str, object] = field(default_factory=dict)  # What else was asked for, beside the run's options.
    named_model: str | None = None  # The user asked for a test of this model, so some call must use it.
    one_at_a_time: bool = False  # Its runs share something, so they are not run at once unless that is asked for.
    # Given the graded run. If it raises UsageError, a run that passed is unknown.
    afterwards: Callable[[Report, Record, Supervisor], None] = lambda *_: None
    # Plans the same job in another process: it can be pickled, and has in it the files that qualify read.
    replan: "Planner | None" = None
    provoked: bool = False
    in_history: bool = True
