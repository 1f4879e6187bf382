"""How a replay differed from its tape, in the report."""

from collections.abc import Iterable, Iterator
from typing import Literal

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.evidence import events as ev
from qualify.report.model import Report, ReportModel
from qualify.report.parts import Coloured, EventNote, ReportPart
from qualify.tapes.checks import describe_drift, forgiven
from qualify.tapes.events import DifferencesForgiven, Drifted


class Divergence(ReportModel):
    """`divergence` in the report: a replay's first drift."""

    kind: Literal["changed", "extra", "missing"]
    agent: str
    call: int
    field: str | None


class ReplayPart(ReportPart):
    """Adds a replay's first drift, and how many differences it forgave. The diff itself is for the terminal only."""

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        found: Json = {"forgiven": forgiven(record)} if record.first(DifferencesForgiven) else {}
        if drift := record.first(Drifted):
            field = record.scrub(drift.field) if drift.field else drift.field
            found["divergence"] = Divergence(
                kind=drift.how, agent=record.scrub(drift.agent), call=drift.call, field=field
            )
            found["diff"] = drift.diff
        return found

    def private_lines(self, report: Report) -> Iterator[Coloured]:
        if report.divergence and report.diff:
            yield Coloured(f"Call {report.divergence.call}, as recorded (-) and now (+):", "")
            for line in report.diff.split("\n"):
                yield Coloured(f"  {line}", {"-": "fail", "+": "ok"}.get(line[:1], ""))
            yield Coloured("", "")

    def private_files(self, report: Report, record: Record) -> Iterator[tuple[str, Iterable[str]]]:
        if text := "\n".join(line.start for line in self.private_lines(report)):
            yield "drift.txt", text

    def note_on(self, event: ev.Event) -> EventNote | None:
        return EventNote(describe_drift(event), event.diff) if isinstance(event, Drifted) else None
