"""How a metered command and a live test session are judged."""

from qualify.checks import Rubric
from qualify.checks.command import COMMAND_CHECKS
from qualify.checks.static import STATIC


class MeterRubric(Rubric):
    name = "meter"
    success = "the command succeeded and completed a model call, within every limit"
    scope = "This covers the calls that went through the gateway. Spend that went around it is unknown."
    checks = (*COMMAND_CHECKS, *STATIC)


class SessionRubric(MeterRubric):
    name = "pytest"
    success = "the tests passed and completed a model call, within every limit"
    scope = "This covers the calls that went through the session's gateway. Spend that went around it is unknown."
