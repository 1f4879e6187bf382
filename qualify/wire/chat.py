"""Chat Completions."""

import time
from collections.abc import Iterator
from typing import Any

from qualify import jsonio
from qualify.jsonio import Json, as_list, as_object, as_text
from qualify.wire.common import (
    Api,
    Entry,
    Reply,
    Stream,
    Tool,
    ToolCall,
    UnboundedCost,
    arguments_text,
    content_text,
    off_list,
    pieces,
)

_FIELDS = """
    model messages stream stream_options max_tokens max_completion_tokens n modalities service_tier
    tools tool_choice parallel_tool_calls functions function_call response_format reasoning_effort verbosity
    temperature top_p top_k min_p seed stop frequency_penalty presence_penalty logit_bias logprobs top_logprobs
    user safety_identifier metadata store prompt_cache_key prompt_cache_retention
"""
_MEDIA = ("audio", "images", "videos", "audios")


class Chat(Api):
    name = "chat"
    path = "/chat/completions"
    cap_fields = ("max_completion_tokens", "max_tokens")
    fields = frozenset(_FIELDS.split())

    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        if body.get("n") not in (None, 1):
            yield UnboundedCost("n")
        if body.get("modalities") not in (None, ["text"]):
            yield UnboundedCost("modalities")
        yield from off_list(body.get("tools"), "tools", ("function", "custom"))
        for index, message in enumerate(map(as_object, as_list(body.get("messages")))):
            yield from off_list(message.get("content"), f"messages[{index}].content", ("text", "refusal"))
            yield from (UnboundedCost(name, f"messages[{index}].{name}") for name in _MEDIA if message.get(name))

    def read_into(self, reply: Reply, body: Json) -> None:
        choice = _note(reply, body)
        message = choice.get("message")
        if isinstance(message, dict) and (reply.finish_reason or _text(message) or _raw_calls(message)):
            reply.text, reply.reasoning, reply.tool_calls = _text(message), _reasoning(message), _tool_calls(message)
        elif reply.error is None:
            reply.error = "the reply has no message"

    def stream(self) -> Stream:
        return _ChatStream()

    def entries(self, body: Json) -> list[Entry]:
        entries = []
        for message in map(as_object, as_list(body.get("messages"))):
            role = as_text(message.get("role"))
            role = {"developer": "system", "function": "tool"}.get(role, role)
            entries.append(Entry(role, _text(message), tuple(_tool_calls(message))))
        return entries

    def tools(self, body: Json) -> list[Tool]:
        functions = (as_object(as_object(tool).get("function")) for tool in as_list(body.get("tools")))
        return [
            Tool(as_text(f.get("name")), as_text(f.get("description")), as_object(f.get("parameters")))
            for f in functions
        ]

    def output_schema(self, body: Json) -> Json | None:
        wanted = as_object(body.get("response_format"))
        if wanted.get("type") not in ("json_schema", "json_object"):
            return None
        return as_object(as_object(wanted.get("json_schema")).get("schema"))

    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool]) -> Json:
        system = [{"role": "system", "content": instructions}] if instructions else []
        body: Json = {"model": model, "messages": [*system, *history]}
        if tools:
            body["tools"] = [{"type": "function", "function": tool._asdict()} for tool in tools]
        return body

    def echo(self, reply: Reply) -> list[Json]:
        return [_message(reply)]

    def tool_result(self, call: ToolCall, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def write(self, reply: Reply) -> Json:
        choice = {"index": 0, "message": _message(reply), "finish_reason": _finish_reason(reply)}
        return {**_head(reply, "chat.completion"), "choices": [choice], "usage": _usage(reply)}

    def write_stream(self, reply: Reply, request: Json) -> Iterator[tuple[Json | str, str]]:
        head = _head(reply, "chat.completion.chunk")

        def chunk(delta: Json, finish_reason: str | None = None) -> tuple[Json, str]:
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}, ""

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"content": piece}) for piece in pieces(reply.text))
        for index, call in enumerate(reply.tool_calls):
            yield chunk({"tool_calls": [{"index": index, **_written(call._replace(arguments=""))}]})
            for piece in pieces(call.arguments):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, _finish_reason(reply))
        if as_object(request.get("stream_options")).get("include_usage"):
            yield {**head, "choices": [], "usage": _usage(reply)}, ""
        yield "[DONE]", ""


class _ChatStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[tuple[str, str, list[str]]] = []
        self._by_index: dict[int, int] = {}

    def feed(self, data: str) -> bool:
        if data.strip() == "[DONE]":
            self.done = True
            return False
        try:
            chunk = jsonio.load_object(data)
        except ValueError as error:
            self.reply.error = f"a chunk of the stream can't be read as JSON ({error})"
            return False
        delta = as_object(_note(self.reply, chunk).get("delta"))
        self._text.append(_text(delta))
        self._reasoning.append(_reasoning(delta))
        for part in _raw_calls(delta):
            self._add(part)
        return bool(chunk.get("usage")) and not chunk.get("choices") and not chunk.get("error")

    def _add(self, part: Json) -> None:
        """Without an index, or with one index for all, only a new id or a name marks a new call."""
        call, index = _tool_call(part), part.get("index")
        indexed = type(index) is int
        position = self._by_index.get(part["index"], -1) if indexed else len(self._calls) - 1
        known = self._calls[position][0] if position >= 0 else ""
        if position < 0 or (call.name and ((call.id and call.id != known) or not (call.id or indexed))):
            position = len(self._calls)
            self._calls.append((call.id, call.name, []))
            if indexed:
                self._by_index[part["index"]] = position
        call_id, name, arguments = self._calls[position]
        arguments.append(call.arguments)
        self._calls[position] = (call_id or call.id, name or call.name, arguments)

    def finish(self) -> Reply:
        reply = self.reply
        reply.text, reply.reasoning = "".join(self._text), "".join(self._reasoning)
        reply.tool_calls = [ToolCall(call_id, name, "".join(parts)) for call_id, name, parts in self._calls]
        if not reply.finish_reason and reply.error is None:
            reply.error = "the stream ended with no finish reason"
        return reply


def _note(reply: Reply, body: Json) -> Json:
    """Take what a whole reply and a chunk have in common, and return the first choice."""
    reply.note_identity(body)
    if body.get("usage") is not None:
        reply.note_usage(body["usage"], "prompt_tokens", "completion_tokens")
    choice = as_object(next(iter(as_list(body.get("choices"))), None))
    reply.finish_reason = as_text(choice.get("finish_reason")) or reply.finish_reason
    if error := body.get("error") or choice.get("error"):
        reply.note_error(error)
    elif body.get("object") == "error":
        reply.note_error(body)
    elif reply.finish_reason == "error" and reply.error is None:
        reply.error = "the reply finished with an error"
    return choice


def _text(message: Json) -> str:
    return content_text(message.get("content")) or as_text(message.get("refusal"))


def _reasoning(message: Json) -> str:
    return as_text(message.get("reasoning_content")) or as_text(message.get("reasoning"))


def _raw_calls(message: Json) -> list[Json]:
    legacy = [{"index": 0, "function": message["function_call"]}] if message.get("function_call") else []
    return [as_object(call) for call in as_list(message.get("tool_calls"))] or legacy


def _tool_calls(message: Json) -> list[ToolCall]:
    return [_tool_call(call) for call in _raw_calls(message)]


def _tool_call(call: Json) -> ToolCall:
    function = as_object(call.get("function") or call.get("custom"))
    arguments = arguments_text(function.get("arguments", function.get("input")))
    return ToolCall(as_text(call.get("id")), as_text(function.get("name")), arguments)


def _written(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _message(reply: Reply) -> Json:
    if not reply.tool_calls:
        return {"role": "assistant", "content": reply.text}
    return {"role": "assistant", "content": reply.text or None, "tool_calls": list(map(_written, reply.tool_calls))}


def _head(reply: Reply, kind: str) -> Json:
    return {"id": reply.id, "object": kind, "created": int(time.time()), "model": next(iter(reply.models), "")}


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.tool_calls else "stop"


def _usage(reply: Reply) -> Any:
    if reply.usage is None:
        return None
    read, written = reply.usage
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
