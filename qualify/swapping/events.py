"""What a run with swapped models records."""

from qualify.evidence.events.core import Event, event


@event
class SwapsPlanned(Event):
    """The models that the crew is to get in place of others. Each call's `rewrites` says whether it did."""

    kind = "swaps_planned"
    swaps: dict[str, str]  # Each new model, by the glob for those that it stands in for. The first that fits counts.
