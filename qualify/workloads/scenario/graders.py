"""What the grader of a rule's key is given, and the two shapes that a grader can have."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from qualify.base.jsonio import Json
from qualify.checks import Finding, Record
from qualify.tools.use import ToolUse


def rule_id(number: int | str) -> str:
    """Return the id of the check that a rule becomes."""
    return f"rule.{number}"


@dataclass(frozen=True)
class NumberedRule:
    """One rule of a record, ready to be graded."""

    number: int  # From 1, in the file's order.
    name: str
    title: str
    always: bool | None
    given: Json  # The value of each key that the rule has.


# Grades a rule over the whole record. Keys may share one, and it is then called once for a rule.
Grader = Callable[[Record, NumberedRule], Iterable[Finding]]


@dataclass(frozen=True)
class EachUse:
    """A grader that is called for each use of the rule's tool, and yields what is wrong with that use."""

    grade: Callable[[Record, NumberedRule, ToolUse], Iterable[Finding]]
    rank: int = 0  # Of one use's findings, those of a lower rank come first.
