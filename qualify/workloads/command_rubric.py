"""The base of the rubrics that judge a user's own command."""

from collections.abc import Sequence

from qualify.checks import GradedCheck, Record, Rubric
from qualify.faults.events import FaultsPlanned
from qualify.faults.outcomes import outcome_of, planned_faults
from qualify.faults.report import FaultsPart
from qualify.report.parts import ReportPart
from qualify.tapes.report import ReplayPart


class CommandRubric(Rubric):
    """The rubric of a run that may replay a tape or meet faults."""

    parts: Sequence[ReportPart] = (ReplayPart(), FaultsPart())

    def outcome(self, record: Record, graded: list[GradedCheck]) -> tuple[str | None, str]:
        if not record.first(FaultsPlanned):
            return None, ""
        return outcome_of(record, graded, next(iter(planned_faults(record)), None))
