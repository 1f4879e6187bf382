"""What `provoke` records."""

from qualify.evidence.events.core import Event, Verdict, event


@event
class Provoked(Event):
    """One check's verdict in a run that was broken on purpose, beside the verdict that was expected."""

    kind = "provoked"
    check: str
    condition: str
    expected: Verdict
    verdict: Verdict
    reason: str
    run: str  # The folder of the broken run.
