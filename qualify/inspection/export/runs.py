"""The table of runs: a row for each, with its verdict, cost and score."""

from collections.abc import Iterator
from datetime import UTC, datetime

from qualify.base.jsonio import Json
from qualify.base.text import printable
from qualify.inspection.export.items import score_columns
from qualify.inspection.export.loading import StoredRun
from qualify.inspection.export.tables import Columns, ExportTable
from qualify.report.build import build_report

_COLUMNS: Columns = {
    **dict.fromkeys(("directory", "job", "subject", "mode"), "text"),
    "provoked": "bool",
    "verdict": "text",
    "exit_code": "whole",
    "cause": "text",
    "contaminated": "list",
    "checks": "map",
    "started_at": "time",
    "duration_s": "real",
    **dict.fromkeys(("provider", "api", "model"), "text"),
    **dict.fromkeys(("limit_usd", "committed_usd"), "real"),
    **dict.fromkeys(
        ("attempts", "completed_calls", "refused_calls", "input_tokens", "output_tokens", "events"), "whole"
    ),
    "evidence_digest": "text",
    "sealed": "bool",
    "version": "text",
    "content": "json",
    **dict.fromkeys(("benchmark", "grader"), "text"),
    **dict.fromkeys(("items", "items_correct", "items_wrong", "items_unknown"), "whole"),
    "accuracy": "real",
    "case_id": "text",
}


def _rows(stored: StoredRun, include_content: bool) -> Iterator[Json]:
    report = build_report(stored.record, include_content=include_content)
    usages = [call.usage for call in report.calls if call.usage]
    yield {
        "directory": printable(str(stored.directory)),
        "job": report.job,
        "subject": report.subject,
        "mode": report.mode,
        "provoked": stored.record.start.provoked,
        "verdict": report.verdict,
        "exit_code": report.exit_code,
        "cause": report.cause,
        "contaminated": report.contaminated,
        "checks": {check.id: check.verdict for check in report.checks},
        "started_at": datetime.fromtimestamp(stored.record.start.started_at, UTC),
        "duration_s": report.duration_s,
        **{name: report.route.get(name) for name in ("provider", "api", "model")},
        "limit_usd": report.budget.limit_usd,
        "committed_usd": report.budget.committed_usd,
        "attempts": report.budget.attempts,
        "completed_calls": sum(call.outcome == "completed" for call in report.calls),
        "refused_calls": sum(call.outcome == "refused" for call in report.calls),
        "input_tokens": sum(usage["input_tokens"] for usage in usages) if usages else None,
        "output_tokens": sum(usage["output_tokens"] for usage in usages) if usages else None,
        "events": report.evidence.events,
        "evidence_digest": report.evidence.digest,
        "sealed": report.evidence.sealed,
        "version": report.version,
        **score_columns(stored.record),
        "case_id": stored.record.start.case_id or None,
        **({"content": report.content} if include_content else {}),
    }


RUNS = ExportTable("qualify.outcome.v1", "row", _COLUMNS, _rows)
