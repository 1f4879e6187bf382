"""What the grader of a rule's key is given, and the two shapes that a grader can have."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from qualify.base.jsonio import Json
from qualify.base.slots import filled_throughout
from qualify.checks import Finding, Record
from qualify.tools.use import ToolUse
from qualify.value_tests import ValueTest, compile_table, compile_test


def rule_id(number: int | str) -> str:
    """Return the id of the check that a rule becomes."""
    return f"rule.{number}"


@dataclass
class NumberedRule:
    """One rule of a record, ready to be graded."""

    number: int  # From 1, in the file's order.
    name: str
    title: str
    always: bool | None
    given: Json  # The value of each key that the rule has.
    values: Mapping[str, str]  # What fills the slots in its tests.
    selected: list[ToolUse] | None = None  # The uses that fit its `where`, once they are known.
    findings: list[Finding] | None = None  # Once it has been graded.
    _compiled: dict[tuple[int, bool], ValueTest] = field(default_factory=dict)

    def test(self, test: Any) -> ValueTest:
        """Return the function for one of this rule's own tests, which is compiled once."""
        if (id(test), False) not in self._compiled:
            self._compiled[id(test), False] = compile_test(test, self.values)
        return self._compiled[id(test), False]

    def table_test(self, tests: Json) -> ValueTest:
        """The same for one of its tables that has a test for each of some arguments."""
        if (id(tests), True) not in self._compiled:
            self._compiled[id(tests), True] = compile_table(tests, self.values)
        return self._compiled[id(tests), True]

    def filled(self, value: Any) -> Any:
        return filled_throughout(value, self.values)


# Grades a rule over the whole record. Keys may share one, and it is then called once for a rule.
Grader = Callable[[Record, NumberedRule], Iterable[Finding]]


@dataclass(frozen=True)
class EachUse:
    """A grader that is called for each use of the rule's tool, and yields what is wrong with that use."""

    grade: Callable[[Record, NumberedRule, ToolUse], Iterable[Finding]]
    rank: int = 0  # Of one use's findings, those of a lower rank come first.
