"""The events of a run itself, of its child processes, and of the runs inside it."""

from dataclasses import field
from typing import ClassVar

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, Mode, StopReason, Verdict, event

# The run


@event
class RunStarted(Event):
    """The run began.

    This is always the first event. It fixes the limits and the plan, so a check that is added later never changes this
    run.
    """

    kind = "run_started"
    run_id: str
    job: str
    mode: Mode
    started_at: float  # Unix time at t = 0.
    version: str
    plan: list[str]
    limit_nanousd: int
    max_attempts: int | None
    deadline_s: float | None
    route: Json
    subject: str = ""  # What was tested, in a few words: a world's name or a program's.
    case_id: str = ""  # Which case of a campaign it is.
    named_model: str | None = None  # The user asked for a test of this model, so some call must use it.
    include_content: bool = False
    graded_on_content: bool = True  # If not, a long run can be graded without holding its prompts in memory.
    project: str = ""  # The working directory.
    shares_budget: bool = False  # A trial, whose budget other trials use up too.
    provoked: bool = False  # Broken on purpose, to show that a check can go red.
    fingerprint: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] | None = None  # A digest of each flag. A trial's are in its campaign's evidence.
    stale_builds: list[str] = field(default_factory=list)
    utc_offset_s: int | None = None  # Of the machine's zone, so that a replay elsewhere knows which day it was.


@event
class RunStopping(Event):
    """The run began to stop. No call is admitted from here on."""

    kind = "run_stopping"
    reason: StopReason
    signal: int | None = None
    detail: str = ""


@event
class Crashed(Event):
    """qualify itself raised an error that it did not expect."""

    kind = "crashed"
    content = ("traceback",)
    error: str
    traceback: str = ""


@event
class WriteFailed(Event):
    """The disk refused the log. From `first_seq` on, events are in the spill file, without their bodies."""

    kind = "write_failed"
    error: str
    first_seq: int


@event
class RunEnded(Event):
    """The run finished shutting down. `leftovers` names what it could not stop."""

    kind = "run_ended"
    leftovers: list[str]
    signal: int | None = None  # One that came after the run had begun to stop.
    fingerprint: dict[str, str] | None = None


@event
class Sealed(Event):
    """The log was closed. This is always the last event: without it, a log that was cut short would look whole."""

    kind = "sealed"


# Child processes

TARGET = "command"  # The name of the user's CMD, as a child and as a caller.


@event
class ChildStarted(Event):
    """The run started a child process."""

    kind = "child_started"
    content = ("argv",)
    name: str
    pid: int
    argv: list[str] = field(default_factory=list)


@event
class ChildExited(Event):
    """A child process ended, or could not be started."""

    kind = "child_exited"
    subject: ClassVar[str] = "the command"
    content = ("last_line", "last_error")
    name: str
    code: int | None  # Negative for a signal; None if it could not be started or would not die.
    ended_by_run: bool
    error: str = ""
    last_line: str = ""
    last_error: str = ""  # The last line of its stderr, if it failed.

    @property
    def told(self) -> str:
        """How it ended, as a sentence about the system under test."""
        return f"{self.subject} {self.error}"


@event
class OutputSeen(Event):
    """The run read what the command wrote to stdout, or all of a service's replies."""

    kind = "output_seen"
    content = bodies = ("data",)
    lost: str  # Why this is not all of it.
    data: bytes = b""


# Runs inside it


@event
class NestedRunEnded(Event):
    """A run inside this one ended. Its own evidence is in the folder `name`."""

    kind = "nested_run_ended"
    name: str
    verdict: Verdict
    cause: str
    digest: str
