"""Answering in Chat Completions."""

from collections.abc import Iterator
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_object
from qualify.wire.openai.chat import CHAT
from qualify.wire.openai.chat_client import assistant_message, chat_tool_call
from qualify.wire.parts import pieces
from qualify.wire.roles import Mock
from qualify.wire.shapes import Reply
from qualify.wire.sse import sse_event


class ChatMock(Mock):
    dialect = CHAT

    def prompt_text(self, body: Json) -> str:
        return jsonio.strings(body.get("messages"))

    def output_schema(self, body: Json) -> Json | None:
        wanted = as_object(body.get("response_format"))
        if wanted.get("type") not in ("json_schema", "json_object"):
            return None
        return as_object(as_object(wanted.get("json_schema")).get("schema"))

    def write(self, reply: Reply) -> Json:
        choice = {"index": 0, "message": assistant_message(reply), "finish_reason": _finish_reason(reply)}
        return {**_head(reply, "chat.completion"), "choices": [choice], "usage": _usage(reply)}

    def write_stream(self, reply: Reply, request: Json) -> Iterator[bytes]:
        head = _head(reply, "chat.completion.chunk")

        def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
            return sse_event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"content": piece}) for piece in pieces(reply.text))
        for index, call in enumerate(reply.tool_calls):
            yield chunk({"tool_calls": [{"index": index, **chat_tool_call(call._replace(arguments=""))}]})
            for piece in pieces(call.arguments):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, _finish_reason(reply))
        if as_object(request.get("stream_options")).get("include_usage"):
            yield sse_event({**head, "choices": [], "usage": _usage(reply)})
        yield sse_event("[DONE]")


def _head(reply: Reply, kind: str) -> Json:
    return {"id": reply.id, "object": kind, "created": reply.created_at, "model": next(iter(reply.models), "")}


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.cut_off else "tool_calls" if reply.tool_calls else "stop"


def _usage(reply: Reply) -> Any:
    if reply.usage is None:
        return None
    read, written = reply.usage
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
