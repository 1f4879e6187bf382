"""How a user's own crew is judged."""

from collections.abc import Mapping

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.checks.blame import Blame
from qualify.checks.static import STATIC
from qualify.evidence.events.core import Verdict
from qualify.report.parts import ReportPart
from qualify.targets.checks import command_exited_with_zero
from qualify.workloads.crew.blame import CrewBlame
from qualify.workloads.crew.checks import (
    both_agents_completed_a_call,
    follow_token,
    last_line_has_the_token,
    seeker_was_not_told_beforehand,
    token_took_a_known_path,
)
from qualify.workloads.token import TokenRubric, negative_run_passed

# In the order of the token's path, so that the first to fail names the broken link.
CREW_CHECKS = (
    command_exited_with_zero,
    both_agents_completed_a_call,
    seeker_was_not_told_beforehand,
    token_took_a_known_path,
    last_line_has_the_token,
    *STATIC,
)


class ShapePart(ReportPart):
    """Adds how the crew passed the token: returned, transferred or forwarded."""

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        return {"shape": follow_token(record)[0]}


class CrewRubric(TokenRubric):
    """Judges a handoff by the user's own program."""

    name = "crew"
    parts = (ShapePart(),)
    success = "the token came out of holder's model and reached the answer"
    scope = (
        "This covers the crew's model calls and its last line of output. It does not show the crew's own messages, "
        "turns or receipts, spend that went around the gateway, or that collaboration helps."
    )
    checks = (*CREW_CHECKS, negative_run_passed)

    def blame(self, record: Record) -> Blame:
        return CrewBlame(record)

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        return f"{self.success} ({follow_token(record)[0]})"

    def ladder(self, record: Record, verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        rungs = super().ladder(record, verdicts)
        return rungs | {"worked": rungs["completed"], "exchanged": verdicts.get(token_took_a_known_path.id) == "ok"}
