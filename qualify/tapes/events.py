"""What a replay records, beside its calls."""

from typing import Literal

from qualify.evidence.events.core import Event, event


@event
class Drifted(Event):
    """A replay's call differed from the tape's, was not on the tape, or was never made."""

    kind = "drifted"
    content = ("diff",)
    how: Literal["changed", "extra", "missing"]
    call: int  # Of this run, or of the tape if it is missing.
    agent: str
    field: str | None
    test: str | None = None
    diff: str = ""


@event
class TapePlayed(Event):
    """A tape was played to its end. Every drift from it was recorded before this."""

    kind = "tape_played"
    unmatched: int
    unplayed: int


@event
class DifferencesForgiven(Event):
    """How many distinct values of each kind differed from a tape's, and were not drift."""

    kind = "differences_forgiven"
    counts: dict[str, int]
