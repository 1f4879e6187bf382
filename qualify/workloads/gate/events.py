"""What a gate records."""

from dataclasses import field

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event


@event
class GatePlanned(Event):
    """Every step of the gate file, in running order and without its commands."""

    kind = "gate_planned"
    steps: list[Json]


@event
class StepTimedOut(Event):
    """A step was still running when its own timeout fell."""

    kind = "step_timed_out"
    name: str


@event
class StepEnded(Event):
    """What a gate's step showed, beside its exit code."""

    kind = "step_ended"
    name: str
    output: str
    nested: Json | None  # The exit code, cause and contamination of the last qualify that ran inside it.
    number: float | None
    tests: dict[str, int] | None
    failed_tests: list[str] = field(default_factory=list)  # The first few.
    lost: dict[str, str] = field(default_factory=dict)  # Why its number, tests, receipt or log is not to be had.
    held_up: bool = False  # When it timed out, its output was waiting for the pattern to be matched.
