"""Turning a test into a function that says how a value differs from it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from qualify.base.pairing import as_bits, pair_up
from qualify.base.patterns import UserPattern
from qualify.base.slots import as_number, filled, filled_throughout, is_one_slot
from qualify.facts.phrases import Phrase

OPERATORS = ("equals", "min", "max", "one_of", "contains", "matches", "any_order", "not")
MISSING = object()  # What came, if a table lacks a key.


class Difference(NamedTuple):
    """How a value fails a test. `problem` and `path` hold nothing of the value, so they may be shared."""

    problem: str  # Such as "is above its max".
    wanted: Any
    came: Any
    path: tuple[str | int, ...] = ()  # The keys and indexes that lead to the part that differs.
    is_of_type: bool = False  # The test is not about such a value, so its opposite fails too.
    is_forbidden: bool = False  # The value is what a `not` rules out.

    def below(self, step: str | int) -> "Difference":
        return self._replace(path=(step, *self.path))


# Returns None if the value fits. Raises PatternTooSlow if a pattern in the test has used up its time.
ValueTest = Callable[[Any], Difference | None]


def is_operators(test: object) -> bool:
    """Whether a test is a table of operators, and not a table that a value must match."""
    return isinstance(test, dict) and bool(test) and all(key in OPERATORS for key in test)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def compile_test(test: Any, values: Mapping[str, str]) -> ValueTest:
    """Return the function for a test that has no mistake. `values` fill its slots."""
    return _Compiler(values).test(test)


def compile_table(tests: Mapping[str, Any], values: Mapping[str, str]) -> ValueTest:
    """Return the function for a test of each of these keys, even if they are spelt like operators."""
    return _Compiler(values).table(tests)


@dataclass(frozen=True)
class _Compiler:
    """Compiles the tests at one place inside another."""

    values: Mapping[str, str]
    is_negated: bool = False  # An odd number of `not`s is around them.
    is_literal: bool = False  # They are inside `equals`, where no key is an operator.

    def test(self, test: Any) -> ValueTest:
        if is_operators(test) and not self.is_literal:
            parts = [getattr(self, f"_{name}")(operand) for name, operand in test.items()]
            return parts[0] if len(parts) == 1 else lambda value: _first(part(value) for part in parts)
        if isinstance(test, dict):
            return self.table(test)
        return self._list(test) if isinstance(test, list) else self._scalar(test)

    def _shown(self, test: Any) -> Any:
        return filled_throughout(test, self.values)

    def table(self, tests: Mapping[str, Any]) -> ValueTest:
        parts = [(key, self.test(test), self._shown(test)) for key, test in tests.items()]
        wanted = self._shown(tests)

        def differences(value: dict[str, Any]) -> Iterable[Difference]:
            for key, part, shown in parts:
                if found := (part(value[key]) if key in value else Difference("is missing", shown, MISSING)):
                    yield found.below(key)

        return lambda value: _first(differences(value)) if isinstance(value, dict) else _not_a("a table", wanted, value)

    def _list(self, tests: list[Any]) -> ValueTest:
        parts = list(map(self.test, tests))
        wanted = self._shown(tests)

        def compare(value: Any) -> Difference | None:
            if found := _not_a_list_of(len(parts), wanted, value):
                return found
            each = ((at, part(item)) for at, (part, item) in enumerate(zip(parts, value, strict=True)))
            return _first(found.below(at) for at, found in each if found)

        return compare

    def _scalar(self, test: Any) -> ValueTest:
        """A slot alone also equals the number or the truth value that it spells."""
        wanted = self._shown(test)
        accepted = {_key(wanted), *(_lookalikes(wanted) if is_one_slot(test) else ())}
        lookalikes = set(_lookalikes(wanted))

        def compare(value: Any) -> Difference | None:
            if isinstance(value, dict | list):
                return _not_a("a single value", wanted, value)
            if _key(value) in accepted:
                return None
            if type(value) is not type(wanted) and (_key(value) in lookalikes or _key(wanted) in _lookalikes(value)):
                return Difference("is of another type", wanted, value, is_of_type=True)
            return Difference("is not the wanted value", wanted, value)

        return compare

    def _equals(self, test: Any) -> ValueTest:
        return replace(self, is_literal=True).test(test)

    def _min(self, operand: Any) -> ValueTest:
        return self._bound("min", operand, "is below its min", lambda value, least: value >= least)

    def _max(self, operand: Any) -> ValueTest:
        return self._bound("max", operand, "is above its max", lambda value, most: value <= most)

    def _bound(self, name: str, operand: Any, problem: str, holds: Callable[[float, Any], bool]) -> ValueTest:
        bound = as_number(self._shown(operand)) if isinstance(operand, str) else operand
        wanted = {name: bound}

        def compare(value: Any) -> Difference | None:
            if not is_number(value) or value != value:  # The last is NaN.
                return _not_a("a number", wanted, value)
            return None if holds(value, bound) else Difference(problem, wanted, value)

        return compare

    def _one_of(self, tests: list[Any]) -> ValueTest:
        parts = list(map(self.test, tests))
        wanted = {"one_of": self._shown(tests)}

        def compare(value: Any) -> Difference | None:
            found = []
            for part in parts:
                if not (difference := part(value)):
                    return None
                found.append(difference)
            is_of_type = all(each.is_of_type for each in found) or any(map(_is_a_lookalike, found))
            return Difference("is none of its one_of", wanted, value, is_of_type=is_of_type)

        return compare

    def _contains(self, operand: Any) -> ValueTest:
        """What must be there is read exactly, and what must not be there generously, as facts are."""
        phrase = Phrase(str(self._shown(operand)))
        is_in = phrase.is_given_away_by if self.is_negated else phrase.is_stated_in
        return _of_text({"contains": self._shown(operand)}, "does not contain the wanted text", is_in)

    def _matches(self, pattern: str) -> ValueTest:
        whole = filled(pattern, self.values, re.escape)
        return _of_text({"matches": whole}, "does not match its pattern", UserPattern(whole).is_in)

    def _any_order(self, tests: list[Any]) -> ValueTest:
        parts = list(map(self.test, tests))
        wanted = {"any_order": self._shown(tests)}

        def compare(value: Any) -> Difference | None:
            if found := _not_a_list_of(len(parts), wanted, value):
                return found
            if all(part(item) is None for part, item in zip(parts, value, strict=True)):
                return None
            pairs = pair_up([as_bits(part(item) is None for item in value) for part in parts])
            return None if len(pairs) == len(parts) else Difference("does not have the wanted items", wanted, value)

        return compare

    def _not(self, test: Any) -> ValueTest:
        part = replace(self, is_negated=not self.is_negated).test(test)
        wanted = {"not": self._shown(test)}

        def compare(value: Any) -> Difference | None:
            found = part(value)
            if found is None:
                return Difference("fits what it must not", wanted, value, is_forbidden=True)
            return found if found.is_of_type else None

        return compare


def _first(differences: Iterable[Difference | None]) -> Difference | None:
    """Return the first difference. One of type comes last, since any other settles that the value does not fit."""
    of_type = None
    for found in filter(None, differences):
        if not found.is_of_type:
            return found
        of_type = of_type or found
    return of_type


def _key(value: object) -> tuple[bool, object]:
    """Return what is equal for equal single values. 1 is 1.0, but is not true."""
    return isinstance(value, bool), value


def _lookalikes(value: object) -> list[tuple[bool, object]]:
    """Return the key of the number or the truth value that a text spells, if it does."""
    if not isinstance(value, str) or len(value) > 200:
        return []
    spelt = {"true": True, "false": False}.get(value.strip().lower(), as_number(value))
    return [] if spelt is None else [_key(spelt)]


def _is_a_lookalike(found: Difference) -> bool:
    return found.problem == "is of another type"


def _not_a(kind: str, wanted: Any, value: Any) -> Difference:
    return Difference(f"is not {kind}", wanted, value, is_of_type=True)


def _not_a_list_of(length: int, wanted: Any, value: Any) -> Difference | None:
    if not isinstance(value, list):
        return _not_a("a list", wanted, value)
    if len(value) == length:
        return None
    return Difference(f"has too {'many' if len(value) > length else 'few'} items", wanted, value)


def _of_text(wanted: Any, problem: str, holds: Callable[[str], bool]) -> ValueTest:
    def compare(value: Any) -> Difference | None:
        if not isinstance(value, str):
            return _not_a("text", wanted, value)
        return None if holds(value) else Difference(problem, wanted, value)

    return compare
