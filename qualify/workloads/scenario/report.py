"""A scenario's part of the report: its facts against its places."""

from collections.abc import Iterator

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.report.model import Report
from qualify.report.parts import ReportPart, TerminalBlock, TextTable
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.flows import Flow, flows, places_of
from qualify.workloads.scenario.picture import Picture, draw


class FlowsPart(ReportPart):
    """Shows where each fact went: as a table, and on the page as a picture."""

    html = "workloads/scenario/flows.html"
    markdown = "workloads/scenario/flows.md"

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        index = FactIndex.of(record)
        places = list(map(record.scrub, places_of(record)))
        return {"facts": index.facts, "places": places, "flows": flows(record)}

    def terminal(self, report: Report) -> Iterator[TerminalBlock]:
        return self.tables(report, most=40)

    def picture(self, report: Report) -> Picture | None:
        return draw(report)

    def tables(self, report: Report, most: int) -> Iterator[TextTable]:
        """Yield the table of facts against places. The longer of the two lists goes down."""
        if not report.facts or not report.places:
            return
        arrivals = {(flow.fact, flow.to): _cell(flow) for flow in report.flows}
        grid = [["place", *report.facts]]
        grid += [[place, *(arrivals.get((fact, place), "-") for fact in report.facts)] for place in report.places]
        if len(report.facts) > max(4, len(report.places)):
            grid = [list(column) for column in zip(*grid, strict=True)]
            grid[0][0] = "fact"
        yield TextTable.of(grid[0], grid[1:], most)


def _cell(flow: Flow) -> str:
    return f"FORBIDDEN, from {flow.from_}" if flow.forbidden else f"from {flow.from_}"
