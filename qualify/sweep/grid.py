"""A sweep's part of the report: a grid of calls against kinds of fault, and its failures in groups."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.base.text import printable
from qualify.campaign.checks import why_not_started
from qualify.checks import GradedCheck, Record
from qualify.evidence.events.core import Verdict
from qualify.faults.report import FaultResult
from qualify.report.model import NotRun, Report
from qualify.report.parts import Coloured, ReportPart, TerminalBlock, TextTable
from qualify.sweep.events import aim_of
from qualify.sweep.results import CONTROL, SweptScenario, has_passed, swept_scenarios

_PLAIN = r"[\w@.#-]+"  # A # inside a word needs no quotes.


def fault_results(record: Record) -> list[FaultResult]:
    """Return what came of each fault that the sweep planned, also of those that never ran."""
    return [fault for swept in swept_scenarios(record).values() for fault in faults_of(record, swept)]


def faults_of(record: Record, swept: SweptScenario) -> Iterator[FaultResult]:
    """Yield what came of each fault that was planned for one scenario."""
    if swept.planned is None:
        return
    control = swept.latest(CONTROL)
    is_held_back = swept.spoilt_control or (control and not has_passed(control, swept.id))
    not_run = "never started: a case with no fault must pass first" if is_held_back else why_not_started(record)
    for cell in swept.planned.cases:
        name = str(aim_of(cell))
        found: Json = {"outcome": "unknown", "why": not_run, "directory": None}
        if trial := swept.latest(name):
            found = {"outcome": trial.outcome or "unknown", "why": trial.why or trial.cause}
            found["directory"] = trial.folder or None
        word = name if re.fullmatch(_PLAIN, name) else shlex.quote(name)
        command = printable(f"{swept.planned.again} --inject {word}")
        yield FaultResult(**cell, **found, command=command, case=swept.id or None)


class Grid(NamedTuple):
    """The results of a sweep, laid out with a row for each call or use and a column for each kind of fault."""

    heading: str
    kinds: list[str]
    rows: dict[str, dict[str, FaultResult]]  # By what they are aimed at, and then by the kind.


class GridPart(ReportPart):
    """Shows a sweep's grid, and the command that shows each group of failures again."""

    html = "sweep/grid.html"
    markdown = "sweep/grid.md"

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        plans = (each.planned for each in swept_scenarios(record).values() if each.planned)
        not_tried = dict.fromkeys(tool for plan in plans for tool in plan.not_tried)
        return {"faults": fault_results(record), "tools_not_tried": list(not_tried)}

    def not_run(self, report: Report) -> Iterator[NotRun]:
        for tool in report.tools_not_tried:
            yield NotRun(f"faults in {tool}", f"not tried, since {tool} is not observed: name it under [tools]")

    def terminal(self, report: Report) -> Iterator[TerminalBlock]:
        yield from self.tables(report, 40)
        for group in self.like_failures(report)[:10]:
            first = group[0]
            yield Coloured(first.outcome, first.verdict, f" at {self.names(group)}: {first.why}\n  {first.command}")

    def junit_cases(self, report: Report) -> Iterator[tuple[str, Verdict, str]]:
        for fault in report.faults:
            yield f"{fault.name} ({fault.agent})", fault.verdict, f"{fault.outcome}: {fault.why}"

    def run_to_read(self, report: Report) -> str | None:
        return next((group[0].directory for group in self.like_failures(report)), None)

    def linked_runs(self, report: Report) -> Iterator[str]:
        return (fault.directory for fault in report.faults if fault.directory)

    def grids(self, report: Report) -> Iterator[Grid]:
        """Yield the grid of calls and that of the uses of tools, if the sweep planned faults in them."""
        for heading, of_tools in (("call", False), ("tool", True)):
            rows: dict[str, dict[str, FaultResult]] = {}
            for fault in report.faults:
                if bool(fault.tool) == of_tools:
                    label = f"{fault.case or ''} {fault.aimed.aim} {'' if of_tools else fault.agent}".strip()
                    rows.setdefault(label, {})[fault.kind] = fault
            longest_first = sorted(rows.values(), key=len, reverse=True)
            if kinds := dict.fromkeys(kind for row in longest_first for kind in row):
                yield Grid(heading, list(kinds), rows)

    def tables(self, report: Report, most: int) -> Iterator[TextTable]:
        """Yield each grid as a table of text."""
        for grid in self.grids(report):
            rows = [
                [label, *(row[kind].outcome if kind in row else "-" for kind in grid.kinds)]
                for label, row in grid.rows.items()
            ]
            yield TextTable.of([grid.heading, *grid.kinds], rows, most)

    def like_failures(self, report: Report) -> list[list[FaultResult]]:
        """Group the faults whose reasons differ only in their numbers. Failures come before what is unknown."""
        groups: dict[tuple[str, str, str], list[FaultResult]] = {}
        for fault in report.faults:
            if fault.verdict != "ok":
                why = re.sub(rf"\d+|\b{fault.kind}\b", "", fault.why)
                groups.setdefault((fault.verdict, fault.outcome, why), []).append(fault)
        return [groups[key] for key in sorted(groups, key=lambda key: key[:2])]

    def names(self, group: list[FaultResult], most: int = 6) -> str:
        """Name the first faults of a group, as in "outage@1, empty@2 and 3 more"."""
        named = ", ".join(fault.name for fault in group[:most])
        return f"{named} and {len(group) - most} more" if len(group) > most else named
