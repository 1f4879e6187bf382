"""Filling a case's values into the names, numbers and facts of a scenario file.

A value is data, so it never becomes a glob or a pattern. Tests and texts are filled only when they are used, since
fresh facts go into them too.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from qualify.base.config import did_you_mean
from qualify.base.slots import as_number, filled, is_one_slot, slots

Values = Mapping[str, str]
NO_VALUES: Values = {}
# Returns a key's value as the file would have it for one case. Raises ValueError, in words that can follow the key.
Filler = Callable[[Any, Values], Any]


def left_as_written(written: Any, values: Values) -> Any:
    return written


def fill_names(written: Any, values: Values) -> Any:
    """Fill a name, or each of a list."""
    if isinstance(written, list):
        return [fill_names(each, values) for each in written]
    return _filled_text(written, values, _as_a_name)


def fill_number(written: Any, values: Values) -> Any:
    """Fill a slot that stands for a number. A word is left for the key's own type to take or refuse."""
    if not is_one_slot(written):
        return written
    text = _filled_text(written, values, str)
    number = as_number(text)
    if number is None:
        return text
    return int(number) if number == int(number) else number


def fill_actions(written: Any, values: Values) -> Any:
    """Fill each action's tool. One whose tool is an empty value is left out, so a row can say that nothing acts."""
    if not isinstance(written, list):
        return written
    actions = []
    for action in written:
        if not isinstance(action, dict) or "tool" not in action:
            actions.append(action)
        elif not (is_one_slot(action["tool"]) and _filled_text(action["tool"], values, str) == ""):
            actions.append(action | {"tool": fill_names(action["tool"], values)})
    return actions


def fill_fact(written: Any, values: Values) -> Any:
    if not isinstance(written, dict):
        return _filled_text(written, values, str)
    quoting: dict[str, Callable[[str], str]] = {"value": str, "plant": _as_a_name, "shape": _as_part_of_a_shape}
    if isinstance(pattern := written.get("pattern"), str) and values.keys() & slots(pattern):
        written = written | {"pattern": filled(pattern, values, re.escape)}
    return written | {key: _filled_text(written[key], values, quoting[key]) for key in quoting.keys() & written}


def _filled_text(written: Any, values: Values, quote: Callable[[str], str]) -> Any:
    if not isinstance(written, str):
        return written
    for name in slots(written):
        if name not in values:
            raise ValueError(f"has {{{name}}}, which names no value of its case{did_you_mean(name, values)}")
    return filled(written, values, quote)


def _as_a_name(value: str) -> str:
    if not value:
        raise ValueError("takes a name from a value that is empty")
    if re.search(r"[*?\[]", value):
        raise ValueError("takes a name from a value that has *, ? or [, but a value is never a glob")
    return value


def _as_part_of_a_shape(value: str) -> str:
    if re.search("[#?]", value):
        raise ValueError("takes part of its shape from a value that has # or ?, but a value is never a pattern")
    return value
