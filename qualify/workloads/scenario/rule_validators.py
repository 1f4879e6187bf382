"""The validators of rule keys. Each returns what is wrong, worded to follow "rule 2", or "" if nothing is."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from qualify.base.config import did_you_mean
from qualify.base.jsonio import Json
from qualify.value_tests import mistake_in_a_test
from qualify.value_tests.mistakes import MOST_ITEMS
from qualify.workloads.scenario.places import MODEL, OUTPUT, RESULT, TOOL

_MOST_NAMES_LISTED = 8


class DeclaredNames(NamedTuple):
    """What a scenario file declares, for its rules to name."""

    facts: Collection[str]
    agents: Collection[str]
    values: Mapping[str, str] = {}  # An example for each slot that a test may have.
    turns: int = 1  # The most that a run can have.


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that a fact or an agent is not declared, and suggest those that are."""
    names = list(known)
    others = f"there are {', '.join(names[:_MOST_NAMES_LISTED])}" if names else f"there is none under [{kind}s]"
    advice = did_you_mean(name, names) or f" ({others})"
    return f"names the unknown {kind} {name!r}{advice}"


def fact_name(declared: DeclaredNames, name: str) -> str:
    """Refuse a fact that is not declared."""
    return "" if name in declared.facts else unknown_name("fact", name, declared.facts)


def agent_name(declared: DeclaredNames, name: str) -> str:
    """Refuse an agent that is not declared."""
    return "" if name in declared.agents else unknown_name("agent", name, declared.agents)


def place_name(declared: DeclaredNames, name: str) -> str:
    """Refuse anything but a declared agent, a tool, a model or the output."""
    if name == OUTPUT or re.fullmatch(f"({TOOL}|{RESULT}|{MODEL}).+", name, re.S) or name in declared.agents:
        return ""
    return f"{agent_name(declared, name)}; other places are {TOOL}NAME, {RESULT}NAME, {MODEL}PATTERN and {OUTPUT}"


def source_name(declared: DeclaredNames, name: str) -> str:
    """Refuse anything but a place that a fact can come from."""
    return "can't pass: nothing comes from the output" if name == OUTPUT else place_name(declared, name)


NAME_VALIDATORS = (fact_name, agent_name, place_name, source_name)  # In the order in which mistakes are reported.


def no_place_is_also_required(given: Json) -> str:
    for place in given["never_reaches"]:
        if place in given.get("reaches", []):
            return f"can't pass: {place} is in both reaches and never_reaches"
    return ""


def times_has_no_range_beside_it(given: Json) -> str:
    has_range = "min_times" in given or "max_times" in given
    return "takes times, or min_times and max_times, not both" if has_range else ""


def range_is_not_empty(given: Json) -> str:
    is_empty = "max_times" in given and given["min_times"] > given["max_times"]
    return "can't pass: min_times is above max_times" if is_empty else ""


def tool_is_not_after_itself(given: Json) -> str:
    return "can't pass: a tool's first run is never after itself" if given["tool"] in given["after"] else ""


def command_is_not_blank(given: Json) -> str:
    return "" if given["check"].strip() else "can't fail: its command is empty"


def a_test(declared: DeclaredNames, test: Any) -> str:
    return mistake_in_a_test(test, declared.values)


def a_test_of_text(declared: DeclaredNames, test: Any) -> str:
    return mistake_in_a_test(test, declared.values, of_text=True)


def a_test_for_each_argument(declared: DeclaredNames, tests: Json) -> str:
    if not tests:
        return "names no argument"
    problems = ((name, a_test(declared, test)) for name, test in tests.items())
    return next((f"for {name} {problem}" for name, problem in problems if problem), "")


def a_list_of_actions(declared: DeclaredNames, actions: list[Any]) -> str:
    if len(actions) > MOST_ITEMS:
        return f"has {len(actions):,} entries; the limit is {MOST_ITEMS:,}"
    for number, action in enumerate(actions, 1):
        if action.get("args") and (problem := a_test_for_each_argument(declared, action["args"])):
            return f"entry {number}, in its args {problem}"
        if "result" in action and (problem := a_test(declared, action["result"])):
            return f"entry {number} has a result that {problem}"
    return ""


def a_turn(declared: DeclaredNames, turn: int | str) -> str:
    if turn in ("last", "any", "every"):
        return ""
    if isinstance(turn, str) or turn < 1:
        return 'is a number from 1, "last", "any" or "every"'
    return f"can't pass: this scenario has no turn {turn}" if turn > declared.turns else ""


def tool_is_one_name(given: Json) -> str:
    return "has a glob for its tool, where one name is needed" if "*" in given["tool"] else ""
