"""How a workload or a feature adds its own part to a report, in every format."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record, Rubric
from qualify.evidence.events.core import Event, Verdict
from qualify.report.model import NotRun, Report


class TextTable(NamedTuple):
    """A small table, which each format draws in its own way."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_out: int = 0

    @classmethod
    def of(cls, head: Sequence[str], rows: Sequence[Sequence[str]], most: int) -> "TextTable":
        """Return a table of the first rows, which knows how many more there are."""
        return cls(head, rows[:most], max(0, len(rows) - most))


class Rows(NamedTuple):
    """Columns with no heading, for the terminal. A cell that is a verdict gets its colour."""

    cells: Sequence[Sequence[object]]


class Coloured(NamedTuple):
    """A line for the terminal that begins in a verdict's colour."""

    start: str
    verdict: str
    rest: str = ""


class EventNote(NamedTuple):
    """What the timeline says of an event that went wrong."""

    label: str
    content: str = ""  # Shown only with --include-content.


# A plain string is a paragraph.
TerminalBlock = str | TextTable | Rows | Coloured


class ReportPart:
    """Adds fields to `report.json`, and shows them. A rubric lists its own in `parts`. Each method is optional."""

    html: str | None = None  # A template for the page, by its path in the package. It is given `report` and `part`.
    markdown: str | None = None  # The same for `report.md`.
    hides_idle_budget = False  # If the run made no call, the terminal says nothing of calls and money.

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        """Return the fields that this part adds to the report."""
        return {}

    def terminal(self, report: Report) -> Iterator[TerminalBlock]:
        """Yield what the terminal shows below the checks."""
        return iter(())

    def private_lines(self, report: Report) -> Iterator[Coloured]:
        """Yield content that the terminal shows just above the verdict, and that no shared file holds."""
        return iter(())

    def private_files(self, report: Report, record: Record) -> Iterator[tuple[str, Iterable[str]]]:
        """Yield the name and the text of each file that this part adds to the run's private folder."""
        return iter(())

    def run_to_read(self, report: Report) -> str | None:
        """Return the folder, within this run's, of the run whose conversation shows best what went wrong."""
        return None

    def transcript(self, report: Report) -> object | None:
        """Return the run's transcript, if this part can read one."""
        return None

    def spending_tables(self, report: Report, most: int) -> Iterator[TextTable]:
        """Yield more tables of where the money went, each of at most that many rows."""
        return iter(())

    def score_line(self, report: Report) -> str:
        """Return a sentence that puts the report's score into words, or nothing."""
        return ""

    def not_run(self, report: Report) -> Iterator[NotRun]:
        """Yield what was left out of the plan of checks."""
        return iter(())

    def junit_cases(self, report: Report) -> Iterator[tuple[str, Verdict, str]]:
        """Yield tests for `junit.xml` beside the checks: each a name, a verdict and a reason."""
        return iter(())

    def history_checks(self, report: Report) -> Iterator[tuple[str, Verdict]]:
        """Yield more verdicts for the run's row in the ledger, each under an id like a check's."""
        return iter(())

    def linked_runs(self, report: Report) -> Iterator[str]:
        """Yield the folders of the inner runs whose pages this part links to."""
        return iter(())

    def note_on(self, event: Event) -> EventNote | None:
        """Describe one of this part's own events for the timeline."""
        return None


def parts_of(rubric: Rubric) -> Sequence[ReportPart]:
    """Return a rubric's parts. `Rubric` does not declare them, since judging knows nothing of reports."""
    return getattr(rubric, "parts", ())
