"""What one item of a benchmark came to."""

from qualify.evidence import events as ev
from qualify.ledger.work import ItemOutcome
from qualify.workloads.benchmark.events import ItemEnded
from qualify.workloads.hosted.attribution import Attribution


def item_outcome(attribution: Attribution, ended: ItemEnded | None) -> ItemOutcome:
    """Return whether an item was correct, wrong or unknown.

    One with no answer is wrong only if the agents are to blame: an outage or a limit measures nothing.
    """
    if ended is None:
        return "unknown"
    if ended.correct is not None:
        return "correct" if ended.correct else "wrong"
    opened = attribution.record.first(ev.RequestOpened, trace_id=ended.trace_id)
    return "wrong" if attribution.was_dropped(opened) else "unknown"
