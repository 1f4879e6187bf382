"""What a parity run records."""

from dataclasses import field

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event


@event
class ArmStarted(Event):
    """The suite was started for one arm: raw, through the gateway, or raw again."""

    kind = "arm_started"
    arm: str
    command: list[str]
    result_path: str


@event
class ArmEnded(Event):
    """What the suite gave in one arm, and which requests it sent."""

    kind = "arm_ended"
    content = ("cases",)
    arm: str
    exit_code: int | None
    duration_s: float
    problem: str  # Why it has no results, if so.
    sent: list[str]  # A digest of each request as it left for the upstream.
    shapes: list[str]  # The same, less the ids that differ from run to run.
    calls: list[Json]  # What the raw relay saw. The gateway's calls are events of their own.
    cases: list[Json] = field(default_factory=list)
