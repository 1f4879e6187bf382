"""The validators of rule keys. Each returns what is wrong, worded to follow "rule 2", or "" if nothing is."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from qualify.base.config import did_you_mean
from qualify.base.jsonio import Json
from qualify.workloads.scenario.places import MODEL, OUTPUT, TOOL

_MOST_NAMES_LISTED = 8


class DeclaredNames(NamedTuple):
    """The facts and the agents that a scenario file declares."""

    facts: Collection[str]
    agents: Collection[str]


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
    if name == OUTPUT or re.fullmatch(f"({TOOL}|{MODEL}).+", name, re.S) or name in declared.agents:
        return ""
    return f"{agent_name(declared, name)}; other places are {TOOL}NAME, {MODEL}PATTERN and {OUTPUT}"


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
