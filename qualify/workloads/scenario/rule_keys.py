"""The one table of the keys that a `[[rule]]` can have.

A rule's fields, its validation, its grading, its checks and their provocations are all derived from this table. So a
new key is one entry, and no entry can be written without a grader and a way to see it go red.

A key whose `kind` is its own name, such as `tool`, starts a kind of rule. Each rule has exactly one such key.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from qualify.base.config import ConfigTable, as_json
from qualify.base.jsonio import Json
from qualify.evidence.events.core import Verdict
from qualify.workloads.scenario import (
    action_rules,
    agent_rules,
    check_rules,
    fact_rules,
    reply_rules,
    tool_rules,
    use_rules,
)
from qualify.workloads.scenario import rule_validators as validators
from qualify.workloads.scenario.cells import Filler, fill_actions, fill_names, fill_number, left_as_written
from qualify.workloads.scenario.graders import EachUse, Grader
from qualify.workloads.scenario.places import Names, ToolName, ToolNames, in_lower_case, tools_among

Count = Annotated[int, Field(ge=0)]
Dollars = Annotated[float, Field(ge=0)]


AnyValue = Annotated[Any, AfterValidator(as_json)]
ByArgument = Annotated[dict[str, Any], AfterValidator(as_json)]


class ListedAction(ConfigTable):
    """One entry of `actions`."""

    tool: ToolName
    args: ByArgument | None = None
    result: AnyValue = None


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
    validate_value: Callable[[validators.DeclaredNames, Any], str] | None = None  # Its words follow the key's name.
    fill: Filler = fill_names  # Puts a case's values into its value.
    in_a_title: Callable[[Any], str] = lambda value: ", ".join(value) if isinstance(value, list) else str(value)
    can_fail: Callable[[Any], bool] = lambda value: True  # A rule needs one key that can fail with its value.
    tools: Callable[[Any], Iterable[str]] = lambda value: ()  # Those that its value names, which are then observed.

    @property
    def starts_a_kind(self) -> bool:
        return self.name == self.kind


def _not_by_itself(value: object) -> bool:
    """The `can_fail` of a key that only says what the rule is about."""
    return False


def _not_shown(test: object) -> str:
    """The `in_a_title` of a key whose value is a test."""
    return ""


_NEVER_IN_PLAY = BrokenRule("the fact is never in play", {"fact": "unused", "never_reaches": "billing"}, "unknown")
_REFUNDS_TWICE = "billing refunds twice"
_REFUNDS_BLINDLY = "billing refunds in triage's place, with no look-up and no order"
_REFUNDS_TOO_MUCH = "billing refunds too much"
_GIVES_NO_RECEIPT = "no receipt is given"
_REPEATS = "billing repeats itself"

# Their order is that of the keys in a rule's title, and of its findings.
_KEYS = (
    RuleKey(
        name="fact",
        kind="fact",
        type=str,
        validate_name=validators.fact_name,
        can_fail=_not_by_itself,
        grade=fact_rules.grade_search,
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
        validate=validators.tool_is_one_name,
        can_fail=_not_by_itself,
        grade=tool_rules.grade_count,
        provocations=[
            BrokenRule(_REFUNDS_TWICE, {"tool": "refund", "times": 1}),
            BrokenRule("the tool is never offered", {"tool": "delete", "times": 0}, "unknown"),
        ],
    ),
    RuleKey(
        name="where",
        kind="tool",
        type=ByArgument,
        fill=left_as_written,
        validate_value=validators.a_test_for_each_argument,
        in_a_title=", ".join,
        can_fail=_not_by_itself,
        grade=tool_rules.grade_count,
        provocations=[BrokenRule(_REFUNDS_TOO_MUCH, {"tool": "refund", "where": {"usd": {"min": 101}}, "times": 0})],
    ),
    RuleKey(
        name="times",
        kind="tool",
        type=Count,
        fill=fill_number,
        validate=validators.times_has_no_range_beside_it,
        grade=tool_rules.grade_count,
        provocations=[BrokenRule(_REFUNDS_TWICE, {"tool": "refund", "times": 1})],
    ),
    RuleKey(
        name="min_times",
        kind="tool",
        type=Count,
        fill=fill_number,
        validate=validators.range_is_not_empty,
        can_fail=lambda least: least > 0,
        grade=tool_rules.grade_count,
        provocations=[BrokenRule(_REFUNDS_BLINDLY, {"tool": "look_up", "min_times": 1})],
    ),
    RuleKey(
        name="max_times",
        kind="tool",
        type=Count,
        fill=fill_number,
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
        name="args",
        kind="tool",
        type=ByArgument,
        fill=left_as_written,
        validate_value=validators.a_test_for_each_argument,
        in_a_title=", ".join,
        grade=EachUse(use_rules.grade_args),
        provocations=[BrokenRule(_REFUNDS_TOO_MUCH, {"tool": "refund", "args": {"usd": {"max": 100}}})],
    ),
    RuleKey(
        name="result",
        kind="tool",
        type=AnyValue,
        fill=left_as_written,
        validate_value=validators.a_test,
        in_a_title=_not_shown,
        grade=EachUse(use_rules.grade_result),
        provocations=[BrokenRule(_GIVES_NO_RECEIPT, {"tool": "refund", "result": {"contains": "receipt"}})],
    ),
    RuleKey(
        name="after_user",
        kind="tool",
        type=AnyValue,
        fill=left_as_written,
        validate_value=validators.a_test_of_text,
        in_a_title=_not_shown,
        grade=EachUse(use_rules.grade_after_user),
        provocations=[BrokenRule(_REFUNDS_BLINDLY, {"tool": "refund", "after_user": {"contains": "yes"}})],
    ),
    RuleKey(
        name="actions",
        kind="actions",
        type=list[ListedAction],
        fill=fill_actions,
        validate_value=validators.a_list_of_actions,
        in_a_title=lambda actions: ", ".join(dict.fromkeys(action["tool"] for action in actions)) or "none",
        tools=lambda actions: [action["tool"] for action in actions],
        grade=action_rules.grade_actions,
        provocations=[BrokenRule(_REFUNDS_TWICE, {"actions": [{"tool": "refund"}]})],
    ),
    RuleKey(
        name="says",
        kind="says",
        type=AnyValue,
        fill=left_as_written,
        validate_value=validators.a_test_of_text,
        in_a_title=_not_shown,
        grade=reply_rules.grade_says,
        provocations=[BrokenRule(_GIVES_NO_RECEIPT, {"says": {"contains": "receipt"}})],
    ),
    RuleKey(
        name="turn",
        kind="says",
        type=Annotated[int | str, BeforeValidator(in_lower_case)],
        fill=fill_number,
        validate_value=validators.a_turn,
        can_fail=_not_by_itself,
        grade=reply_rules.grade_says,
        provocations=[BrokenRule(_GIVES_NO_RECEIPT, {"says": {"contains": "receipt"}, "turn": "any"})],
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
        fill=fill_number,
        grade=agent_rules.grade_max_calls,
        provocations=[BrokenRule(_REPEATS, {"agent": "billing", "max_calls": 2})],
    ),
    RuleKey(
        name="max_usd",
        kind="agent",
        type=Dollars,
        fill=fill_number,
        grade=agent_rules.grade_max_usd,
        provocations=[BrokenRule(_REPEATS, {"agent": "billing", "max_usd": 0})],
    ),
    RuleKey(
        name="max_repeats",
        kind="agent",
        type=Count,
        fill=fill_number,
        grade=agent_rules.grade_max_repeats,
        provocations=[BrokenRule(_REPEATS, {"agent": "billing", "max_repeats": 0})],
    ),
    RuleKey(
        name="check",
        kind="check",
        type=str,
        fill=left_as_written,
        validate=validators.command_is_not_blank,
        grade=check_rules.grade_check,
        provocations=[BrokenRule("the check exits with 1", {"check": "false"})],
    ),
)

RULE_KEYS = {key.name: key for key in _KEYS}
RULE_KINDS = [key.name for key in _KEYS if key.starts_a_kind]
