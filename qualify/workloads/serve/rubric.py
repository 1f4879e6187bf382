"""How a served world is judged."""

from qualify.checks.command import a_call_completed, no_call_was_refused
from qualify.checks.static import STATIC
from qualify.workloads.stage.assertions import assertion_holds
from qualify.workloads.stage.checks import every_request_was_answered, every_resident_joined, no_resident_exited
from qualify.workloads.stage.rubric import WorldRubric

SERVE_CHECKS = (
    every_resident_joined,
    no_resident_exited,
    every_request_was_answered,
    no_call_was_refused,
    a_call_completed,
    *STATIC,
)


class ServeRubric(WorldRubric):
    name = "serve"
    success = "every resident lived and every request was answered, within every limit"
    scope = "This covers the world's limits and its shutdown, not whether its answers were right."
    checks = (*SERVE_CHECKS, assertion_holds)
