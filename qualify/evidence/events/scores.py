"""What a benchmark's score had to be."""

from qualify.evidence.events.core import Event, event


@event
class ScoreRequired(Event):
    """Runs from before there was a `--min-score` have none."""

    kind = "score_required"
    min_score: float | None  # The least share of the items that must be correct, or None if any score will do.
