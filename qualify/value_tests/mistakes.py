"""The mistakes that a test can have, which the file alone shows."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from qualify.base.config import did_you_mean
from qualify.base.patterns import UserPattern, pattern_problem
from qualify.base.slots import as_number, filled, slots, slots_throughout
from qualify.value_tests.comparing import OPERATORS, is_number, is_operators

MOST_ITEMS = 1000  # In an `any_order` or an `actions`, where each is held against every other.
MOST_CONTAINED_CHARS = 10_000
# What people write for an operator. Anything else must be spelt nearly like one to be taken for a slip.
_OTHER_WORDS = {
    **dict.fromkeys(("minimum", "gt", "gte", "ge", "at_least"), "min"),
    **dict.fromkeys(("maximum", "lt", "lte", "le", "at_most"), "max"),
    **dict.fromkeys(("eq", "equal"), "equals"),
    **dict.fromkeys(("includes", "not_contains"), "contains"),
    **dict.fromkeys(("regex", "match"), "matches"),
    **dict.fromkeys(("any_of", "enum"), "one_of"),
}
_ORDINARY_KEYS = ("note", "main", "container", "matched", "not_found")  # These are spelt nearly like one.


def mistake_in_a_test(test: Any, values: Mapping[str, str], *, of_text: bool = False) -> str:
    """Say what is wrong with a test, in words that can follow its name. Return "" if nothing is.

    `values` has an example for each slot that may be used. A test `of_text` is never given anything else.
    """
    return next(_mistakes(test, values, of_text), "")


def _mistakes(test: Any, values: Mapping[str, str], of_text: bool) -> Iterator[str]:
    if is_operators(test):
        for name, operand in test.items():
            yield from _in_an_operator(name, operand, values, of_text)
        least, most = (_as_bound(test.get(name), values) for name in ("min", "max"))
        if least is not None and most is not None and least > most:
            yield "can't pass: its min is above its max"
    elif isinstance(test, dict):
        yield from _misspelt_operators(test, of_text)
        for part in test.values():
            yield from _mistakes(part, values, False)
    elif of_text and not isinstance(test, str):
        yield 'tests text, so it needs a text or a table such as { contains = "..." }'
    elif isinstance(test, list):
        for part in test:
            yield from _mistakes(part, values, False)
    else:
        yield from _unknown_slots(test, values)


def _in_an_operator(name: str, operand: Any, values: Mapping[str, str], of_text: bool) -> Iterator[str]:
    yield from _unknown_slots(operand, values)
    if of_text and name in ("min", "max", "any_order"):
        yield f"tests text, which {name} is not about"
    elif name in ("min", "max") and _as_bound(operand, values) is None:
        yield f"has a {name} that is not a number"
    elif name == "not" or (name == "equals" and of_text):
        yield from _mistakes(operand, values, of_text)
    elif name in ("one_of", "any_order"):
        yield from _in_a_list(name, operand, values, of_text)
    elif name == "contains":
        text = filled(operand, values) if isinstance(operand, str) else str(operand) if is_number(operand) else ""
        if not text.strip() or len(text) > MOST_CONTAINED_CHARS:
            yield f"has a contains that is not one text of 1 to {MOST_CONTAINED_CHARS:,} characters"
    elif name == "matches":
        pattern = filled(operand, values, re.escape) if isinstance(operand, str) else None
        if problem := ("is not text" if pattern is None else pattern_problem(pattern)):
            yield f"has a matches that {problem}"
        elif pattern is not None and UserPattern(pattern).fits_any_text():
            yield "has a matches that fits any text"


def _in_a_list(name: str, operand: Any, values: Mapping[str, str], of_text: bool) -> Iterator[str]:
    if not isinstance(operand, list) or (name == "one_of" and not operand):
        yield f"needs a list for its {name}"
    elif name == "any_order" and len(operand) > MOST_ITEMS:
        yield f"has {len(operand):,} items in its any_order; the limit is {MOST_ITEMS:,}"
    else:
        for part in operand:
            yield from _mistakes(part, values, of_text)


def _as_bound(operand: object, values: Mapping[str, str]) -> float | None:
    if isinstance(operand, str):
        return as_number(filled(operand, values)) if slots(operand) else None
    return operand if is_number(operand) else None  # type: ignore[return-value]


def _misspelt_operators(table: dict[str, Any], of_text: bool) -> Iterator[str]:
    """Refuse a table whose keys are all operators or nearly so, or any other table where text is tested."""
    advice = {key: _nearest_operator(key) for key in table if key not in OPERATORS}
    if table and all(advice.values()):
        key = next(iter(advice))
        escape = "" if of_text else f"; if it is a key of the value, write {{ equals = {{ {key} = ... }} }}"
        yield f"has the unknown test {key}{advice[key]}{escape}"
    elif of_text:
        named = f"has the unknown test {next(iter(advice))}" if advice else "is empty"
        yield f"{named} (there are equals, one_of, contains, matches and not)"


def _nearest_operator(key: str) -> str:
    if key.lower() in _OTHER_WORDS:
        return f" (did you mean {_OTHER_WORDS[key.lower()]}?)"
    return "" if key in _ORDINARY_KEYS else did_you_mean(key, OPERATORS, cutoff=0.8)


def _unknown_slots(value: Any, values: Mapping[str, str]) -> Iterator[str]:
    """Refuse a slot that nothing fills, in any text inside the value."""
    for name in (name for name in slots_throughout(value) if name not in values):
        yield f"has {{{name}}}, which names no value{did_you_mean(name, values)}; {{{{{name}}}}} keeps the braces"
