"""How a metered command and a live test session are judged."""

from collections.abc import Sequence
from dataclasses import replace

from qualify.base.text import count
from qualify.checks import Check, Finding, Record, ok
from qualify.checks.static import STATIC, upstream_named_only_the_routes_model
from qualify.faults.outcomes import every_fault_fired
from qualify.tapes.checks import the_requests_were_the_recorded_ones
from qualify.targets.checks import COMMAND_CHECKS, a_call_completed
from qualify.transcript.agents import AgentIndex
from qualify.workloads.command_rubric import CommandRubric
from qualify.workloads.meter.by_test import TestsPart
from qualify.workloads.meter.events import RehearsedApart


class MeterRubric(CommandRubric):
    """Judges a metered command: it must succeed, complete a model call and stay within every limit."""

    name = "meter"
    success = "the command succeeded and completed a model call, within every limit"
    scope = "This covers the calls that went through the gateway. Spend that went around it is unknown."
    checks: Sequence[Check] = (*COMMAND_CHECKS, the_requests_were_the_recorded_ones, every_fault_fired, *STATIC)

    def agent_index(self, record: Record) -> AgentIndex:
        return AgentIndex(record.transcript.calls)


def _unless_rehearsed_apart(needing_a_call: Check) -> Check:
    """Return the check, made to pass if the tests ran only rehearsals of their own. A live session is not excused."""

    def grade(record: Record) -> Finding:
        apart = record.first(RehearsedApart)
        if apart and record.mode != "live" and not record.attempts:
            return ok(f"the tests made {count(apart.calls, 'call')}, all in rehearsals of their own", apart)
        return needing_a_call(record)

    return replace(needing_a_call, function=grade)


class SessionRubric(MeterRubric):
    """Judges a pytest session as a metered command, and shows what each test spent."""

    name = "pytest"
    parts = (*CommandRubric.parts, TestsPart())
    success = "the tests passed and completed a model call, within every limit"
    scope = "This covers the calls that went through the session's gateway. Spend that went around it is unknown."
    checks = tuple(
        _unless_rehearsed_apart(each) if each in (a_call_completed, upstream_named_only_the_routes_model) else each
        for each in MeterRubric.checks
    )
