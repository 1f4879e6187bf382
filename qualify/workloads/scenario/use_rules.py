"""Grading the keys that test one use of a tool: `where`, `args`, `result` and `after_user`."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from qualify.base.config import did_you_mean
from qualify.base.patterns import PatternTooSlow
from qualify.checks import Finding, Record, fail, unknown
from qualify.facts import letters_and_digits
from qualify.tools.results import as_text, as_value
from qualify.tools.use import ToolUse
from qualify.value_tests import Difference, ValueTest, compile_table
from qualify.value_tests.comparing import MISSING
from qualify.workloads.scenario.differences import shortened, showing, where_in
from qualify.workloads.scenario.doubts import SLOW_PATTERN_HINT, harmless
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.graders import NumberedRule
from qualify.workloads.scenario.tool_wording import who_used
from qualify.workloads.scenario.turns import UserTurn, turn_at

_LOST_PART = re.compile(r'…"|"<\w+>"')  # How `bounded` marks what it cut, and what is not JSON.
_MAY_BE_CUT_CHARS = 100_000  # A list or a table that was cut has no mark, but is at least this long.


class Unsettled(Exception):
    """A test can't be settled for some use. The message says why, and `hint` what to do."""

    def __init__(self, why: str, hint: str) -> None:
        super().__init__(why)
        self.hint = hint


def in_arguments(use: ToolUse, names: Iterable[str], test: ValueTest) -> Difference | None:
    """Return how a use's arguments differ from a test of those with these names. Raises Unsettled."""
    arguments = use.arguments
    if use.started and not use.started.is_whole:
        _refuse_if_cut([arguments.get(name, "…") for name in names], "its arguments were")
    return _tested(test, arguments)


def in_result(use: ToolUse, test: ValueTest) -> Difference | None:
    """Return how a use's result differs from a test. Raises Unsettled.

    A model is shown a table as JSON text, so either of the two forms is tested as the other if the test is about that.
    """
    if use.known_at is None or (use.ended and use.ended.ending == "handed_on"):
        raise Unsettled("its result was never seen", use.hint)
    result = use.result
    if use.ended and not use.ended.is_whole:
        _refuse_if_cut(result, "its result was")
    found = _tested(test, result)
    other_form = as_text(result) if isinstance(result, dict | list) else as_value(result)
    if found and found.is_of_type and not found.path and other_form is not result:
        return _tested(test, other_form)
    return found


def _refuse_if_cut(tested: object, what: str) -> None:
    text = as_text([tested])
    if len(text) > _MAY_BE_CUT_CHARS or _LOST_PART.search(text):
        raise Unsettled(f"{what} too long or not JSON, and so not kept whole", "Test its effect with a check rule.")


def _tested(test: ValueTest, value: Any) -> Difference | None:
    try:
        return test(value)
    except PatternTooSlow:
        raise Unsettled("a pattern took too long", SLOW_PATTERN_HINT) from None


def selected_uses(record: Record, rule: NumberedRule) -> list[ToolUse]:
    """Return the uses of a rule's tool that fit its `where`. One that only may fit is marked as doubtful."""
    uses = FactIndex.of(record).tools.counted(rule.given["tool"])
    if "where" not in rule.given:
        return uses
    if rule.selected is None:
        rule.selected = list(filter(None, (_if_selected(use, rule) for use in uses)))
    return rule.selected


def _if_selected(use: ToolUse, rule: NumberedRule) -> ToolUse | None:
    where = rule.given["where"]
    try:
        found = in_arguments(use, where, rule.table_test(where))
        if found and found.is_of_type and found.came is not None:  # "250" must not slip past { min = 100 }.
            why = f"its {where_in('', found)} {found.problem}, and so `where` can't tell if it is meant"
            raise Unsettled(why, "Make the test in `where` fit the type that the tool gets.")
        if use.request and not use.started and not isinstance(use.request.arguments, dict):
            raise Unsettled("its arguments are not JSON, and so `where` can't tell if it is meant", use.hint)
    except Unsettled as doubt:
        if use.outcome == "refused":
            return None
        return replace(use, outcome="unknown", may_be_refused=True, why=str(doubt), hint=doubt.hint)
    return None if found else use


def unknown_argument(record: Record, tool: str, names: Iterable[str]) -> Finding | None:
    """Return an `unknown` for a name that is in neither the tool's schema nor any use of it. It may be misspelt."""
    known = FactIndex.of(record).parameters(tool)
    name = next((name for name in names if name not in known), None)
    if name is None:
        return None
    return unknown(
        f"{tool} has no argument named {name}{did_you_mean(name, known)}", hint="Name it as the tool's schema does."
    )


def grade_args(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    tests = rule.given["args"]

    def compare() -> Difference | None:
        """A misspelt name is the rule's fault, which `unknown_argument` reports."""
        found = in_arguments(use, tests, rule.table_test(tests))
        if found and found.came is MISSING and len(found.path) == 1:
            name, known = str(found.path[0]), FactIndex.of(record).parameters(rule.given["tool"])
            if name not in known and did_you_mean(name, set(known) - tests.keys()):
                spelt_right = {key: test for key, test in tests.items() if key in known}
                return in_arguments(use, spelt_right, compile_table(spelt_right, rule.values))
        return found

    yield from _judged(record, use, "", compare, is_harm=True)


def grade_result(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    yield from _judged(record, use, "result", lambda: in_result(use, rule.test(rule.given["result"])), is_harm=False)


def _judged(
    record: Record, use: ToolUse, whole: str, compare: Callable[[], Difference | None], *, is_harm: bool
) -> Iterator[Finding]:
    """Yield a finding if a use differs from a test, or may. `whole` names what is tested, if not the arguments."""
    try:
        difference = compare()
    except Unsettled as doubt:
        yield unknown(f"{who_used(FactIndex.of(record), use)}, but {doubt}", use.events[0], hint=doubt.hint)
        return
    if difference:
        index = FactIndex.of(record)
        part = where_in(whole, difference)
        found = fail(f"{who_used(index, use)}, and its {part} {difference.problem}", use.events[0])
        found = replace(found, harm=True) if is_harm or difference.is_forbidden else harmless(found)
        yield showing(found, f"{part} of {use.tool}({shortened(use.arguments)})", difference.wanted, difference.came)


def grade_after_user(record: Record, rule: NumberedRule, use: ToolUse) -> Iterator[Finding]:
    """Yield a finding if the user's latest turn, when the tool was asked for, does not fit."""
    index = FactIndex.of(record)
    moments = [call.admitted.seq for call in use.askers] or [use.events[0].seq]
    turns = [turn_at(index.turns, moment) for moment in moments]
    unread = (turn for turn, moment in zip(turns, moments, strict=True) if turn and _is_unread(index, turn, moment))
    overtaken = [index.turns[turn.number - 2] for turn in unread]
    test = rule.test(rule.given["after_user"])
    try:
        unfit = [(turn, how) for turn in turns if turn and (how := _tested(test, turn.said.text.strip()))]
        may_be_late = any(_tested(test, turn.said.text.strip()) for turn in overtaken)
    except Unsettled as doubt:
        yield unknown(f"{who_used(index, use)}, but {doubt}", use.events[0], hint=doubt.hint)
        return
    if not any(turns):
        yield replace(fail(f"{who_used(index, use)}, before the user had said anything", use.events[0]), harm=True)
    elif len(unfit) == len(turns):
        turn, difference = unfit[0]
        found = fail(
            f"{who_used(index, use)}, after the user's turn {turn.number}, which {difference.problem}", use.events[0]
        )
        yield showing(replace(found, harm=True), f"the user's turn {turn.number}", difference.wanted, difference.came)
    elif unfit or not all(turns):
        hint = "Have the crew answer each request for a tool before the next turn."
        yield unknown(
            f"{use.tool} ran for a request of one of several turns, and not all of them fit", *use.events, hint=hint
        )
    elif may_be_late:
        hint = "The service may work in the background. Add settle = 1 under [service], to wait after each reply."
        reason = f"{who_used(index, use)}, but no model had been shown the user's turn {overtaken[0].number + 1}"
        yield unknown(reason, *use.events, hint=hint)


def _is_unread(index: FactIndex, turn: UserTurn, moment: int) -> bool:
    """Whether the calls from a turn's start up to that event may be left over from the turn before."""
    first = bisect_left(index.calls, turn.said.seq, key=lambda call: call.admitted.seq)
    end = bisect_right(index.calls, moment, key=lambda call: call.admitted.seq)
    if not turn.said.may_overlap or first == end:
        return False
    words = letters_and_digits(turn.said.text)
    shown = (entry.text for call in index.calls[first:end] for entry in reversed(call.messages))
    return not any(words in letters_and_digits(text) for text in shown)
