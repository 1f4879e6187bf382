"""A scenario's part of the report: what came of the uses of each tool."""

from collections import Counter
from collections.abc import Iterator

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.evidence import events as ev
from qualify.report.model import Report, ReportModel
from qualify.report.parts import EventNote, ReportPart, TerminalBlock, TextTable
from qualify.workloads.scenario.fact_index import FactIndex

_COUNTS = ("requested", "succeeded", "failed", "refused", "unknown", "stubbed")


class ToolSummary(ReportModel):
    """One entry of `tools` in the report."""

    name: str
    observed: bool
    requested: int  # By models. A tool may run more often than that, or less.
    succeeded: int
    failed: int
    refused: int
    unknown: int
    stubbed: int


class ToolsPart(ReportPart):
    """Counts the uses of each tool that a model was offered, or that ran."""

    html = "workloads/scenario/tools.html"
    markdown = "workloads/scenario/tools.md"

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        index = FactIndex.of(record)
        # Any other name is a model's own words.
        names = dict.fromkeys([*index.offered, *(use.tool for use in index.tools.all if use.started)])
        return {"tools": [_summary(record, name) for name in names]}

    def terminal(self, report: Report) -> Iterator[TerminalBlock]:
        return self.tables(report, most=40)

    def tables(self, report: Report, most: int) -> Iterator[TextTable]:
        """Yield the table of the tools that were used, without the columns that have only zeros."""
        used = [tool for tool in report.tools or [] if any(getattr(tool, name) for name in _COUNTS)]
        shown = [name for name in _COUNTS if any(getattr(tool, name) for tool in used)]
        rows = [
            [tool.name, "yes" if tool.observed else "no", *(f"{getattr(tool, name):,}" for name in shown)]
            for tool in used
        ]
        if rows:
            yield TextTable.of(["tool", "observed", *shown], rows, most)

    def note_on(self, event: ev.Event) -> EventNote | None:
        if isinstance(event, ev.StubMissed):
            return EventNote(f"the stub for {event.tool} can't be put in place: {event.why}")
        return None


def _summary(record: Record, tool: str) -> ToolSummary:
    tools = FactIndex.of(record).tools
    uses = tools.of(tool)
    outcomes = Counter(use.outcome for use in uses)
    return ToolSummary(
        name=record.scrub(tool),
        observed=tools.observed_at(tool) is not None,
        requested=len({use.request for use in uses if use.request}),
        succeeded=outcomes["succeeded"],
        failed=outcomes["failed"],
        refused=outcomes["refused"],
        unknown=outcomes["unknown"],
        stubbed=sum(1 for use in uses if use.started and use.started.stub),
    )
