"""Writing replies in Chat Completions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from qualify.base.jsonio import Json, as_object
from qualify.wire.openai.chat import CHAT, MOST_CHOICES
from qualify.wire.openai.chat_client import assistant_message, chat_tool_call
from qualify.wire.openai.images import without_images
from qualify.wire.parts import pieces
from qualify.wire.roles import Dialect, Mock
from qualify.wire.shapes import Reply
from qualify.wire.sse import sse_event


class ChatMock(Mock):
    """Writes the scripted model's replies in Chat Completions."""

    dialect: Dialect = CHAT

    def prompt_text(self, body: Json) -> str:
        return without_images(body.get("messages"))

    def output_schema(self, body: Json) -> Json | None:
        wanted = as_object(body.get("response_format"))
        if wanted.get("type") not in ("json_schema", "json_object"):
            return None
        return as_object(as_object(wanted.get("json_schema")).get("schema"))

    def write(self, reply: Reply) -> Json:
        return self.write_for(reply, {})

    def write_for(self, reply: Reply, request: Json) -> Json:
        choices = [
            {"index": index, "message": assistant_message(each), "finish_reason": _finish_reason(each)}
            for index, each in enumerate(_choices(reply, request))
        ]
        return {**_head(reply, "chat.completion"), "choices": choices, "usage": _usage(reply, len(choices))}

    def write_stream(self, reply: Reply, request: Json) -> Iterator[bytes]:
        head = _head(reply, "chat.completion.chunk")
        choices = _choices(reply, request)
        for index, each in enumerate(choices):
            for delta in (*_deltas(each), {}):
                choice = {"index": index, "delta": delta, "finish_reason": None if delta else _finish_reason(each)}
                yield sse_event({**head, "choices": [choice]})
        if as_object(request.get("stream_options")).get("include_usage"):
            yield sse_event({**head, "choices": [], "usage": _usage(reply, len(choices))})
        yield sse_event("[DONE]")


def _choices(reply: Reply, request: Json) -> list[Reply]:
    """Return as many choices as the request asks for. All say the same, but their tool calls have different ids."""
    wanted = min(request["n"], MOST_CHOICES) if type(request.get("n")) is int else 1
    calls = ([call._replace(id=f"{call.id}_{n}") for call in reply.tool_calls] for n in range(1, wanted))
    return [reply, *(replace(reply, tool_calls=each) for each in calls)]


def _deltas(reply: Reply) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    yield from ({"content": piece} for piece in pieces(reply.text))
    for index, call in enumerate(reply.tool_calls):
        yield {"tool_calls": [{"index": index, **chat_tool_call(call._replace(arguments=""))}]}
        for piece in pieces(call.arguments):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _head(reply: Reply, kind: str) -> Json:
    """Return the fields that a whole reply and each of its chunks start with."""
    return {"id": reply.id, "object": kind, "created": reply.created_at, "model": next(iter(reply.models), "")}


def _finish_reason(reply: Reply) -> str:
    if reply.cut_off:
        return "length"
    return "tool_calls" if reply.tool_calls else "stop"


def _usage(reply: Reply, choices: int) -> Any:
    if reply.usage is None:
        return None
    read = reply.usage.input_tokens
    written = reply.usage.output_tokens * choices
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
