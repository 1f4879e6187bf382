"""A scenario's part of the report that holds content: how each red rule differs, and what was said."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.text import printable
from qualify.checks.rubric import Record, read_record
from qualify.evidence import Reader
from qualify.report.model import Report
from qualify.report.parts import Coloured, ReportPart
from qualify.workloads.scenario.chat_page import page
from qualify.workloads.scenario.public_transcript import RunTranscript, transcript_of

_MOST_SHOWN = 10  # Rules, in the terminal.


def difference_lines(title: str, difference: str) -> Iterator[Coloured]:
    """Yield the lines that show one rule's difference."""
    subject, *values = printable(difference).split("\n")
    yield Coloured(f"{title}: {subject}", "")
    for line in values:
        yield Coloured(f"  {line}", {"-": "ok", "+": "fail"}.get(line[:1], ""))
    yield Coloured("", "")


class DifferencesPart(ReportPart):
    """Shows the values that broke each rule, in the terminal and in private files."""

    def private_lines(self, report: Report) -> Iterator[Coloured]:
        for check_id, difference in list(report.differences.items())[:_MOST_SHOWN]:
            yield from difference_lines(check_id, difference)

    def private_files(self, report: Report, record: Record) -> Iterator[tuple[str, Iterable[str]]]:
        yield page.FILE_NAME, page.chat_page(report, record)
        lines = [line.start for each in report.differences.items() for line in difference_lines(*each)]
        if lines:
            yield "differences.txt", "\n".join(lines)

    def run_to_read(self, report: Report) -> str:
        return "."

    def transcript(self, report: Report) -> RunTranscript:
        record = read_record(Reader(Path(report.directory)), {})
        if record.damage:
            raise UsageError(f"the evidence in {report.directory} is damaged: {record.damage}")
        return transcript_of(record)
