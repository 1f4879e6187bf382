"""What a run records of how its crew was started under --warm."""

from qualify.evidence.events.core import Event, event


@event
class CrewStarted(Event):
    """The crew has ended, and this is how it had been started."""

    kind = "crew_started"
    is_warm: bool
    is_lost: bool = False  # Its warm server died under it, so its exit code says nothing of the crew.
    remark: str = ""  # Why it was cold, or which libraries were not imported ahead.
