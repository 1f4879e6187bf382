"""Outcomes: a row for each run."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import printable
from qualify.report.build import build_report
from qualify.tools.export.output import strict_json
from qualify.tools.export.runs import StoredRun

SCHEMA = "qualify.outcome.v1"
ROWS_PER_GROUP = 1000


def write(runs: Iterable[StoredRun], file: BinaryIO, include_content: bool) -> int:
    if not find_spec("pyarrow"):
        raise UsageError("--format parquet needs pyarrow: install it, or this project's `parquet` extra")
    rows, written = _rows(runs, include_content), 0
    group = list(islice(rows, ROWS_PER_GROUP))  # First, so that pyarrow's 40 MiB do not come on top of a long run's.
    arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    schema = _schema(arrow)
    with parquet.ParquetWriter(file, schema) as writer:
        while group:
            writer.write_table(arrow.Table.from_pylist(group, schema))
            written += len(group)
            group = list(islice(rows, ROWS_PER_GROUP))
    return written


def _schema(arrow: Any) -> Any:
    text, whole, real = arrow.string(), arrow.int64(), arrow.float64()
    columns = {
        "schema": text,
        "run_id": text,
        "parent_run_id": text,
        "directory": text,
        "job": text,
        "subject": text,
        "mode": text,
        "provoked": arrow.bool_(),
        "verdict": text,
        "exit_code": whole,
        "cause": text,
        "contaminated": arrow.list_(text),
        "checks": arrow.map_(text, text),
        "started_at": arrow.timestamp("us", tz="UTC"),
        "duration_s": real,
        "provider": text,
        "api": text,
        "model": text,
        "limit_usd": real,
        "committed_usd": real,
        "attempts": whole,
        "completed_calls": whole,
        "refused_calls": whole,
        "input_tokens": whole,
        "output_tokens": whole,
        "events": whole,
        "evidence_digest": text,
        "sealed": arrow.bool_(),
        "version": text,
        "content": text,
    }
    return arrow.schema(columns.items(), metadata={"schema": SCHEMA})


def _rows(runs: Iterable[StoredRun], include_content: bool) -> Iterator[Json]:
    run_ids: dict[Path, str] = {}
    for run in runs:
        report, directory = build_report(run.evidence, include_content=include_content), run.directory.resolve()
        run_ids[directory] = report.run_id
        usages = [call.usage for call in report.calls if call.usage]
        yield {
            "schema": SCHEMA,
            "run_id": report.run_id,
            "parent_run_id": next((run_ids[folder] for folder in directory.parents if folder in run_ids), None),
            "directory": printable(str(run.directory)),
            "job": report.job,
            "subject": report.subject,
            "mode": report.mode,
            "provoked": run.evidence.start.provoked,
            "verdict": report.verdict,
            "exit_code": report.exit_code,
            "cause": report.cause,
            "contaminated": report.contaminated,
            "checks": [(check.id, check.verdict) for check in report.checks],
            "started_at": datetime.fromtimestamp(run.evidence.start.started_at, UTC),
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
            "content": strict_json(report.content).decode() if include_content else None,
        }
