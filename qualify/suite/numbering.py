"""Telling which rules and which crew a suite's cases have in common."""

import os
from collections.abc import Iterable

from qualify.base.jsonio import Json, as_object, digest
from qualify.base.text import one_line
from qualify.suite.events import PlannedCase
from qualify.suite.finding import WrittenCase
from qualify.workloads.scenario.cells import left_as_written
from qualify.workloads.scenario.files import ScenarioTemplate
from qualify.workloads.scenario.graders import rule_id
from qualify.workloads.scenario.job import rule_titles
from qualify.workloads.scenario.rule_keys import RULE_KEYS
from qualify.workloads.scenario.spec import Scenario, as_cell

_OF_THE_CREW = {"run", "setup", "agents", "prompt", "service"}  # These may differ between two runs that are compared.


class SuiteNumbering:
    """Gives each rule of a suite one id, however many cases have it, and each crew a number.

    Two rules are one if they come from the same included file, or are written alike for the same crew.
    """

    def __init__(self, cases: Iterable[WrittenCase]) -> None:
        """Number all of the cases, so that --case changes no rule's id."""
        self._crews: dict[tuple[str, str], int] = {}
        self._rule_ids: dict[str, str] = {}
        self._written: dict[str, Json] = {}
        self._titles: dict[str, str] = {}
        self._by_template: dict[int, tuple[int, list[str]]] = {}
        for case in cases:
            if id(case.template) not in self._by_template:
                self._by_template[id(case.template)] = self._number(case.template)

    @property
    def titles(self) -> dict[str, str]:
        """The title of each rule that a planned case has."""
        return {rule: self._titles[rule] for rule in self._written if rule in self._titles}

    def planned(self, case: WrittenCase, scenario: Scenario) -> PlannedCase:
        """Return what the evidence keeps of a case."""
        crew, rules = self._by_template[id(case.template)]
        for rule, title in zip(rules, rule_titles(scenario).values(), strict=True):
            if self._titles.setdefault(rule, title) != title:
                self._titles[rule] = _title_with_slots(self._written[rule])
        task = scenario.model_dump(exclude=_OF_THE_CREW, exclude_defaults=True)
        task["rule"] = [rule | {"name": ""} for rule in task["rule"]]
        file = os.path.relpath(case.template.path)
        return PlannedCase(id=case.id, file=file, rules=rules, crew=crew, definition=digest(as_cell(task))[:12])

    def _number(self, template: ScenarioTemplate) -> tuple[int, list[str]]:
        command = (os.path.realpath(template.path.parent), repr([template.data.get(key) for key in ("run", "service")]))
        crew = self._crews.setdefault(command, len(self._crews) + 1)
        rules: list[str] = []
        for layer, at in template.written_rules:
            written = as_object(layer.data["rule"][at])
            source = os.path.realpath(layer.file.path) if layer.is_included else crew
            rule = self._rule_ids.setdefault(repr((source, sorted(written.items()))), rule_id(len(self._rule_ids) + 1))
            self._written[rule] = written
            rules.append(rule)
        return crew, rules


def _title_with_slots(written: Json) -> str:
    """Return a title for a rule whose names or numbers differ from case to case."""
    words = []
    for key in RULE_KEYS.values():
        if key.name in written:
            words.append(key.name.replace("_", " "))
            if key.fill is not left_as_written and isinstance(written[key.name], str | int | float):
                words.append(str(written[key.name]))
    return one_line(" ".join(words))
