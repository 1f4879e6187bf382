"""How a metered command and a live test session are judged."""

from qualify.base.jsonio import Json
from qualify.checks import Record, Rubric
from qualify.checks.command import COMMAND_CHECKS
from qualify.checks.faults import every_fault_fired
from qualify.checks.static import STATIC
from qualify.checks.tapes import the_requests_were_the_recorded_ones
from qualify.transcript.agents import Cast
from qualify.workloads.meter.by_test import spending_by_test


class MeterRubric(Rubric):
    name = "meter"
    success = "the command succeeded and completed a model call, within every limit"
    scope = "This covers the calls that went through the gateway. Spend that went around it is unknown."
    checks = (*COMMAND_CHECKS, the_requests_were_the_recorded_ones, every_fault_fired, *STATIC)

    def cast(self, run: Record) -> Cast:
        return Cast(run.transcript.calls)


class SessionRubric(MeterRubric):
    name = "pytest"
    success = "the tests passed and completed a model call, within every limit"
    scope = "This covers the calls that went through the session's gateway. Spend that went around it is unknown."

    def report_fields(self, run: Record) -> Json:
        return {"tests": spending_by_test(run)}
