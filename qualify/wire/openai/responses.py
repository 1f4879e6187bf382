"""The Responses API."""

from collections.abc import Iterator

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.openai.common import OpenAiDialect, note_error, note_usage
from qualify.wire.parts import arguments_text, content_text, off_list
from qualify.wire.roles import Stream, UnboundedCost
from qualify.wire.shapes import Entry, Reply, Tool, ToolCall

_FIELDS = """
    model input instructions stream stream_options max_output_tokens service_tier background include truncation
    tools tool_choice parallel_tool_calls max_tool_calls text reasoning temperature top_p top_logprobs
    user safety_identifier metadata store prompt_cache_key prompt_cache_retention
"""
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "reasoning_text")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


class Responses(OpenAiDialect):
    name = "responses"
    title = "the Responses API"
    path = "/responses"
    cap_fields = ("max_output_tokens",)
    fields = frozenset(_FIELDS.split())
    fixed_fields = frozenset({"model", "input", "stream", *cap_fields})
    cut_off_reasons = ("incomplete",)

    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        if body.get("background"):
            yield UnboundedCost("background")
        if as_object(body.get("reasoning")).get("mode") not in (None, "standard"):
            yield UnboundedCost("reasoning.mode")
        yield from off_list(body.get("tools"), "tools", ("function", "custom", "namespace"))
        for index, tool in enumerate(map(as_object, as_list(body.get("tools")))):
            yield from off_list(tool.get("tools"), f"tools[{index}].tools", ("function", "custom"))
        for name in ("instructions", "input"):
            for index, item in enumerate(map(as_object, as_list(body.get(name)))):
                yield from _unbounded_item(item, f"{name}[{index}]")

    def read_body(self, body: Json) -> Reply:
        reply = Reply()
        _note(reply, body)
        if isinstance(body.get("output"), list):
            _take_output(reply, body["output"])
        elif reply.error is None:
            reply.error = "the reply has no output"
        return reply

    def stream(self) -> Stream:
        return _ResponsesStream()

    def entries(self, body: Json) -> list[Entry]:
        instructions, given = as_text(body.get("instructions")), body.get("input")
        entries = [Entry("system", instructions)] if instructions else []
        for item in map(as_object, [{"role": "user", "content": given}] if isinstance(given, str) else as_list(given)):
            role = as_text(item.get("role")) or "assistant"
            if item.get("type") in _CALLS:
                entries.append(Entry("assistant", "", (_tool_call(item),)))
            elif item.get("type") in _RESULTS:
                entries.append(Entry("tool", content_text(item.get("output")), answers=as_text(item.get("call_id"))))
            else:
                entries.append(Entry("system" if role == "developer" else role, content_text(item.get("content"))))
        return entries

    def tools(self, body: Json) -> list[Tool]:
        return [
            Tool(as_text(tool.get("name")), as_text(tool.get("description")), as_object(tool.get("parameters")))
            for tool in map(as_object, as_list(body.get("tools")))
        ]


class _ResponsesStream(Stream):
    """The last event should repeat the whole output. Where it doesn't, finished items or else deltas stand in."""

    def __init__(self) -> None:
        super().__init__()
        self._items: list[object] = []
        self._deltas: list[str] = []
        self._ended = False

    def feed(self, data: str) -> bool:
        if data.strip() == "[DONE]":
            self.done = True
            return False
        try:
            event = jsonio.load_object(data)
        except ValueError as error:
            self.reply.error = f"an event of the stream can't be read as JSON ({error})"
            return False
        kind, response = as_text(event.get("type")), as_object(event.get("response"))
        self.reply.note_identity(response.get("id"), response.get("model"))
        if kind in _ENDS:
            _note(self.reply, {"status": kind.removeprefix("response."), **response})
            self._items = as_list(response.get("output")) or self._items
            self.done = self._ended = True
        elif kind == "error" or event.get("error"):
            note_error(self.reply, event.get("error") or event)
        elif kind == "response.output_item.done":
            self._items.append(event.get("item"))
        elif kind == "response.output_text.delta":
            self._deltas.append(as_text(event.get("delta")))
        return False

    def finish(self) -> Reply:
        _take_output(self.reply, self._items)
        self.reply.text = self.reply.text or "".join(self._deltas)
        if not self._ended and self.reply.error is None:
            self.reply.error = "the stream ended before the response did"
        return self.reply


def _unbounded_item(item: Json, where: str) -> Iterator[UnboundedCost]:
    kind = str(item.get("type") or ("message" if "role" in item else "item_reference"))
    if kind not in ("message", "reasoning", *_CALLS, *_RESULTS):
        yield UnboundedCost(kind, f"{where}.type={kind}")
    if kind == "reasoning" and item.get("id") and not (item.get("encrypted_content") or item.get("content")):
        yield UnboundedCost("stored_reasoning", f"{where}, a reasoning item without encrypted_content,")
    for name in ("content", "output"):
        yield from off_list(item.get(name), f"{where}.{name}", _TEXT_PARTS)


def _note(reply: Reply, response: Json) -> None:
    """An `incomplete` response was served and is billed: it ran into the output cap."""
    reply.note_identity(response.get("id"), response.get("model"))
    note_usage(reply, response.get("usage"), "input_tokens", "output_tokens")
    reply.finish_reason = as_text(response.get("status")) or "completed"
    reply.cut_off = reply.finish_reason in Responses.cut_off_reasons
    if response.get("error"):
        note_error(reply, response["error"])
    elif response.get("object") == "error":
        note_error(reply, response)
    elif reply.finish_reason not in ("completed", "incomplete"):
        reply.error = f"the response's status is {reply.finish_reason}"


def _take_output(reply: Reply, output: list[object]) -> None:
    items = list(map(as_object, output))
    thoughts = [item for item in items if item.get("type") == "reasoning"]
    reply.text = "".join(content_text(item.get("content")) for item in items if item.get("type") == "message")
    reply.reasoning = "".join(content_text(item.get(name)) for item in thoughts for name in ("summary", "content"))
    reply.tool_calls = [_tool_call(item) for item in items if item.get("type") in _CALLS]
    reply.items = [item for item in thoughts if item.get("encrypted_content")]


def _tool_call(item: Json) -> ToolCall:
    arguments = arguments_text(item.get("arguments", item.get("input")))
    return ToolCall(as_text(item.get("call_id")), as_text(item.get("name")), arguments)


RESPONSES = Responses()
