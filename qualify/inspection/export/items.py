"""Scores: a row for each item of a benchmark, graded from the run's evidence as the ledger's are."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.inspection.export.runs import StoredRun
from qualify.inspection.export.tables import Columns, Sheet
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


class Scored(NamedTuple):
    item_id: str
    outcome: ItemOutcome
    content_hash: str
    ended: ItemEnded | None  # None if it was never asked, or the run was cut off meanwhile.


def graded(record: Record) -> list[Scored]:
    """Every item that was planned. A run that is no benchmark has none."""
    if not (planned := record.first(BenchmarkPlanned)):
        return []
    attribution, ends = Attribution(record), {end.item: end for end in record.all(ItemEnded)}
    return [
        Scored(i, item_outcome(attribution, ends.get(i)), digest, ends.get(i)) for i, digest in planned.items.items()
    ]


def by_trace(record: Record) -> dict[str, Scored]:
    return {item.ended.trace_id: item for item in graded(record) if item.ended and item.ended.trace_id}


def score(record: Record) -> Json:
    """There is no accuracy unless every item was graded: one over the rest would flatter or wrong the target."""
    planned, outcomes = record.first(BenchmarkPlanned), Counter(item.outcome for item in graded(record))
    return {
        "benchmark": planned and planned.benchmark,
        "grader": planned and (planned.grader or "exact"),
        "items": planned and outcomes.total(),
        **{f"items_{name}": planned and outcomes[name] for name in ("correct", "wrong", "unknown")},
        "accuracy": outcomes["correct"] / outcomes.total() if outcomes and not outcomes["unknown"] else None,
    }


def _rows(stored: StoredRun, include_content: bool) -> Iterator[Json]:
    run = stored.evidence
    if not (planned := run.first(BenchmarkPlanned)):
        return
    report, attribution = build_report(run), Attribution(run)
    for item_id, outcome, content_hash, ended in graded(run):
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
            "trace_id": (ended and ended.trace_id) or None,
            "content_hash": content_hash,
            "answer_hash": ended and ended.answer_hash,
            "residents": [each.name for each in work.residents] if work else [],
            "attempts": work and work.attempts,
            "cost_usd": work and work.cost_nanousd / 1e9,
            "grader": planned.grader or "exact",
        }
        content = {"answer": ended.answer if ended and ended.answer_hash else None, "read_as": ended and ended.read_as}
        yield row | (content if include_content else {})


ITEMS = Sheet("qualify.item.v1", "item", _COLUMNS, _rows)
