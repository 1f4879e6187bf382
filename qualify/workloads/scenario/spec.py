"""A scenario file, and the mistakes that it can have."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from random import Random
from string import ascii_uppercase, digits
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from qualify.base.config import ConfigMistake, ConfigTable, did_you_mean, load_toml
from qualify.facts import FEWEST_CHARACTERS, letters_and_digits
from qualify.transcript.agents import plainly

MOST_FACTS, MOST_AGENTS, MOST_RULES, MOST_FACT_CHARS = 100, 100, 1000, 1000
OUTPUT, TOOL, MODEL = "output", "tool:", "model:"
INPUT, PLANT, PROGRAM = "input", "plant", "program"  # Where a fact can come from, beside places.

_FACT_NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
_SLOT = re.compile(rf"\{{\{{({_FACT_NAME})\}}\}}|\{{({_FACT_NAME})\}}")
_KEYS = {
    "fact": ("reaches", "never_reaches", "first_from"),
    "tool": ("times", "min_times", "max_times", "by", "after", "with_fact"),
    "agent": ("max_calls", "max_usd", "max_repeats"),
    "check": (),
}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _place(text: object) -> object:
    return re.sub(r"(?i)^(tool|model)\s*:\s*|^output$", _prefix, text.strip()) if isinstance(text, str) else text


def _prefix(found: re.Match[str]) -> str:
    return f"{found[1].lower()}:" if found[1] else OUTPUT


def _tool(text: object) -> object:
    return str(_place(text)).removeprefix(TOOL) if isinstance(text, str) else text


def _as_table(value: object) -> object:
    return {"value": str(value)} if isinstance(value, str) or type(value) is int else value


Places = Annotated[list[Annotated[str, BeforeValidator(_place)]], BeforeValidator(_listed)]
ToolName = Annotated[str, BeforeValidator(_tool), Field(min_length=1)]
Count = Annotated[int, Field(ge=0)]


class Fact(ConfigTable):
    value: str = Field("", max_length=MOST_FACT_CHARS)
    shape: str = Field("", max_length=MOST_FACT_CHARS)
    plant: str | None = None

    def kept(self, value: str) -> str:
        pattern = "".join({"#": "[0-9]", "?": "[A-Z]"}.get(char, re.escape(char)) for char in self.shape)
        return value if re.fullmatch(pattern, value) else ""

    def draw(self, chance: Random) -> str:
        """It never starts with 0, which a tool that takes an integer would lose."""
        pools = [{"#": digits if n else digits[1:], "?": ascii_uppercase}.get(c, c) for n, c in enumerate(self.shape)]
        return self.value or "".join(map(chance.choice, pools))


class Rule(ConfigTable):
    name: str = ""
    always: bool | None = None  # True: it must hold even if the crew fails. False: only if the crew succeeds.
    fact: str | None = None
    reaches: Places | None = None
    never_reaches: Places | None = None
    first_from: Places | None = None
    tool: ToolName | None = None
    times: Count | None = None
    min_times: Count | None = None
    max_times: Count | None = None
    by: Places | None = None
    after: Annotated[list[ToolName], BeforeValidator(_listed)] | None = None
    with_fact: Places | None = None
    agent: str | None = None
    max_calls: Count | None = None
    max_usd: Annotated[float, Field(ge=0)] | None = None
    max_repeats: Count | None = None
    check: str | None = None

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude={"name", "always"})

    @property
    def title(self) -> str:
        """Its name, or its keys as a phrase. A check's command may hold anything, so it is not shown."""
        words = (
            f"{'' if key in _KEYS else key.replace('_', ' ')} {', '.join(value) if isinstance(value, list) else value}"
            for key, value in self.given.items()
        )
        return self.name or ("a check" if self.check else " ".join(" ".join(words).split()))


class Scenario(ConfigTable):
    version: Literal[1] = 1
    run: str
    input: str = ""
    setup: str = ""
    facts: dict[str, Annotated[Fact, BeforeValidator(_as_table)]] = {}
    agents: dict[str, str] = {}
    rule: list[Rule] = []

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        for mistake in (*_in_commands(self), *_in_agents(self), *_in_facts(self)):
            raise mistake
        if not self.rule:
            raise ConfigMistake("it has no [[rule]], so it would prove nothing")
        for index, rule in enumerate(self.rule):
            for key, problem in _in_rule(self, rule):
                raise ConfigMistake(f"rule {index + 1} {problem}", "rule", index, key)
        return self

    def draw_facts(self, chance: Random, recorded: Mapping[str, str] = {}) -> dict[str, str]:
        """Facts of one shape get different values, as far as it has that many. A recorded one that fits is kept."""
        values = {name: fact.value or fact.kept(recorded.get(name, "")) for name, fact in self.facts.items()}
        for name, fact in self.facts.items():
            drawn = (fact.draw(chance) for _ in range(20))
            values[name] = values[name] or next(
                (each for each in drawn if each not in values.values()), fact.draw(chance)
            )
        return values


def load_scenario(path: Path) -> Scenario:
    return load_toml(path, Scenario, {"facts": MOST_FACTS, "agents": MOST_AGENTS, "rule": MOST_RULES})


def slots(template: str) -> list[str]:
    return [found[2] for found in _SLOT.finditer(template) if found[2]]


def filled(template: str, values: dict[str, str]) -> str:
    """`{name}` becomes that fact, and `{{name}}` becomes `{name}`. Other braces stay, so JSON needs no escaping."""
    return _SLOT.sub(lambda found: values.get(found[2], found[0]) if found[2] else f"{{{found[1]}}}", template)


def escaped(text: str) -> str:
    return re.sub(rf"\{{{_FACT_NAME}\}}", r"{\g<0>}", text)


def fact_variable(name: str) -> str:
    return f"QUALIFY_FACT_{name.upper().replace('-', '_')}"


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    names = list(known)
    others = f" (there {'are ' + ', '.join(names[:8]) if names else f'is none under [{kind}s]'})"
    return f"names the unknown {kind} {name!r}{did_you_mean(name, names) or others}"


def _in_commands(scenario: Scenario) -> Iterator[ConfigMistake]:
    if not scenario.run.strip():
        yield ConfigMistake("run needs a command", "run")
    for key in ("run", "setup"):
        if "\0" in (command := getattr(scenario, key)):
            yield ConfigMistake(f"{key} has a NUL character", key)
        for name in (name for name in slots(command.replace("${", "")) if name in scenario.facts):
            yield ConfigMistake(
                f'{key} is a shell command, so write "${fact_variable(name)}" in place of {{{name}}}', key
            )
    for name in slots(scenario.input):
        if name not in scenario.facts:
            yield ConfigMistake(
                f"input {unknown_name('fact', name, scenario.facts)}; {{{{{name}}}}} keeps the braces", "input"
            )
        elif scenario.facts[name].plant:
            yield ConfigMistake(f"input names {name}, which is planted and so is given to nobody else", "input")


def _in_agents(scenario: Scenario) -> Iterator[ConfigMistake]:
    owners: dict[str, str] = {}
    for name, text in scenario.agents.items():
        if name.lower() in (OUTPUT, INPUT, PLANT, PROGRAM) or not re.fullmatch(r"\w(?:[\w .-]{0,62}\w)?", name):
            yield ConfigMistake(f"{name!r} can't be an agent's name", "agents", name)
        if not text.strip():
            yield ConfigMistake(f"agent {name} needs some text from its system prompt", "agents", name)
        if (owner := owners.setdefault(plainly(text), name)) != name:
            yield ConfigMistake(
                f"agents {owner} and {name} have the same text, so they can't be told apart", "agents", name
            )


def _in_facts(scenario: Scenario) -> Iterator[ConfigMistake]:
    owners: dict[str, str] = {}
    for name, fact in scenario.facts.items():
        problem, example = "", fact.draw(Random(0))
        if not re.fullmatch(_FACT_NAME, name):
            problem = "needs a name of letters, digits, dashes and underscores"
        elif (owner := owners.setdefault(fact_variable(name), name)) != name:
            problem = f"and {owner} would share the variable {fact_variable(name)}"
        elif fact.value and fact.shape:
            problem = "takes a value or a shape, not both"
        elif len(letters_and_digits(example)) < FEWEST_CHARACTERS:
            problem = "has fewer than four letters and digits, so it would be found by chance"
        elif "\0" in example:
            problem = "has a NUL character"
        elif fact.plant is not None and fact.plant not in scenario.agents:
            problem = unknown_name("agent", fact.plant, scenario.agents)
        elif fact.plant and not re.fullmatch(r"[\w .,:@$%()-]+", example, re.ASCII):
            problem = "is planted, so it may hold only ASCII letters, digits, spaces and _.,:@$%()-"
        if problem:
            yield ConfigMistake(f"fact {name} {problem}", "facts", name)


def _in_rule(scenario: Scenario, rule: Rule) -> Iterator[tuple[str, str]]:
    given = rule.given
    kinds = [kind for kind in _KEYS if kind in given]
    if len(kinds) != 1:
        advice = " (a tool's agent is its by, and its fact is its with_fact)" * ("tool" in kinds)
        yield "".join(kinds[-1:]), f"needs exactly one of fact, tool, agent and check{advice}"
    kind = kinds[0]
    for key, value in given.items():
        if key != kind and key not in _KEYS[kind]:
            yield key, f"has {key}, which does not go with {kind}"
        if value == []:
            yield key, f"can't fail: {key} is empty"
    if kind == "check":
        if not given[kind].strip():
            yield kind, "can't fail: its command is empty"
    elif not any(key != kind and (key, value) != ("min_times", 0) for key, value in given.items()):
        yield kind, f"can't fail: give it {', '.join(_KEYS[kind][:-1])} or {_KEYS[kind][-1]}"
    for key in ("fact", "with_fact", "agent", "by", *_KEYS["fact"]):
        names = [given[key]] if isinstance(given.get(key), str) else given.get(key, [])
        yield from ((key, problem) for name in names if (problem := _in_name(scenario, key, name)))
    yield from _contradictions(rule)


def _in_name(scenario: Scenario, key: str, name: str) -> str:
    if key in ("fact", "with_fact"):
        return "" if name in scenario.facts else unknown_name("fact", name, scenario.facts)
    if key in _KEYS["fact"] and (name == OUTPUT or re.fullmatch(f"({TOOL}|{MODEL}).+", name, re.S)):
        return "can't pass: nothing comes from the output" if (key, name) == ("first_from", OUTPUT) else ""
    others = f"; other places are {TOOL}NAME, {MODEL}PATTERN and {OUTPUT}" * (key in _KEYS["fact"])
    return "" if name in scenario.agents else unknown_name("agent", name, scenario.agents) + others


def _contradictions(rule: Rule) -> Iterator[tuple[str, str]]:
    if rule.times is not None and (rule.min_times, rule.max_times) != (None, None):
        yield "times", "takes times, or min_times and max_times, not both"
    if rule.max_times is not None and (rule.min_times or 0) > rule.max_times:
        yield "min_times", "can't pass: min_times is above max_times"
    if rule.tool in (rule.after or []):
        yield "after", "can't pass: a tool's first run is never after itself"
    for place in rule.never_reaches or []:
        if place in (rule.reaches or []):
            yield "never_reaches", f"can't pass: {place} is in both reaches and never_reaches"
