"""Putting a benchmark run's outcomes in the ledger, once."""

from pathlib import Path

from qualify.checks import Record
from qualify.ledger.benchmarks import Grading, ItemRow, new_benchmark_run, open_benchmark_tables
from qualify.report.model import Report
from qualify.workloads.benchmark.events import BenchmarkPlanned, ItemEnded
from qualify.workloads.benchmark.outcomes import item_outcome
from qualify.workloads.hosted.attribution import Attribution

MIN_SCORE_CHECK = "score.minimum"


def file_run(ledger: Path, report: Report, record: Record, planned: BenchmarkPlanned) -> None:
    """Add a run's outcomes and their attribution to the ledger, unless it is there already."""
    with open_benchmark_tables(ledger) as tables:
        if tables.runs("run_id", report.run_id):
            return
    attribution = Attribution(record)
    items = []
    for item_id, content_hash in planned.items.items():
        ended = record.first(ItemEnded, item=item_id)
        outcome = item_outcome(attribution, ended)
        score = None if outcome == "unknown" else float(outcome == "correct")
        trace_id = ended.trace_id if ended and ended.trace_id else None
        answer_hash = ended.answer_hash if ended else None
        items.append(ItemRow(item_id, outcome, score, trace_id, content_hash, answer_hash))
    filed = new_benchmark_run(
        items,
        benchmark=planned.benchmark,
        target_kind=planned.target_kind,
        target=planned.target,
        grader=planned.grader,
        replicate_group=planned.replicate_group,
        run_id=report.run_id,
        origin="run",
        mode=report.mode,
        invalid_reason=_invalid_reason(report),
        cost_usd=report.budget.committed_usd,
    )
    found = [(item, work) for item in items if item.trace_id and (work := attribution.of(item.trace_id))]
    with open_benchmark_tables(ledger, write=True) as tables:
        if tables.add_run(filed, items):
            tables.add_evidence(filed.run_id, found, {"evidence_of": report.run_id, "digest": record.digest})
            if planned.grader:
                regraded = sum(ended.regraded for ended in record.all(ItemEnded))
                tables.add_grading(filed.run_id, Grading(planned.grader, regraded))


def _invalid_reason(report: Report) -> str | None:
    """Return why the run's score can't be trusted, or None if it can.

    A score below the minimum is still a true score: without such runs, the rest would flatter the target.
    """
    if report.ok:
        return None
    fell_short = any(check.id == MIN_SCORE_CHECK and check.verdict == "fail" for check in report.checks)
    if report.verdict == "fail" and fell_short:
        others = (check for check in report.checks if check.id != MIN_SCORE_CHECK and check.verdict != "ok")
        return next((check.reason for check in others), None)
    return report.cause
