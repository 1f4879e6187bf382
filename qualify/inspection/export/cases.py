"""The table of cases: a row for each case of a suite, with the verdict that the suite gives it."""

from collections.abc import Iterator

from qualify.base.jsonio import Json
from qualify.inspection.export.loading import StoredRun
from qualify.inspection.export.tables import Columns, ExportTable
from qualify.report.build import build_report
from qualify.suite.events import SuitePlanned

_COLUMNS: Columns = {
    **dict.fromkeys(("subject", "mode", "case_id", "verdict", "cause", "directory"), "text"),
    "rules": "map",
    **dict.fromkeys(("ok", "fail", "unknown"), "whole"),
    **dict.fromkeys(("pass_rate", "committed_usd"), "real"),
}


def _rows(stored: StoredRun, include_content: bool) -> Iterator[Json]:
    if not stored.record.first(SuitePlanned):
        return
    report = build_report(stored.record)
    for case in report.cases:
        yield {
            "subject": report.subject,
            "mode": report.mode,
            "case_id": case.id,
            **case.model_dump(include=set(_COLUMNS)),
        }


CASES = ExportTable("qualify.case.v1", "case", _COLUMNS, _rows)
