"""A scenario file, and the mistakes that it can have."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date, time
from random import Random
from string import ascii_uppercase, digits
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from qualify.base.config import ConfigMistake, ConfigTable, KeyPath
from qualify.base.patterns import UserPattern, pattern_problem
from qualify.base.slots import NAME, slot_name, slots, slots_throughout
from qualify.evidence.events.conversations import USER
from qualify.facts import FEWEST_CHARACTERS, letters_and_digits
from qualify.observer.names import is_glob
from qualify.targets.spec import (
    MOST_TURNS,
    OWN_SLOTS,
    ServiceTable,
    TurnEntry,
    UserTable,
    WrittenTurn,
    mistakes_in_service,
)
from qualify.tools.table import ToolEntry, mistakes_in_tools
from qualify.transcript.agents import fold_case_and_spacing
from qualify.workloads.scenario.places import INPUT, OUTPUT, PLANT, PROGRAM, RESULT, in_lower_case
from qualify.workloads.scenario.rule_spec import Rule, mistakes_in_rule
from qualify.workloads.scenario.rule_validators import DeclaredNames, a_test_of_text, unknown_name

MOST_ENTRIES = {"facts": 100, "agents": 100, "tools": 500, "rule": 1000, "turns": MOST_TURNS}
MOST_VALUE_BYTES = 100_000  # Of all of a case's values together, since they go into the environment.
MOST_FACT_CHARS = 1000

_MOST_DRAWS = 20  # Tries at a value that no other fact has.


def _as_table(value: object) -> object:
    """Read `card = "4242"` as `card = { value = "4242" }`."""
    return {"value": str(value)} if isinstance(value, str) or type(value) is int else value


class Fact(ConfigTable):
    """What to follow through a run.

    It is a fixed value, a shape in which # is a digit and ? is a letter, or any value of some pattern or kind.
    """

    value: str = Field("", max_length=MOST_FACT_CHARS)
    shape: str = Field("", max_length=MOST_FACT_CHARS)
    pattern: str = ""
    kind: Annotated[Literal["card", "email", "ssn", "iban"], BeforeValidator(in_lower_case)] | None = None
    plant: str | None = None  # The agent to whose system prompt the gateway adds it, or result:TOOL.

    @property
    def has_a_value(self) -> bool:
        """Whether it is one value in a run, and not any value of some form."""
        return not (self.pattern or self.kind)

    @property
    def planted_in_results_of(self) -> str:
        """The tool whose results it is added to, if any."""
        plant = self.plant or ""
        return plant.removeprefix(RESULT) if plant.startswith(RESULT) else ""

    def fits(self, value: str) -> bool:
        """Whether the value could have been drawn from this fact's shape."""
        pattern = "".join({"#": "[0-9]", "?": "[A-Z]"}.get(char, re.escape(char)) for char in self.shape)
        return re.fullmatch(pattern, value) is not None

    def draw(self, chance: Random) -> str:
        """Return the fixed value, or a random one of the shape.

        A drawn value never starts with 0, which a tool that takes an integer would lose.
        """
        pools = [{"#": digits, "?": ascii_uppercase}.get(char, char) for char in self.shape]
        if self.shape.startswith("#"):
            pools[0] = digits[1:]
        return self.value or "".join(map(chance.choice, pools))


class Scenario(ConfigTable):
    """A scenario file: the crew's command, its task, and the facts, agents and rules."""

    version: Literal[1] = 1
    run: str = ""
    input: str = ""
    turns: list[TurnEntry] = []
    prompt: str = ""
    user: UserTable | None = None
    service: ServiceTable | None = None
    setup: str = ""
    answer: str = ""
    facts: dict[str, Annotated[Fact, BeforeValidator(_as_table)]] = {}
    agents: dict[str, str] = {}
    tools: dict[str, ToolEntry] = {}
    rule: list[Rule] = []
    values: dict[str, str] = {}  # Of its case. They are already in its facts, and in its rules' names and numbers.

    @model_validator(mode="after")
    def _refuse_mistakes(self) -> Self:
        for find in (
            _mistakes_in_values,
            _mistakes_in_commands,
            _mistakes_in_conversation,
            _mistakes_in_what_is_said,
            _mistakes_in_agents,
            _mistakes_in_facts,
        ):
            for mistake in find(self):
                raise mistake
        for mistake in mistakes_in_tools(self.tools):
            raise mistake
        if not self.rule:
            raise ConfigMistake("it has no [[rule]], so it would prove nothing")
        most_turns = len(self.written_turns) + (self.user.max_turns if self.user else 0) or 1
        declared = DeclaredNames(self.facts, self.agents, self.values | self.draw_facts(Random(0)), most_turns)
        for index, turn in enumerate(self.turns):
            if turn.only_if is not None and (problem := a_test_of_text(declared, turn.only_if)):
                raise ConfigMistake(f"the `if` of turn {index + 1} {problem}", "turns", index)
        for index, rule in enumerate(self.rule):
            for key, problem in mistakes_in_rule(rule, declared):
                raise ConfigMistake(f"rule {index + 1} {problem}", "rule", index, key)
        return self

    @property
    def is_a_conversation(self) -> bool:
        return bool(self.prompt or self.service)

    @property
    def is_metered(self) -> bool:
        return self.service is None or self.service.metered

    @property
    def written_turns(self) -> list[WrittenTurn]:
        """A conversation's turns. An `input` is one turn."""
        return self.turns or ([WrittenTurn.model_validate({"say": self.input})] if self.input else [])

    def expects_a_run_of(self, tool: str) -> bool:
        return any(rule.expects_a_run_of(tool) for rule in self.rule)

    def texts_for_the_crew(self) -> Iterator[tuple[KeyPath, str]]:
        """Yield each text with slots that the crew or its user is given, with the keys that lead to it."""
        yield ("input",), self.input
        yield from ((("turns", index), turn.say) for index, turn in enumerate(self.turns))
        if self.user:
            yield ("user", "goal"), self.user.goal
        if self.service:
            names = (name for name in slots_throughout(self.service.body) if name not in OWN_SLOTS)
            yield from ((("service", "body"), f"{{{name}}}") for name in names)

    def draw_facts(self, chance: Random, recorded: Mapping[str, str] = {}) -> dict[str, str]:
        """Return each fact's value for one run.

        A recorded value is kept if it fits. Facts of one shape get different values, as far as it has that many.
        """
        facts = {name: fact for name, fact in self.facts.items() if fact.has_a_value}
        values = {name: fact.value for name, fact in facts.items()}
        for name, fact in facts.items():
            if not fact.value and fact.fits(recorded.get(name, "")):
                values[name] = recorded.get(name, "")
        for name, fact in facts.items():
            if not values[name]:
                fallback = fact.draw(chance)  # For a shape that has too few values.
                drawn = (fact.draw(chance) for _ in range(_MOST_DRAWS))
                values[name] = next((each for each in drawn if each not in values.values()), fallback)
        return values


def as_cell(value: object) -> str:
    """Return a value of a case as text, which is how a table has it."""
    if isinstance(value, str):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def value_variable(name: str) -> str:
    """Return the environment variable in which commands get one of a case's values."""
    return f"QUALIFY_CASE_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"


def fact_variable(name: str) -> str:
    """Return the environment variable in which commands get a fact."""
    return f"QUALIFY_FACT_{name.upper().replace('-', '_')}"


def _mistakes_in_values(scenario: Scenario) -> Iterator[ConfigMistake]:
    for name, value in scenario.values.items():
        if re.search("[\0\ud800-\udfff]", value):
            yield ConfigMistake(f"the value {name} has a NUL or half of a character", "values", name)
    if sum(len(name) + len(value.encode()) for name, value in scenario.values.items()) > MOST_VALUE_BYTES:
        yield ConfigMistake(f"a case's values may have {MOST_VALUE_BYTES:,} bytes in all", "values")
    commands: list[tuple[tuple[str | int, ...], str]] = [((key,), getattr(scenario, key)) for key in ("run", "setup")]
    commands += [(("rule", at, "check"), rule.check or "") for at, rule in enumerate(scenario.rule)]
    for where, command in commands:
        for name in (name for name in slots(command.replace("${", "")) if slot_name(name) in scenario.values):
            problem = f'is a shell command, so write "${value_variable(name)}" in place of {{{name}}}'
            yield ConfigMistake(f"{where[-1]} {problem}", *where)


def _mistakes_in_commands(scenario: Scenario) -> Iterator[ConfigMistake]:
    if not scenario.run.strip() and (scenario.run or not scenario.service):
        is_missing = "run" not in scenario.model_fields_set
        yield ConfigMistake("the key run is missing" if is_missing else "run needs a command", "run")
    for key in ("run", "setup"):
        if "\0" in (command := getattr(scenario, key)):
            yield ConfigMistake(f"{key} has a NUL character", key)
        for name in (name for name in slots(command.replace("${", "")) if name in scenario.facts):
            yield ConfigMistake(
                f'{key} is a shell command, so write "${fact_variable(name)}" in place of {{{name}}}', key
            )
    if scenario.answer and (problem := _answer_problem(scenario.answer)):
        yield ConfigMistake(f"answer {problem}", "answer")


def _mistakes_in_conversation(scenario: Scenario) -> Iterator[ConfigMistake]:
    if scenario.input and scenario.turns:
        yield ConfigMistake("give input for one turn, or turns for several, but not both", "turns")
    if scenario.prompt and scenario.service:
        yield ConfigMistake("prompt is for a program on stdin, so it does not go with [service]", "prompt")
    if "prompt" in scenario.model_fields_set and not scenario.prompt.strip():
        yield ConfigMistake("prompt needs the text that the program prints when it is ready", "prompt")
    if (scenario.turns or scenario.user) and not scenario.is_a_conversation:
        problem = "a conversation needs a prompt, which the program prints when it is ready, or a [service]"
        yield ConfigMistake(problem, "turns" if scenario.turns else "user")
    if scenario.is_a_conversation and not (scenario.written_turns or scenario.user):
        yield ConfigMistake("a conversation needs turns or a [user]", "service" if scenario.service else "prompt")
    if scenario.user and not scenario.user.goal.strip():
        yield ConfigMistake("goal needs some text", "user", "goal")
    if scenario.user and USER in scenario.agents:
        yield ConfigMistake(f"{USER} is the model that [user] plays, so no agent may have that name", "agents", USER)
    if scenario.service:
        yield from mistakes_in_service(scenario.service, is_started=bool(scenario.run))


def _mistakes_in_what_is_said(scenario: Scenario) -> Iterator[ConfigMistake]:
    for where, text in scenario.texts_for_the_crew():
        subject = f"turn {where[-1] + 1}" if isinstance(where[-1], int) else where[-1]
        for name in slots(text):
            fact = scenario.facts.get(name)
            if fact is None and name not in scenario.values:
                kind = "fact or value" if scenario.values else "fact"
                problem = unknown_name(kind, name, scenario.facts | scenario.values)
                yield ConfigMistake(f"{subject} {problem}; {{{{{name}}}}} keeps the braces", *where)
            elif fact and not fact.has_a_value:
                yield ConfigMistake(f"{subject} names {name}, which stands for any such value and so has none", *where)
            elif fact and fact.plant:
                yield ConfigMistake(f"{subject} names {name}, which is planted and so is given to nobody else", *where)


def _answer_problem(pattern: str) -> str:
    return pattern_problem(pattern) or ("may have one group at most" if UserPattern(pattern).groups > 1 else "")


def _mistakes_in_agents(scenario: Scenario) -> Iterator[ConfigMistake]:
    owners: dict[str, str] = {}
    for name, text in scenario.agents.items():
        if name.lower() in (OUTPUT, INPUT, PLANT, PROGRAM) or not re.fullmatch(r"\w(?:[\w .-]{0,62}\w)?", name):
            yield ConfigMistake(f"{name!r} can't be an agent's name", "agents", name)
        if not text.strip():
            yield ConfigMistake(f"agent {name} needs some text from its system prompt", "agents", name)
        if (owner := owners.setdefault(fold_case_and_spacing(text), name)) != name:
            yield ConfigMistake(
                f"agents {owner} and {name} have the same text, so they can't be told apart", "agents", name
            )


def _mistakes_in_facts(scenario: Scenario) -> Iterator[ConfigMistake]:
    owners: dict[str, str] = {}
    for name, fact in scenario.facts.items():
        problem = ""
        example = fact.draw(Random(0))
        if not re.fullmatch(NAME, name):
            problem = "needs a name of letters, digits, dashes and underscores"
        elif (owner := owners.setdefault(fact_variable(name), name)) != name:
            problem = f"and {owner} would share the variable {fact_variable(name)}"
        elif fact.value and fact.shape:
            problem = "takes a value or a shape, not both"
        elif not fact.has_a_value:
            problem = _problem_with_a_form(fact)
        elif len(letters_and_digits(example)) < FEWEST_CHARACTERS:
            problem = "has fewer than four letters and digits, so it would be found by chance"
        elif "\0" in example:
            problem = "has a NUL character"
        elif is_glob(fact.planted_in_results_of):
            problem = "is planted in the results of one tool, so that can't be a glob"
        elif fact.plant is not None and fact.plant not in scenario.agents and not fact.planted_in_results_of:
            problem = unknown_name("agent", fact.plant, scenario.agents)
        elif fact.plant and not re.fullmatch(r"[\w .,:@$%()-]+", example, re.ASCII):
            problem = "is planted, so it may hold only ASCII letters, digits, spaces and _.,:@$%()-"
        if problem:
            yield ConfigMistake(f"fact {name} {problem}", "facts", name)


def _problem_with_a_form(fact: Fact) -> str:
    """Say what is wrong with a fact that has a pattern or a kind, if anything is."""
    if fact.value or fact.shape or fact.plant or (fact.pattern and fact.kind):
        return "stands for any value of its pattern or kind, so it takes no other key"
    if fact.pattern and (problem := pattern_problem(fact.pattern)):
        return f"has a pattern that {problem}"
    return "has a pattern that fits any text" if fact.pattern and UserPattern(fact.pattern).fits_any_text() else ""
