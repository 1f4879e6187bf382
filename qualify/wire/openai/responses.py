"""The Responses API."""

from collections.abc import Iterator
from typing import ClassVar

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.openai.dialect import OpenAiDialect
from qualify.wire.openai.images import unbounded_parts, without_images
from qualify.wire.openai.replies import note_error, note_tier, note_usage
from qualify.wire.parts import arguments_text, content_text, returnable, spoken_text, thought_text, with_system_text
from qualify.wire.roles import Reference, Stream, UnboundedCost
from qualify.wire.shapes import Entry, Reply, Tool, ToolCall, UnstoredInstructions

_FIELDS = """
    model input instructions stream stream_options max_output_tokens service_tier background include truncation
    tools tool_choice parallel_tool_calls max_tool_calls text reasoning temperature top_p top_logprobs
    user safety_identifier metadata store prompt_cache_key prompt_cache_retention prompt_cache_options moderation
    access_programs background_options image storage_routing previous_response_id
"""
# The provider describes these to the model, and the client runs them.
_LOCAL_TOOLS = ("apply_patch", "local_shell", "shell", "computer", "computer_use_preview", "tool_search")
_LOCAL_TOOL_TOKENS = 4000  # No figure is published, so this is a generous guess.
_CALLS = tuple(
    f"{kind}_call"
    for kind in ("function", "custom_tool", "apply_patch", "local_shell", "shell", "computer", "tool_search")
)
_RESULTS = (*(f"{call}_output" for call in _CALLS), "tool_search_output")
_CAP_REASONS = ("", "max_output_tokens", "max_tokens", "length")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "reasoning_text")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class Responses(OpenAiDialect):
    """OpenAI's Responses API, as the gateway bounds and reads it."""

    name = usage_flavor = "responses"
    title = "the Responses API"
    path = "/responses"
    cap_fields = ("max_output_tokens",)
    fields = frozenset(_FIELDS.split())
    fixed_fields = frozenset({"model", "input", "stream", *cap_fields})
    cut_off_reasons = ("incomplete",)
    stores_setup = False
    no_reasoning: ClassVar[Json] = {"reasoning": {"effort": "none"}}

    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        if body.get("background"):
            yield UnboundedCost("background")
        if as_object(body.get("reasoning")).get("mode") not in (None, "standard"):
            yield UnboundedCost("reasoning.mode")
        for where, tool in _declared_tools(body):
            if kind := _hosted_type(tool):
                yield UnboundedCost(kind, f"{where}.type={kind}")
        for where, item in _input_items(body):
            yield from _unbounded_item(item, where)

    def references(self, body: Json) -> list[Reference]:
        found = []
        if previous := body.get("previous_response_id"):
            found.append(Reference(as_text(previous), "previous_response_id", "previous_response_id"))
        for where, item in _input_items(body):
            if _item_type(item) == "item_reference":
                found.append(Reference(as_text(item.get("id")), "item_reference", f"{where}, an item_reference,"))
            elif is_stored_reasoning(item):
                what = f"{where}, a reasoning item without encrypted_content,"
                found.append(Reference(as_text(item["id"]), "stored_reasoning", what))
        return found

    def contents(self, body: Json) -> Iterator[object]:
        return (item.get(name) for _, item in _input_items(body) for name in ("content", "output"))

    def hidden_tokens(self, body: Json) -> int:
        return _LOCAL_TOOL_TOKENS * sum(tool.get("type") in _LOCAL_TOOLS for _, tool in _declared_tools(body))

    def unstored_tokens(self, body: Json) -> int:
        setup: Json = {name: body[name] for name in ("instructions", "tools", "text") if name in body}
        if isinstance(setup.get("instructions"), list):  # It may hold images, which are counted without their bytes.
            return 0
        return len(jsonio.dumps(setup)) + self.hidden_tokens(setup)

    def read_body(self, body: Json) -> Reply:
        reply = Reply()
        _take_status(reply, body)
        if isinstance(body.get("output"), list):
            _take_output(reply, body["output"])
        elif reply.error is None:
            reply.error = "the reply has no output"
        return reply

    def stream(self) -> Stream:
        return _ResponsesStream()

    def entries(self, body: Json) -> list[Entry]:
        instructions = as_text(body.get("instructions"))
        given = body.get("input")
        entries: list[Entry] = [UnstoredInstructions("system", instructions)] if instructions else []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else as_list(given)
        return entries + [_entry(as_object(item)) for item in items]

    def instructed(self, body: Json, text: str) -> Json:
        if as_text(body.get("instructions")):
            return body | {"instructions": body["instructions"] + text}
        name = "instructions" if as_list(body.get("instructions")) else "input"
        return body | {name: with_system_text(body[name], text, "input_text")}

    def tools(self, body: Json) -> list[Tool]:
        return [Tool.read(tool) for _, tool in _declared_tools(body) if tool.get("type") != "namespace"]


class _ResponsesStream(Stream):
    """Builds a reply from the events of a streamed response.

    The last event should repeat the whole output. Where it doesn't, finished items or else deltas stand in.
    """

    def __init__(self) -> None:
        super().__init__()
        self._items: list[object] = []
        self._deltas: list[str] = []
        self._ended = False

    def take(self, event: Json) -> None:
        kind = as_text(event.get("type"))
        response = as_object(event.get("response"))
        self.reply.note_identity(response.get("id"), response.get("model"))
        if kind in _LAST_EVENTS:
            said = kind.removeprefix("response.")  # Either the event or its response may hold the bad news.
            status = response.get("status") if said == "completed" else said
            usage = response.get("usage") or event.get("usage")
            _take_status(self.reply, {**response, "status": status, "usage": usage})
            self._items = as_list(response.get("output")) or self._items
            self.done = self._ended = True
        elif kind == "error" or event.get("error"):
            note_error(self.reply, event.get("error") or event)
        elif kind == "response.output_item.done":
            self._items.append(event.get("item"))
        elif kind in ("response.output_text.delta", "response.refusal.delta"):
            self._deltas.append(as_text(event.get("delta")))

    def finish(self) -> Reply:
        _take_output(self.reply, self._items)
        streamed = "".join(self._deltas)
        # A server may stream reasoning as if it were text.
        if not self.reply.text and streamed != self.reply.reasoning:
            self.reply.text = streamed
        if not self._ended and self.reply.error is None:
            self.reply.error = "the stream ended before the response did"
        return self.reply


def _input_items(body: Json) -> Iterator[tuple[str, Json]]:
    """Yield each item of a request's instructions and input, with its place."""
    for name in ("instructions", "input"):
        for index, item in enumerate(as_list(body.get(name))):
            yield f"{name}[{index}]", as_object(item)


def _item_type(item: Json) -> str:
    """Return an item's type, which a message or a reference may leave out."""
    return str(item.get("type") or ("message" if "role" in item else "item_reference"))


def _entry(item: Json) -> Entry:
    """Return an item of the input or of the output as an entry of the conversation."""
    kind = _item_type(item)
    role = as_text(item.get("role")) or "assistant"
    if kind in _CALLS:
        return Entry("assistant", "", (_tool_call(item),))
    if kind in _RESULTS:
        output = item.get("output")
        return Entry("tool", content_text(output, "\n") or without_images(output), answers=as_text(item.get("call_id")))
    text = content_text(item.get("summary"), "\n") + content_text(item.get("content"), "\n")
    if kind == "item_reference" or is_stored_reasoning(item):
        return Entry("stored", text, answers=as_text(item.get("id")))
    return Entry("system" if role == "developer" else role, text)


def _declared_tools(body: Json) -> Iterator[tuple[str, Json]]:
    """Yield each tool with its place: the request's, those that an input item adds, and those in a namespace."""

    def within(holder: object, where: str) -> Iterator[tuple[str, Json]]:
        tools = as_object(holder).get("tools")
        for index, tool in enumerate([tools] if isinstance(tools, dict) else as_list(tools)):
            yield f"{where}tools[{index}]", as_object(tool)
            yield from within(tool, f"{where}tools[{index}].")

    yield from within(body, "")
    for where, item in _input_items(body):
        yield from within(item, f"{where}.")


def _hosted_type(tool: Json) -> str:
    """Return the type of a tool that the provider may run, or an empty string if it is known to run in the client."""
    kind = str(tool.get("type"))
    if kind == "shell":
        is_local = tool.get("environment") is None or as_object(tool["environment"]).get("type") == "local"
    elif kind == "tool_search":
        is_local = tool.get("execution") == "client"
    else:
        is_local = kind in ("function", "custom", "namespace", *_LOCAL_TOOLS)
    return "" if is_local else kind


def is_stored_reasoning(item: Json) -> bool:
    """Return whether an item is reasoning with only an id, for which the provider would have to look up the rest."""
    return (
        item.get("type") == "reasoning"
        and bool(item.get("id"))
        and not (item.get("encrypted_content") or item.get("content"))
    )


def _unbounded_item(item: Json, where: str) -> Iterator[UnboundedCost]:
    kind = _item_type(item)
    if kind not in ("message", "item_reference", "reasoning", "additional_tools", *_CALLS, *_RESULTS):
        yield UnboundedCost(kind, f"{where}.type={kind}")
    names = ("content",) if kind == "shell_call_output" else ("content", "output")  # A shell's output has no types.
    for name in names:
        yield from unbounded_parts(item.get(name), f"{where}.{name}", _TEXT_PARTS)


def _take_status(reply: Reply, response: Json) -> None:
    """Set the reply's identity, usage, finish reason and error from a response.

    An `incomplete` response was served and is billed, if it ran into the output cap or a content filter.
    """
    reply.note_identity(response.get("id"), response.get("model"))
    note_tier(reply, response)
    note_usage(reply, response.get("usage"))
    reply.finish_reason = as_text(response.get("status")) or "completed"
    why = as_text(as_object(response.get("incomplete_details")).get("reason"))
    reply.cut_off = reply.finish_reason in Responses.cut_off_reasons and why in _CAP_REASONS
    if response.get("error"):
        note_error(reply, response["error"])
    elif response.get("object") == "error":
        note_error(reply, response)
    elif reply.finish_reason not in ("completed", "incomplete"):
        reply.error = f"the response's status is {reply.finish_reason}"
    elif why not in (*_CAP_REASONS, "content_filter"):
        reply.error = f"the provider gave up on the response, with the reason {why[:80]}"


def _take_output(reply: Reply, output: list[object]) -> None:
    """Set the reply's text, reasoning, tool calls and stored items from a response's output."""
    items = list(map(as_object, output))
    thoughts = [item for item in items if item.get("type") == "reasoning"]
    messages = [item for item in items if item.get("type") == "message"]
    reply.text = "".join(spoken_text(item.get("content")) for item in messages)
    final = [spoken_text(item.get("content")) for item in messages if item.get("phase") != "commentary"]
    if messages and final != [reply.text]:
        reply.without_asides = "\n".join(final)
    reply.reasoning = "".join(content_text(item.get(name)) for item in thoughts for name in ("summary", "content"))
    reply.reasoning += "".join(thought_text(item.get("content")) for item in messages)
    reply.tool_calls = [_tool_call(item) for item in items if item.get("type") in _CALLS]
    reply.items = [returnable(item) for item in items if item.get("type") in ("reasoning", "message", *_CALLS)]
    said = ((as_text(item.get("id")), _entry({**item, "id": None})) for item in reply.items)
    reply.stored = {item_id: entry for item_id, entry in said if item_id}


def _tool_call(item: Json) -> ToolCall:
    argument_fields = ("arguments", "input", "action", "actions", "operation")  # Each kind of call has its own.
    given = next((item[name] for name in argument_fields if name in item), None)
    kind = as_text(item.get("type")).removesuffix("_call")
    name = kind if kind in _LOCAL_TOOLS else as_text(item.get("name"))
    return ToolCall(as_text(item.get("call_id")), name, arguments_text(given))


RESPONSES = Responses()
