"""How parity is judged."""

from qualify.checks import Rubric
from qualify.checks.static import STATIC
from qualify.workloads.parity.checks import (
    both_arms_gave_results,
    cases_agree,
    exit_codes_agree,
    upstream_got_the_same_requests,
)


class ParityRubric(Rubric):
    name = "parity"
    success = "the suite gave the same results through the gateway as without it"
    scope = "This shows that the two arms agree, not that the suite passed. The raw arm's spend is not in the budget."
    checks = (both_arms_gave_results, cases_agree, exit_codes_agree, upstream_got_the_same_requests, *STATIC)
