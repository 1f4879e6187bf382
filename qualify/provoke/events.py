"""What `provoke` records."""

from qualify.evidence.events.core import Event, Verdict, event


@event
class Provoked(Event):
    kind = "provoked"
    check: str
    condition: str
    expected: Verdict
    verdict: Verdict
    reason: str
    run: str
