"""Replies as vendors write them, and requests as their clients do."""

import json
import weakref

import pytest

from qualify.base import jsonio
from qualify.wire import ToolCall, Usage, legibility
from qualify.wire.openai.chat import CHAT
from qualify.wire.openai.responses import RESPONSES
from qualify.wire.shapes import names_model
from qualify.wire.sse import sse_event

streamed_or_not = pytest.mark.parametrize("streamed", [False, True])
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}


def chat(streamed, choice, **fields):
    said = {"delta" if streamed else "message": {"content": "Hi."}, "finish_reason": "stop"}
    body = {"choices": [said | choice], **fields}
    return CHAT.read(sse_event(body) if streamed else jsonio.dumps(body), streamed=streamed)


def response(streamed, **fields):
    body = {"status": "completed", "output": [], **fields}
    data = sse_event({"type": f"response.{body['status']}", "response": body}) if streamed else jsonio.dumps(body)
    return RESPONSES.read(data, streamed=streamed)


@streamed_or_not
@pytest.mark.parametrize("field", ["finish_reason", "native_finish_reason"])
def test_an_abort_is_an_error_however_it_is_spelled_and_an_unusual_ending_is_not(streamed, field):
    aborts = ["network_error", "abort", "insufficient_system_resource", "cancelled", "ERROR", "timeout", "overloaded"]
    endings = ["eos", "eos_token", "end_turn", "stop_sequence", "content_filter", "length", "tool_use", "COMPLETE"]
    assert [reason for reason in aborts + endings if chat(streamed, {field: reason}).error] == aborts


@streamed_or_not
@pytest.mark.parametrize(
    ("reason", "failed", "cut_off"),
    [("max_output_tokens", False, True), ("content_filter", False, False), ("upstream_error", True, False)],
)
def test_why_a_response_is_incomplete_decides_what_it_is(streamed, reason, failed, cut_off):
    reply = response(streamed, status="incomplete", incomplete_details={"reason": reason})
    assert (reply.error is not None, reply.cut_off) == (failed, cut_off)


@streamed_or_not
def test_usage_is_read_where_vendors_put_it(streamed):
    replies = [
        chat(streamed, {"usage": USAGE}),
        chat(streamed, {"usage": USAGE}, usage={"prompt_tokens": 0, "completion_tokens": 0}),
        chat(streamed, {}, x_groq={"usage": USAGE}),
        chat(streamed, {}, usage={"input_tokens": 7, "output_tokens": 3}),
        response(streamed, usage=USAGE),
    ]
    assert [reply.usage for reply in replies] == [Usage(7, 3)] * 5


def test_an_event_that_is_not_utf_8_fails_as_it_does_in_the_client():
    data = b'data: {"choices": [{"delta": {"content": "\xff"}, "finish_reason": "stop"}]}\n\n'
    assert "can't be read" in CHAT.read(data, streamed=True).error


@streamed_or_not
def test_a_refusal_and_a_call_of_a_local_tool_are_kept(streamed):
    operation = {"type": "delete_file", "path": "a"}
    refusal = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    reply = response(streamed, output=[refusal, {"type": "apply_patch_call", "call_id": "c", "operation": operation}])
    assert (reply.text, reply.tool_calls) == ("No.", [ToolCall("c", "apply_patch", json.dumps(operation))])


def test_every_kind_of_tool_has_its_name():
    body = {"tools": [{"type": "custom", "custom": {"name": "sql"}}], "functions": [{"name": "old"}]}
    assert [tool.name for tool in CHAT.tools(body)] == ["sql", "old"]
    body = {
        "tools": [{"type": "namespace", "name": "crm", "tools": [{"type": "function", "name": "find"}]}],
        "input": [{"type": "additional_tools", "role": "developer", "tools": [{"type": "apply_patch"}]}],
    }
    assert [tool.name for tool in RESPONSES.tools(body)] == ["find", "apply_patch"]


@pytest.mark.parametrize(
    ("asked", "reported", "is_same"),
    [
        ("text-embedding-ada-002", "text-embedding-ada-002-v2", True),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", True),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", True),
        ("gemini-2.0-flash", "gemini-2.0-flash-001", True),
        ("claude-opus-4-0", "claude-opus-4-1-20250805", False),
        ("gemini-2.0-flash", "gemini-2.0-flash-lite-001", False),
        ("deepseek", "deepseek-v2", False),
    ],
)
def test_a_vendors_own_name_for_a_snapshot_is_no_other_model(asked, reported, is_same):
    assert names_model(reported, asked) == is_same


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "reasoning_text", "text": "Maybe A."},
        {"type": "thinking", "thinking": [{"type": "text", "text": "Maybe A."}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Maybe A."}]},
    ],
)
def test_reasoning_among_the_parts_of_a_message_is_not_the_answer(thought):
    message = {"type": "message", "role": "assistant", "content": [thought, {"type": "output_text", "text": "B"}]}
    replies = [
        RESPONSES.read_body({"output": [message]}),
        CHAT.read_body({"choices": [{"message": message, "finish_reason": "stop"}]}),
    ]
    assert [(reply.final, reply.reasoning) for reply in replies] == [("B", "Maybe A.")] * 2


def test_reasoning_that_was_streamed_as_text_is_not_the_answer():
    stream = RESPONSES.stream()
    stream.take({"type": "response.output_text.delta", "delta": "Maybe A."})
    message = {"type": "message", "content": [{"type": "reasoning_text", "text": "Maybe A."}]}
    stream.take({"type": "response.incomplete", "response": {"output": [message]}})
    assert stream.finish().final == ""


def test_reading_a_request_leaves_nothing_for_the_garbage_collector():
    """A cycle would keep the text of hundreds of long prompts alive between two collections."""
    found = weakref.ref(legibility.contents_of("messages", {"content": ["Hello"]}, is_list_item=True))
    assert found() is None
