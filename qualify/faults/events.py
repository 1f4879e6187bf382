"""What a run with faults records, beside the faults that fire."""

from qualify.evidence.events.core import Event, event


@event
class FaultsPlanned(Event):
    """The faults that a run is to meet."""

    kind = "faults_planned"
    faults: list[tuple[str, int]]  # Each a kind, and the call that is to meet it: the tape's, if there is one.
