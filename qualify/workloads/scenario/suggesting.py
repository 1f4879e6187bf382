"""The agents, facts, tools and rules that one run suggests."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.facts import FEWEST_CHARACTERS, letters_and_digits
from qualify.observer.names import is_glob, squashed
from qualify.tools.table import is_a_tools_name
from qualify.tools.use import ToolUse
from qualify.transcript.agents import Agent, fold_case_and_spacing
from qualify.transcript.roles import steady_parts
from qualify.wire.shapes import system_prompt
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.flows import places_of
from qualify.workloads.scenario.origins import first_arrivals
from qualify.workloads.scenario.places import TOOL
from qualify.workloads.scenario.rules import grade_rule
from qualify.workloads.scenario.spec import MOST_ENTRIES, MOST_FACT_CHARS

MOST_FACTS = 5
MOST_TOOLS_WITH_RULES = 50
_MOST_ACTIONS = 10
_MOST_PHRASES = 500
# Up to 80 characters of one sentence, which end where a word does.
_PHRASE = re.compile(r"[^\s.!?\ud800-\udfff][^.!?\n\ud800-\udfff]{0,79}(?![^\s.!?])")
# A mail address, groups of digits such as a card's number, or a word with digits in it, such as an order's id.
_ID = re.compile(
    r"(?:(?P<label>[A-Za-z]{3,20})[ :#]+)?\b(?P<value>[\w.+-]{1,64}@\w[\w-]*(?:\.[\w-]+)+|\d{3,}(?: \d{3,})+\b"
    r"|\d+\.\d+\b|(?:[^\W\d]+-){0,8}[^\W\d]*\d[\w-]*\w)"
)
_NOT_A_LABEL = ("with", "the", "and", "for", "was", "from", "about", "number")


class Suggestions(NamedTuple):
    """What a drafted scenario file declares."""

    agents: dict[str, str]
    facts: dict[str, str]
    tools: dict[str, Json]
    rules: list[Json]  # Each was graded on the run, and held.


def suggest(record: Record, given: str) -> Suggestions:
    """Return the agents, facts and rules that fit a record. `given` was the command's input."""
    agents = _agents(list(record.agent_index.agents.values()) if record.agent_index else [])
    facts = _facts(given)
    declared = Suggestions(agents, facts, _tools(FactIndex.of(record)), rules=[])
    rules = list(_rules(_with_plan(record, declared)))
    judged = _with_plan(record, declared._replace(rules=rules))
    held = [rule for number, rule in enumerate(rules, 1) if grade_rule(judged, str(number)).verdict == "ok"]
    return declared._replace(rules=held)


def _with_plan(record: Record, plan: Suggestions) -> Record:
    """Return the same record, as if its scenario had had these agents, facts, tools and rules."""
    old = record.all(ScenarioPlanned)[0]
    new = ScenarioPlanned(seq=old.seq, t=old.t, given=list(plan.facts), **plan._asdict())
    return Record(record.rubric, [new if event is old else event for event in record.events])


def _agents(agents: list[Agent]) -> dict[str, str]:
    """Return, for each agent, a phrase that is in all of its prompts and in no other agent's."""
    written = {
        agent.name: list(dict.fromkeys(filter(None, (system_prompt(call.sent.entries) for call in agent.calls))))
        for agent in agents[: MOST_ENTRIES["agents"]]
    }
    phrases = {name: _phrases(texts[0]) for name, texts in written.items() if texts}
    prompts: dict[str, list[str]] = {}
    for name in phrases:  # An agent whose tools change from turn to turn was inferred as several.
        first = next(other for other in phrases if phrases[other] == phrases[name])
        prompts.setdefault(first, []).extend(map(fold_case_and_spacing, written[name]))
    found: dict[str, str] = {}
    for name, own in prompts.items():
        others = [text for other, texts in prompts.items() if other != name for text in texts]
        word = name.split("-")[0]
        for phrase in sorted(phrases[name], key=lambda text: (word not in text.lower(), len(text.split()) < 3)):
            plain = fold_case_and_spacing(phrase)
            if all(plain in text for text in own) and not any(plain in text for text in others):
                found[name] = phrase
                break
    return found


def _phrases(prompt: str) -> list[str]:
    """Split a prompt into phrases that the next run's prompt will hold too, so without dates and ids."""
    parts = (
        part.strip(" \t\r,:;") for phrase in _PHRASE.findall(prompt)[:_MOST_PHRASES] for part in steady_parts(phrase)
    )
    return [part for part in parts if len(letters_and_digits(part)) >= FEWEST_CHARACTERS]


def _tools(index: FactIndex) -> dict[str, Json]:
    """Return an entry for each tool that was offered or ran. Each is taken to act, which only its author can deny."""
    ran = (use.tool for use in index.tools.all if use.started)
    names = {squashed(name): name for name in (*ran, *index.offered) if is_a_tools_name(name) and not is_glob(name)}
    return {
        name: {"acts": True} | ({} if index.tools.observed_at(name) else {"count": "requests"})
        for name in list(names.values())[: MOST_ENTRIES["tools"]]
    }


def _facts(given: str) -> dict[str, str]:
    """Return the ids in the input, each named after the word before it where that will do."""
    facts: dict[str, str] = {}
    for found in _ID.finditer(given):
        label = (found["label"] or "").lower()
        value = found["value"]
        is_usable = len(letters_and_digits(value)) >= FEWEST_CHARACTERS and len(value) <= MOST_FACT_CHARS
        if is_usable and value not in facts.values() and len(facts) < MOST_FACTS:
            has_good_label = label and label not in _NOT_A_LABEL and label not in facts
            facts[label if has_good_label else f"fact_{len(facts) + 1}"] = value
    return facts


def _rules(record: Record) -> Iterator[Json]:
    """Yield rules that say what happened. Limits leave room, since a model never takes quite the same way twice."""
    index = FactIndex.of(record)
    places = [place for place in places_of(record) if place in index.scenario.agents or place.startswith(TOOL)]
    arrivals = first_arrivals(index, places)
    for fact in index.scenario.facts:
        if reached := [each.place for each in arrivals if each.fact == fact]:
            yield {"fact": fact, "reaches": reached}
    for tool in list(index.tools.table.entries)[:MOST_TOOLS_WITH_RULES]:
        uses = [use for use in index.tools.counted(tool) if use.outcome != "refused"]
        if not uses:
            continue
        rule: Json = {"tool": tool, "times" if len(uses) == 1 else "min_times": 1}
        callers = list(dict.fromkeys(index.agent(call).name for use in uses for call in use.askers))
        if all(use.askers for use in uses) and set(callers) <= set(index.scenario.agents):
            rule["by"] = callers[0] if len(callers) == 1 else callers
        if len(uses) == 1 and (pinned := _arguments_that_are_facts(index, uses[0])):
            rule["args"] = pinned
        yield rule
    acted = [use for tool in index.tools.table.entries for use in index.tools.counted(tool) if use.outcome != "refused"]
    if index.tools.table.entries and len(acted) <= _MOST_ACTIONS:
        pinned_in = partial(_arguments_that_are_facts, index)
        yield {"actions": [{"tool": use.tool} | ({"args": pinned_in(use)} if pinned_in(use) else {}) for use in acted]}
    for fact in sorted(index.printed):
        yield {"says": {"contains": f"{{{fact}}}"}}
    for name in index.scenario.agents:
        yield {"agent": name, "max_calls": 2 * sum(index.is_at(call, name) for call in index.calls)}


def _arguments_that_are_facts(index: FactIndex, use: ToolUse) -> Json:
    """Return a slot for each argument that is a fact and no more. A model words the others anew in each run."""
    slots = {value: f"{{{name}}}" for name, value in index.scenario.facts.items()}
    return {name: slots[str(value)] for name, value in use.arguments.items() if str(value) in slots}
