"""What a sweep records."""

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event


@event
class SweepPlanned(Event):
    """The faults that a sweep is to try on one scenario. It is recorded once the clean run has passed."""

    kind = "sweep_planned"
    cases: list[Json]  # Each with `call`, `agent` and `kind`.
    again: str  # The command that shows a case again, less its --inject.
    scenario: str = ""  # In a suite, the id of the case that is swept.
