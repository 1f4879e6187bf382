"""What a test session records."""

from qualify.evidence.events.core import Event, event


@event
class TestsRan(Event):
    """When each of one worker's tests ran."""

    kind = "tests_ran"
    worker: str
    spans: list[tuple[float, float, str]]  # Each test's start and end on the run's clock, and its id.


@event
class RehearsedApart(Event):
    """Tests ran rehearsals of their own, whose calls did not cross the session's gateway."""

    kind = "rehearsed_apart"
    calls: int
