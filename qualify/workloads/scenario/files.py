"""Reading a scenario file, with the files that it includes and the cases that it writes out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base.config import ConfigMistake, KeyPath, TomlFile, as_model, check_entries, depth_in, read_toml
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json, as_list, as_object
from qualify.base.slots import slot_name, slots_throughout
from qualify.targets.spec import OWN_SLOTS
from qualify.tools.table import STUB_KEYS
from qualify.workloads.scenario.cells import NO_VALUES, Filler, Values, fill_fact
from qualify.workloads.scenario.rule_keys import RULE_KEYS
from qualify.workloads.scenario.spec import MOST_ENTRIES, Scenario, as_cell

MOST_INCLUDED = 100
_OF_A_FILE = ("include", "cases", "case")  # These keys are a file's own, and no part of a scenario.
_WITH_SLOTS = ("input", "turns", "user", "service", "facts", "tools", "rule")


class Layer(NamedTuple):
    """One of the tables that a scenario is merged from: a whole file, or a `[[case]]` in it."""

    file: TomlFile
    within: tuple[str | int, ...]  # The keys that lead to it.
    data: Json
    is_included: bool = False

    def place_of(self, *where: str | int) -> str:
        return self.file.place_of((*self.within, *where))


@dataclass(frozen=True)
class ScenarioTemplate:
    """A scenario as it is written, before a row's values are filled in. Later layers win, and rules add up."""

    path: Path
    layers: Sequence[Layer]

    @cached_property
    def data(self) -> Json:
        merged: Json = {}
        for layer in self.layers:
            for key, value in layer.data.items():
                if key not in _OF_A_FILE or layer.within:
                    merged[key] = _merged(key, merged[key], value) if key in merged else value
        return merged

    @cached_property
    def written_rules(self) -> list[tuple[Layer, int]]:
        """The layer that has each rule, and the rule's index there."""
        return [(layer, at) for layer in self.layers for at in range(len(as_list(layer.data.get("rule"))))]

    @cached_property
    def slots(self) -> set[str]:
        """The name in each slot outside the shell commands."""
        rules = [as_object(rule) | {"check": "", "name": ""} for rule in as_list(self.data.get("rule"))]
        stubs = [as_object(entry).get(key) for entry in as_object(self.data.get("tools")).values() for key in STUB_KEYS]
        facts = [
            {**fact, "pattern": ""} if isinstance(fact, dict) else fact  # As in \N{DASH}, its braces may be its own.
            for fact in as_object(self.data.get("facts")).values()
        ]
        said = [self.data.get(key) for key in ("input", "turns", "user")]
        in_a_body = set(slots_throughout(as_object(self.data.get("service")).get("body"))).difference(OWN_SLOTS)
        return in_a_body.union(slots_throughout([said, rules, stubs, facts]))

    @property
    def needed_values(self) -> set[str]:
        """The slots that only a row of a table can fill."""
        facts = as_object(self.data.get("facts"))
        given = set(map(slot_name, as_object(self.data.get("values"))))
        unfilled = (self.slots - facts.keys()) | set(slots_throughout(list(facts.values()))) & self.slots
        return {name for name in unfilled if slot_name(name) not in given}

    @property
    def files(self) -> dict[str, Path]:
        """The files that it is made from, each under a description."""
        return {f"scenario file {layer.file.path}": layer.file.path for layer in self.layers}

    @property
    def has_cases(self) -> bool:
        return bool(self.last_with("cases") or self.last_with("case"))

    def last_with(self, key: str) -> Layer | None:
        """Return the layer whose value for one of the file's own keys counts."""
        return next((layer for layer in reversed(self.layers) if key in layer.data), None)

    def with_case(self, layer: Layer) -> "ScenarioTemplate":
        return ScenarioTemplate(self.path, [*self.layers, layer])

    def scenario(self, cells: Values = NO_VALUES, row: str = "") -> Scenario:
        """Return the scenario for the `cells` of a table's `row`. Raises UsageError, which names the file and line."""
        try:
            return as_model(self._filled(cells), Scenario)
        except ConfigMistake as mistake:
            place = self.place_of(mistake.where)
            if row and self._takes_a_cell(mistake.where, cells):
                raise UsageError(f"{row}: with this row's values, {mistake} ({place})") from None
            case = self.layers[-1]
            in_case = (
                f" (for the case at {case.place_of()})" if case.within and self._owner(mistake.where) != case else ""
            )
            raise UsageError(f"{place}: {mistake}{in_case}") from None

    def _filled(self, cells: Values) -> Json:
        """Return the merged tables, with the values in each name, number and fact."""
        data = dict(self.data)
        check_entries(self.path, data, MOST_ENTRIES)
        if not isinstance(written := data.get("values", {}), dict):
            return data
        values = {slot_name(name): as_cell(value) for name, value in written.items()} | dict(cells)
        values |= {name: values[slot_name(name)] for name in self.slots if slot_name(name) in values}
        data["values"] = values
        if isinstance(facts := data.get("facts"), dict):
            for name in sorted(facts.keys() & values.keys() & self.slots):
                if name not in slots_throughout(facts[name]):
                    way_out = f'write {name} = "{{{name}}}" if they are one, or else rename the fact'
                    raise ConfigMistake(f"{name} is both a fact and a value of the case: {way_out}", "facts", name)
            data["facts"] = {
                name: _fill(fill_fact, fact, values, f"fact {name}", "facts", name) for name, fact in facts.items()
            }
        if isinstance(rules := data.get("rule"), list):
            data["rule"] = [_filled_rule(rule, at, values) for at, rule in enumerate(rules)]
        return data

    def _takes_a_cell(self, where: KeyPath, cells: Values) -> bool:
        """Whether the key at that path has a slot that one of the cells fills."""
        node: Any = self.data
        for step in where[: min(3, depth_in(node, where))]:
            node = node[step]
        if where[:1] == ("values",):
            return True
        is_filled = bool(where) and where[0] in _WITH_SLOTS and where[-1] != "check"
        return is_filled and any(slot_name(name) in cells for name in slots_throughout(node))

    def _owner(self, where: KeyPath) -> Layer:
        """Return the layer that a path in the merged tables came from."""
        if len(where) > 1 and where[0] == "rule" and isinstance(where[1], int):
            layer, _ = self.written_rules[where[1]]
            return layer
        return max(self.layers[::-1], key=lambda layer: depth_in(layer.data, where))

    def place_of(self, where: KeyPath) -> str:
        """Name the file and the line that a path in the merged tables came from."""
        if len(where) > 1 and where[0] == "rule" and isinstance(where[1], int):
            layer, at = self.written_rules[where[1]]
            return layer.place_of("rule", at, *where[2:])
        return self._owner(where).place_of(*where)


def _merged(key: str, earlier: Any, later: Any) -> Any:
    """Merge two layers' values for one key. A fact is replaced whole, and a tool's entry key by key."""
    if key == "rule" and isinstance(earlier, list) and isinstance(later, list):
        return [*earlier, *later]
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    merged = earlier | later
    for name in earlier.keys() & later.keys() if key == "tools" else ():
        if isinstance(earlier[name], dict) and isinstance(later[name], dict):
            replaced = STUB_KEYS if later[name].keys() & STUB_KEYS else ()
            merged[name] = {each: value for each, value in earlier[name].items() if each not in replaced} | later[name]
    return merged


def _filled_rule(rule: Any, at: int, values: Values) -> Any:
    if not isinstance(rule, Mapping):
        return rule
    return dict(rule) | {
        key: _fill(RULE_KEYS[key].fill, rule[key], values, f"rule {at + 1} {key}", "rule", at, key)
        for key in rule
        if key in RULE_KEYS
    }


def _fill(fill: Filler, written: Any, values: Values, subject: str, *where: str | int) -> Any:
    try:
        return fill(written, values)
    except ValueError as problem:
        raise ConfigMistake(f"{subject} {problem}", *where) from None


def read_template(path: Path) -> ScenarioTemplate:
    """Read a file and all that it includes. Raises UsageError."""
    return ScenarioTemplate(path, list(_layers(path, [], set())))


def _layers(path: Path, including: list[str], seen: set[str]) -> Iterator[Layer]:
    """Yield the files that one includes, and then the file itself. A file that is included twice counts once."""
    file = read_toml(path)
    own = Layer(file, (), file.data, is_included=bool(including))
    including = [*including, os.path.realpath(path)]
    if not isinstance(file.data.get("rule", []), list):
        raise UsageError(f"{own.place_of('rule')}: rule must be a list of tables, each under [[rule]]")
    named = file.data.get("include", [])
    for name in named if isinstance(named, list) else [named]:
        if not isinstance(name, str) or not name.strip() or "\0" in name:
            raise UsageError(f"{own.place_of('include')}: include is a file's path, or a list of them")
        included = path.parent / name
        real = os.path.realpath(included)
        if real in including:
            raise UsageError(f"{own.place_of('include')}: to include {included} makes a loop")
        if not os.path.isfile(included):
            raise UsageError(f"{own.place_of('include')}: there is no file {included} to include")
        if len(seen) >= MOST_INCLUDED:
            raise UsageError(f"{own.place_of('include')}: a scenario may include {MOST_INCLUDED} files at most")
        if real not in seen:
            seen.add(real)
            yield from _layers(included, including, seen)
    yield own
