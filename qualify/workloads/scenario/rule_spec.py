"""A `[[rule]]` of a scenario file, and the mistakes that it can have. Both follow from the table of rule keys."""

from collections.abc import Iterator
from typing import Any

from pydantic import create_model

from qualify.base.config import ConfigTable
from qualify.base.jsonio import Json
from qualify.observer.names import covers, squashed
from qualify.workloads.scenario.rule_keys import RULE_KEYS, RULE_KINDS
from qualify.workloads.scenario.rule_validators import NAME_VALIDATORS, DeclaredNames


class _CommonFields(ConfigTable):
    """What a rule of any kind may have."""

    name: str = ""
    always: bool | None = None  # True: it must hold even if the crew fails. False: only if the crew succeeds.


_KEY_FIELDS: dict[str, Any] = {key.name: (key.type | None, None) for key in RULE_KEYS.values()}
_AllFields: Any = create_model("_AllFields", __base__=_CommonFields, **_KEY_FIELDS)


class Rule(_AllFields):  # type: ignore[misc]
    """One rule as it is written. It has a field for each of `RULE_KEYS`, which is None unless it was given."""

    @property
    def given(self) -> Json:
        """The value of each key that the rule has, in the table's order."""
        dumped = self.model_dump(exclude_defaults=True)
        return {key: dumped[key] for key in RULE_KEYS if key in dumped}

    @property
    def tools(self) -> list[str]:
        """The name or glob of each tool that it is about."""
        return [tool for key, value in self.given.items() for tool in RULE_KEYS[key].tools(value)]

    def expects_a_run_of(self, tool: str) -> bool:
        """Whether it is about that tool, and does not forbid it."""
        is_forbidden = 0 in (self.times, self.max_times) and not self.where
        return not is_forbidden and any(covers(name, tool) or squashed(name) == squashed(tool) for name in self.tools)

    @property
    def title(self) -> str:
        """Its name, or else its keys as a phrase. Commands and tests may hold anything, so they are not shown."""
        if self.name:
            return str(self.name)
        if self.check:
            return "a check"
        words = []
        for key, value in self.given.items():
            if key not in RULE_KINDS or key in ("actions", "says"):
                words.append(key.replace("_", " "))
            words.append(RULE_KEYS[key].in_a_title(value))
        return " ".join(" ".join(words).split())


def mistakes_in_rule(rule: Rule, declared: DeclaredNames) -> Iterator[tuple[str, str]]:
    """Yield each mistake as the key that has it, and what is wrong. Only the first is sure to make sense."""
    given = rule.given
    yield from _mistakes_in_choice_of_keys(given)
    yield from _unknown_names(given, declared)
    for key in given:
        validate = RULE_KEYS[key].validate
        if validate and (problem := validate(given)):
            yield key, problem
        validate_value = RULE_KEYS[key].validate_value
        if validate_value and (problem := validate_value(declared, given[key])):
            yield key, f"{key} {problem}"


def _mistakes_in_choice_of_keys(given: Json) -> Iterator[tuple[str, str]]:
    """Refuse a rule that is not of one kind, or that nothing could break."""
    kinds = [kind for kind in RULE_KINDS if kind in given]
    if len(kinds) != 1:
        problem = f"needs exactly one of {_listed(RULE_KINDS, 'and')}"
        if "tool" in kinds:
            problem += " (a tool's agent is its by, and its fact is its with_fact)"
        yield (kinds[-1] if kinds else ""), problem
        return
    [kind] = kinds
    for key, value in given.items():
        if RULE_KEYS[key].kind != kind:
            yield key, f"has {key}, which does not go with {kind}"
        if value == [] and key != kind and not RULE_KEYS[key].validate_value:
            yield key, f"can't fail: {key} is empty"
    if not any(RULE_KEYS[key].can_fail(value) for key, value in given.items()):
        choices = [key.name for key in RULE_KEYS.values() if key.kind == kind and key.can_fail(1)]
        yield kind, f"can't fail: give it {_listed(choices, 'or')}"


def _unknown_names(given: Json, declared: DeclaredNames) -> Iterator[tuple[str, str]]:
    found = []
    for key, value in given.items():
        if validate := RULE_KEYS[key].validate_name:
            names = [value] if isinstance(value, str) else value
            found += [(NAME_VALIDATORS.index(validate), key, validate(declared, name)) for name in names]
    for _, key, problem in sorted(found, key=lambda each: each[0]):
        if problem:
            yield key, problem


def _listed(words: list[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
