"""What a benchmark records."""

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event


@event
class BenchmarkPlanned(Event):
    """The run is about to ask these items of this target."""

    kind = "benchmark_planned"
    benchmark: str
    target_kind: str
    target: Json
    replicate_group: str | None
    items: dict[str, str]  # Each item's id, and the hash of its content.
    grader: str | None = None  # None before there was a choice.


@event
class ItemEnded(Event):
    """One item was asked, and was graded if an answer came."""

    kind = "item_ended"
    content = ("answer", "read_as", "accepted")
    item: str
    trace_id: str
    correct: bool | None = None  # None if no answer came.
    answer_hash: str | None = None
    answer: str = ""
    read_as: str | None = None  # What the grader took the answer to be.
    accepted: list[str] | None = None
    regraded: bool = False  # `first_grader` would have given the other outcome.


@event
class ScoreRequired(Event):
    """The score that the run must reach. Runs from before there was a `--min-score` have no such event."""

    kind = "score_required"
    min_score: float | None  # The least share of the items that must be correct, or None if any score will do.
