import json

import pytest

from qualify.upstreams.scripted.player import Prompt
from qualify.upstreams.scripted.script import Script
from qualify.wire import Entry, Reply, Tool


def answer(rule, roles=("user",), tools=()):
    play = Script.model_validate({"reply": [rule]}).before(lambda prompt: Reply(text="stock"), lambda *_: True)
    reply = play(Prompt([Entry(role, "Hello.") for role in roles], list(tools)))
    return [(made.name, json.loads(made.arguments)) for made in reply.tool_calls] or reply.text


def tool(name, *required):
    return Tool(name=name, description="", parameters={"required": list(required)})


@pytest.mark.parametrize(
    ("roles", "said"),
    [
        ("system user", "stock"),
        ("user assistant tool", "second"),
        ("user assistant assistant tool tool", "second"),
        ("user assistant tool assistant tool", "stock"),
    ],
)
def test_a_turn_counts_the_models_replies_however_many_parts_each_has(roles, said):
    assert answer({"turn": 2, "text": "second"}, roles.split()) == said


@pytest.mark.parametrize(
    ("name", "tools", "said"),
    [
        ("*billing", [tool("search", "query"), tool("ask_billing", "input")], [("ask_billing", {"input": "Refund."})]),
        ("*billing", [tool("transfer_to_billing")], [("transfer_to_billing", {})]),
        ("*billing", [tool("search", "query")], "stock"),
        ("made_up", [tool("search", "query")], [("made_up", {})]),
    ],
)
def test_a_pattern_and_a_text_fit_whatever_a_framework_calls_its_tool_and_parameters(name, tools, said):
    assert answer({"tool": name, "arguments": "Refund."}, tools=tools) == said


@pytest.mark.parametrize(("seen", "said"), [("R-1", "found"), ("R-2", "stock")])
def test_seen_looks_further_back_than_the_last_message(seen, said):
    script = Script.model_validate({"reply": [{"seen": seen, "text": "found"}]})
    play = script.before(lambda prompt: Reply(text="stock"), lambda *_: True)
    assert play(Prompt([Entry("tool", "Receipt R-1."), Entry("user", "Say something.")], [])).text == said
