"""How parity is judged."""

from qualify.checks import Record, Rubric
from qualify.checks.static import nothing_was_left_open, upstream_named_only_the_routes_model
from qualify.evidence import events as ev
from qualify.workloads.parity.checks import (
    RAW,
    both_arms_gave_results,
    cases_agree,
    exit_codes_agree,
    limits_held_in_every_arm,
    upstream_got_the_same_requests,
)
from qualify.workloads.parity.events import ArmEnded


class ParityRubric(Rubric):
    """Judges whether a suite's arms agree."""

    name = "parity"
    success = "the suite gave the same results through the gateway as without it"
    scope = "This shows that the two arms agree, not that the suite passed."
    checks = (
        both_arms_gave_results,
        cases_agree,
        exit_codes_agree,
        upstream_got_the_same_requests,
        upstream_named_only_the_routes_model,
        limits_held_in_every_arm,
        nothing_was_left_open,
    )

    def scope_of(self, record: Record) -> str:
        """Add a caveat for a run whose raw calls were not counted, as in those that earlier releases stored."""
        raw = record.first(ArmEnded, arm=RAW)
        if raw and raw.calls and not record.first(ev.CallAdmitted, caller=RAW):
            return f"{self.scope} The raw arm's spend is not in the budget."
        return self.scope
