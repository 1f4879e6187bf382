"""What a draft takes from one run."""

from pathlib import Path
from random import Random

import pytest

from qualify.base.slots import escaped, filled
from qualify.workloads.scenario.drafting import _lines
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.files import read_template
from qualify.workloads.scenario.rubric import ScenarioRubric
from qualify.workloads.scenario.spec import Scenario
from qualify.workloads.scenario.suggesting import suggest
from tests.support.histories import History, system, uses


def drafted(*agents, task="Refund order A-123456."):
    """Each agent is its prompt and its tools, of which it asks for the first."""
    history = History(ScenarioRubric())
    history.add(ScenarioPlanned(given=[]))
    for prompt, *names in agents:
        tools = [{"type": "function", "function": {"name": name}} for name in names]
        history.call("command", system(prompt), task, tools=tools, reply=names and uses(names[0], task))
    run, bare = history.record(), Scenario.model_construct(run="crew", input=escaped(task))
    Path("s.toml").write_text("\n".join(_lines(bare, run, suggest(run, task))), errors="replace")
    return read_template(Path("s.toml")).scenario()


@pytest.mark.parametrize(
    ("agents", "texts"),
    [
        ([["At 09:15 on Monday, sort the mail for A-123456"]], ["sort the mail for"]),
        ([["You are worker 1."], ["You are worker 2."]], ["You are worker 1", "You are worker 2"]),
        ([["You are the support agent.", "search"], ["You are the support agent."]], ["You are the support agent"]),
        ([["Your name is billing_-", "odd\nname"]], ["Your name is billing_-"]),
        ([["Sort the mail \ud83d"]], ["Sort the mail"]),
    ],
)
def test_an_agents_text_will_be_in_its_next_prompt_too(agents, texts):
    assert list(drafted(*agents).agents.values()) == texts


@pytest.mark.parametrize(
    ("task", "values"),
    [
        ("Refund A-123456 and A-123456-7", ["A-123456", "A-123456-7"]),
        ("Mail bob42@example.com, on ÄB-12345 {a} {{b}}", ["bob42@example.com", "ÄB-12345"]),
        ("Pay $1234.50 to {A-99999}", ["1234.50", "A-99999"]),
    ],
)
def test_ids_become_whole_facts_and_the_input_stays_the_same(task, values):
    scenario = drafted(["You are the billing agent."], task=task)
    facts = scenario.draw_facts(Random(0))
    assert (list(facts.values()), filled(scenario.input, facts)) == (values, task)
    assert "-7" not in scenario.input
