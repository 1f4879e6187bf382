"""Nothing that a client says to a world is dropped in silence."""

import pytest

from qualify.base.errors import HttpError
from qualify.wire import DIALECTS
from qualify.world.questions import read_question

ASKED = {"role": "user", "content": "And in Spain?"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}
TOOLS = [{"type": "function", "function": {"name": "look"}}]


def read(*messages, **fields):
    return read_question(DIALECTS["chat"], {"messages": list(messages), **fields})


def test_a_lone_question_is_passed_on_as_it_is():
    harmless = {"n": 1, "tools": TOOLS, "tool_choice": "none", "response_format": {"type": "text"}}
    assert read({"role": "system", "content": ""}, ASKED, **harmless) == "And in Spain?"


def test_instructions_and_earlier_turns_follow_the_question():
    earlier = [("developer", "Be brief."), ("user", "And in Spain?"), ("assistant", [{"type": "text", "text": "No."}])]
    lines = read(*({"role": role, "content": content} for role, content in earlier), ASKED).splitlines()
    assert (lines[0], lines[-3:]) == (
        "And in Spain?",
        ["[system] Be brief.", "[user] And in Spain?", "[assistant] No."],
    )


@pytest.mark.parametrize(
    ("messages", "fields", "named"),
    [
        ([ASKED], {"tools": TOOLS}, "tools"),
        ([ASKED], {"response_format": {"type": "json_object"}}, "response_format"),
        ([ASKED], {"modalities": ["text", "audio"]}, "modalities"),
        ([ASKED], {"web_search_options": {}}, "web_search_options"),
        ([ASKED], {"n": 2}, "several answers"),
        ([{"role": "user", "content": [{"type": "text", "text": "This?"}, IMAGE]}], {}, "messages[0].content[1]"),
        ([ASKED, {"role": "tool", "content": "Madrid"}], {}, "messages[1].role"),
        ([{"role": "assistant", "tool_calls": TOOLS}, ASKED], {}, "messages[0].tool_calls"),
        ([ASKED, {"role": "assistant", "content": "It is"}], {}, "must end in a user message"),
    ],
)
def test_what_text_cannot_carry_is_refused_by_name(messages, fields, named):
    with pytest.raises(HttpError) as refusal:
        read(*messages, **fields)
    assert (refusal.value.status, named in refusal.value.message) == (400, True)
