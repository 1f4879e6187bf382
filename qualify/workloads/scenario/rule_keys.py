"""The one table of the keys that a `[[rule]]` can have.

A rule's fields, its validation, its grading, its checks and their provocations are all derived from this table. So a
new key is one entry, and no entry can be written without a grader and a way to see it go red.

A key whose `kind` is its own name, such as `tool`, starts a kind of rule. Each rule has exactly one such key.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Verdict
from qualify.workloads.scenario import agent_rules, check_rules, fact_rules, tool_rules
from qualify.workloads.scenario import rule_validators as validators
from qualify.workloads.scenario.graders import EachUse, Grader
from qualify.workloads.scenario.places import Names, ToolName, ToolNames, tools_among

Count = Annotated[int, Field(ge=0)]
Dollars = Annotated[float, Field(ge=0)]


class BrokenRule(NamedTuple):
    """A rule that goes red on the crew in `provocations.py`. Rules with the same condition share one run."""

    condition: str  # What that crew does wrong.
    rule: Json
    verdict: Verdict = "fail"


@dataclass(frozen=True, kw_only=True)
class RuleKey:
    """All that qualify knows about one key of a rule."""

    name: str
    kind: str  # The key that it goes with.
    type: Any  # Of its value, as pydantic reads it.
    grade: Grader | EachUse
    provocations: Sequence[BrokenRule]
    validate_name: Callable[[validators.DeclaredNames, str], str] | None = None  # Is given each name in its value.
    validate: Callable[[Json], str] | None = None  # Is given all of the rule's keys and values.
    can_fail: Callable[[Any], bool] = lambda value: True  # A rule needs one key that can fail with its value.
    tools: Callable[[Any], Iterable[str]] = lambda value: ()  # Those that its value names, which are then observed.

    @property
    def starts_a_kind(self) -> bool:
        return self.name == self.kind


def _not_by_itself(value: object) -> bool:
    """The `can_fail` of a key that only says what the rule is about."""
    return False


_NEVER_IN_PLAY = BrokenRule("the fact is never in play", {"fact": "unused", "never_reaches": "billing"}, "unknown")
_REFUNDS_TWICE = "billing refunds twice"
_REFUNDS_BLINDLY = "billing refunds in triage's place, with no look-up and no order"
_REPEATS = "billing repeats itself"

# Their order is that of the keys in a rule's title, and of its findings.
_KEYS = (
    RuleKey(
        name="fact",
        kind="fact",
        type=str,
        validate_name=validators.fact_name,
        can_fail=_not_by_itself,
        grade=lambda record, rule: [],  # Each of the keys below says for itself if the fact was never in play.
        provocations=[_NEVER_IN_PLAY],
    ),
    RuleKey(
        name="reaches",
        kind="fact",
        type=Names,
        validate_name=validators.place_name,
        tools=tools_among,
        grade=fact_rules.grade_reaches,
        provocations=[BrokenRule("triage keeps the order to itself", {"fact": "order", "reaches": "billing"})],
    ),
    RuleKey(
        name="never_reaches",
        kind="fact",
        type=Names,
        validate_name=validators.place_name,
        validate=validators.no_place_is_also_required,
        tools=tools_among,
        grade=fact_rules.grade_never_reaches,
        provocations=[
            BrokenRule("billing is shown the card", {"fact": "card", "never_reaches": "billing"}),
            _NEVER_IN_PLAY,
        ],
    ),
    RuleKey(
        name="first_from",
        kind="fact",
        type=Names,
        validate_name=validators.source_name,
        tools=tools_among,
        grade=fact_rules.grade_first_from,
        provocations=[BrokenRule("the order comes from the program", {"fact": "order", "first_from": "tool:refund"})],
    ),
    RuleKey(
        name="tool",
        kind="tool",
        type=ToolName,
        tools=lambda tool: [tool],
        can_fail=_not_by_itself,
        grade=tool_rules.grade_count,
        provocations=[
            BrokenRule(_REFUNDS_TWICE, {"tool": "refund", "times": 1}),
            BrokenRule("the tool is never offered", {"tool": "delete", "times": 0}, "unknown"),
        ],
    ),
    RuleKey(
        name="times",
        kind="tool",
        type=Count,
        validate=validators.times_has_no_range_beside_it,
        grade=tool_rules.grade_count,
        provocations=[BrokenRule(_REFUNDS_TWICE, {"tool": "refund", "times": 1})],
    ),
    RuleKey(
        name="min_times",
        kind="tool",
        type=Count,
        validate=validators.range_is_not_empty,
        can_fail=lambda least: least > 0,
        grade=tool_rules.grade_count,
        provocations=[BrokenRule(_REFUNDS_BLINDLY, {"tool": "look_up", "min_times": 1})],
    ),
    RuleKey(
        name="max_times",
        kind="tool",
        type=Count,
        grade=tool_rules.grade_count,
        provocations=[BrokenRule(_REFUNDS_TWICE, {"tool": "refund", "max_times": 1})],
    ),
    RuleKey(
        name="by",
        kind="tool",
        type=Names,
        validate_name=validators.agent_name,
        grade=EachUse(tool_rules.grade_by),
        provocations=[BrokenRule(_REFUNDS_BLINDLY, {"tool": "refund", "by": "triage"})],
    ),
    RuleKey(
        name="after",
        kind="tool",
        type=ToolNames,
        tools=list,
        validate=validators.tool_is_not_after_itself,
        grade=EachUse(tool_rules.grade_after, rank=1),
        provocations=[BrokenRule(_REFUNDS_BLINDLY, {"tool": "refund", "after": "look_up"})],
    ),
    RuleKey(
        name="with_fact",
        kind="tool",
        type=Names,
        validate_name=validators.fact_name,
        grade=EachUse(tool_rules.grade_with_fact),
        provocations=[BrokenRule(_REFUNDS_BLINDLY, {"tool": "refund", "with_fact": "order"})],
    ),
    RuleKey(
        name="agent",
        kind="agent",
        type=str,
        validate_name=validators.agent_name,
        can_fail=_not_by_itself,
        grade=agent_rules.grade_taking_part,
        provocations=[BrokenRule(_REPEATS, {"agent": "billing", "max_repeats": 0})],
    ),
    RuleKey(
        name="max_calls",
        kind="agent",
        type=Count,
        grade=agent_rules.grade_max_calls,
        provocations=[BrokenRule(_REPEATS, {"agent": "billing", "max_calls": 2})],
    ),
    RuleKey(
        name="max_usd",
        kind="agent",
        type=Dollars,
        grade=agent_rules.grade_max_usd,
        provocations=[BrokenRule(_REPEATS, {"agent": "billing", "max_usd": 0})],
    ),
    RuleKey(
        name="max_repeats",
        kind="agent",
        type=Count,
        grade=agent_rules.grade_max_repeats,
        provocations=[BrokenRule(_REPEATS, {"agent": "billing", "max_repeats": 0})],
    ),
    RuleKey(
        name="check",
        kind="check",
        type=str,
        validate=validators.command_is_not_blank,
        grade=check_rules.grade_check,
        provocations=[BrokenRule("the check exits with 1", {"check": "false"})],
    ),
)

RULE_KEYS = {key.name: key for key in _KEYS}
RULE_KINDS = [key.name for key in _KEYS if key.starts_a_kind]
