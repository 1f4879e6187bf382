"""The table of items: a row for each item of a benchmark, graded from the run's evidence as the ledger's are."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.inspection.export.loading import StoredRun
from qualify.inspection.export.tables import Columns, ExportTable
from qualify.ledger.work import ItemOutcome
from qualify.report.build import build_report
from qualify.workloads.benchmark.events import BenchmarkPlanned, ItemEnded
from qualify.workloads.benchmark.outcomes import item_outcome
from qualify.workloads.hosted.attribution import Attribution

_COLUMNS: Columns = {
    **dict.fromkeys(("benchmark", "subject", "model", "mode"), "text"),
    "valid": "bool",
    **dict.fromkeys(("item_id", "outcome"), "text"),
    "score": "real",
    **dict.fromkeys(("trace_id", "content_hash", "answer_hash"), "text"),
    "residents": "list",
    "attempts": "whole",
    "cost_usd": "real",
    **dict.fromkeys(("grader", "answer", "read_as"), "text"),
}


class ScoredItem(NamedTuple):
    """One item of a benchmark, and what it came to."""

    item_id: str
    outcome: ItemOutcome
    content_hash: str
    ended: ItemEnded | None  # None if it was never asked, or the run was cut off meanwhile.


def scored_items(record: Record) -> list[ScoredItem]:
    """Return every item that was planned, with its outcome. A run that is no benchmark has none."""
    if not (planned := record.first(BenchmarkPlanned)):
        return []
    attribution = Attribution(record)
    ends = {end.item: end for end in record.all(ItemEnded)}
    return [
        ScoredItem(item_id, item_outcome(attribution, ends.get(item_id)), content_hash, ends.get(item_id))
        for item_id, content_hash in planned.items.items()
    ]


def items_by_trace(record: Record) -> dict[str, ScoredItem]:
    return {item.ended.trace_id: item for item in scored_items(record) if item.ended and item.ended.trace_id}


def score_columns(record: Record) -> Json:
    """Return a run's score.

    Each value is None if it is no benchmark. There is no accuracy unless every item was graded: one over the rest would
    flatter or wrong the target.
    """
    planned = record.first(BenchmarkPlanned)
    outcomes = Counter(item.outcome for item in scored_items(record))
    return {
        "benchmark": planned and planned.benchmark,
        "grader": planned and (planned.grader or "exact"),
        "items": planned and outcomes.total(),
        **{f"items_{name}": planned and outcomes[name] for name in ("correct", "wrong", "unknown")},
        "accuracy": outcomes["correct"] / outcomes.total() if outcomes and not outcomes["unknown"] else None,
    }


def _rows(stored: StoredRun, include_content: bool) -> Iterator[Json]:
    record = stored.record
    if not (planned := record.first(BenchmarkPlanned)):
        return
    report = build_report(record)
    attribution = Attribution(record)
    for item_id, outcome, content_hash, ended in scored_items(record):
        work = attribution.of(ended.trace_id) if ended and ended.trace_id else None
        work = work if work and work.link != "window_only" else None  # Calls that merely overlapped it are not its own.
        row = {
            "benchmark": planned.benchmark,
            "subject": report.subject,
            "model": report.route.get("model"),
            "mode": report.mode,
            "valid": report.ok,
            "item_id": item_id,
            "outcome": outcome,
            "score": None if outcome == "unknown" else float(outcome == "correct"),
            "trace_id": ended.trace_id if ended and ended.trace_id else None,
            "content_hash": content_hash,
            "answer_hash": ended and ended.answer_hash,
            "residents": [each.name for each in work.residents] if work else [],
            "attempts": work and work.attempts,
            "cost_usd": work and work.cost_nanousd / 1e9,
            "grader": planned.grader or "exact",
        }
        content = {"answer": ended.answer if ended and ended.answer_hash else None, "read_as": ended and ended.read_as}
        yield row | (content if include_content else {})


ITEMS = ExportTable("qualify.item.v1", "item", _COLUMNS, _rows)
