"""Chat Completions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.openai.dialect import OpenAiDialect
from qualify.wire.openai.images import unbounded_parts
from qualify.wire.openai.replies import note_error, note_tier, note_usage
from qualify.wire.parts import (
    arguments_text,
    content_text,
    is_abort,
    off_list,
    returnable,
    spoken_text,
    thought_text,
    with_system_text,
)
from qualify.wire.roles import RouteTerms, Stream, UnboundedCost
from qualify.wire.shapes import Entry, Reply, Tool, ToolCall, names_model

_FIELDS = """
    model messages stream stream_options max_tokens max_completion_tokens n modalities service_tier
    tools tool_choice parallel_tool_calls functions function_call response_format reasoning_effort verbosity
    temperature top_p top_k min_p seed stop frequency_penalty presence_penalty logit_bias logprobs top_logprobs
    user safety_identifier metadata store prompt_cache_key prompt_cache_retention prompt_cache_options moderation
"""
MOST_CHOICES = 128
_MEDIA = ("audio", "images", "videos", "audios")
_PLAIN_MESSAGE = ("role", "content", "refusal", "annotations", "tool_calls", "function_call", "tool_call_id", *_MEDIA)
_PLAIN_CALL = ("id", "type", "index", "function", "custom")


class Chat(OpenAiDialect):
    """OpenAI's Chat Completions API, as the gateway bounds and reads it."""

    name = usage_flavor = "chat"
    title = "Chat Completions"
    path = "/chat/completions"
    cap_fields = ("max_completion_tokens", "max_tokens")
    fields = frozenset(_FIELDS.split())
    fixed_fields = frozenset({"model", "messages", "stream", "n", *cap_fields})
    cut_off_reasons = ("length", "max_tokens", "MAX_TOKENS", "model_length")
    no_reasoning: ClassVar[Json] = {"reasoning_effort": "none"}
    tools_need_no_reasoning = True

    def defaults(self, body: Json, terms: RouteTerms) -> Json:
        if body.get("tools") and names_model(terms.model, "gpt-6-luna"):
            # This model takes function tools on Chat Completions only with reasoning off. Others refuse the field.
            return {"reasoning_effort": body.get("reasoning_effort") or "none"}
        return {}

    def usage_changes(self, body: Json) -> Json:
        options = {**as_object(body.get("stream_options")), "include_usage": True}
        return {"stream_options": options} if body.get("stream") else {}

    def contents(self, body: Json) -> Iterator[object]:
        return (as_object(message).get("content") for message in as_list(body.get("messages")))

    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        if (n := body.get("n")) not in (None, 1) and not (type(n) is int and 1 < n <= MOST_CHOICES):
            yield UnboundedCost("n")
        if body.get("modalities") not in (None, ["text"]):
            yield UnboundedCost("modalities")
        yield from off_list(body.get("tools"), "tools", ("function", "custom"))
        for index, message in enumerate(map(as_object, as_list(body.get("messages")))):
            yield from unbounded_parts(message.get("content"), f"messages[{index}].content", ("text", "refusal"))
            yield from (UnboundedCost(name, f"messages[{index}].{name}") for name in _MEDIA if message.get(name))

    def read_body(self, body: Json) -> Reply:
        reply = Reply()
        given = _take_common_fields(reply, body)
        messages = [choice.get("message") for choice in given]
        choices = [_Choice() for _ in given]
        for choice, raw, message in zip(choices, given, messages, strict=True):
            choice.take(raw, as_object(message), is_whole=True)
        _merge_choices(reply, choices)
        if given and isinstance(messages[0], dict) and all(c.finish_reason or not c.is_empty for c in choices):
            reply.items = _provider_state(messages[0])
        elif reply.error is None:
            reply.error = "the reply has no message"
        return reply

    def stream(self) -> Stream:
        return _ChatStream()

    def entries(self, body: Json) -> list[Entry]:
        entries = []
        for message in map(as_object, as_list(body.get("messages"))):
            role = as_text(message.get("role"))
            role = {"developer": "system", "function": "tool"}.get(role, role)
            entries.append(
                Entry(role, _text(message), tuple(_tool_calls(message)), as_text(message.get("tool_call_id")))
            )
        return entries

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"messages": with_system_text(body["messages"], text)}

    def tools(self, body: Json) -> list[Tool]:
        tools = map(as_object, as_list(body.get("tools")))
        declared = [*(tool.get("function") or tool.get("custom") for tool in tools), *as_list(body.get("functions"))]
        return [Tool.read(as_object(each)) for each in declared]


class _Choice:
    """One of a reply's choices, from a whole message or from its deltas."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[tuple[str, str, list[str]]] = []  # Each call's id, name and pieces of arguments.
        self.finish_reason = ""
        self.pieces = 0  # The deltas that said something.
        self._by_index: dict[int, int] = {}  # From a call's `index` in the stream to its place in `calls`.

    def take(self, choice: Json, message: Json, *, is_whole: bool) -> None:
        """Add a whole message, or else one delta of a stream."""
        self.finish_reason = as_text(choice.get("finish_reason")) or self.finish_reason
        self.text.append(spoken_text(message.get("content")) + as_text(message.get("refusal")))
        self.reasoning.append(_reasoning(message))
        self.pieces += bool(self.text[-1] or self.reasoning[-1] or _raw_calls(message))
        if is_whole:
            self.calls += [(call.id, call.name, [call.arguments]) for call in _tool_calls(message)]
        else:
            for part in _raw_calls(message):
                self._add_call_piece(part)

    @property
    def is_empty(self) -> bool:
        return not (any(self.text) or self.calls)

    def _add_call_piece(self, part: Json) -> None:
        """Add a streamed piece to its tool call, or start a new call.

        Without an index, or with one index for all, only a new id or a name marks a new call.
        """
        call = _tool_call(part)
        indexed = type(part.get("index")) is int
        position = self._by_index.get(part["index"], -1) if indexed else len(self.calls) - 1
        known_id = self.calls[position][0] if position >= 0 else ""
        is_another_call = call.id != known_id if call.id else not indexed
        if position < 0 or (call.name and is_another_call):
            position = len(self.calls)
            self.calls.append((call.id, call.name, []))
            if indexed:
                self._by_index[part["index"]] = position
        call_id, name, arguments = self.calls[position]
        arguments.append(call.arguments)
        self.calls[position] = (call_id or call.id, name or call.name, arguments)


class _ChatStream(Stream):
    """Builds a reply from the chunks of a streamed chat completion."""

    def __init__(self) -> None:
        super().__init__()
        self._all = _Choice()  # Every delta as if of one choice, for a server whose `index` means something else.
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)

    def take(self, event: Json) -> None:
        for place, choice in enumerate(_take_common_fields(self.reply, event)):
            index = choice["index"] if type(choice.get("index")) is int else place
            for taker in (self._choices[index], self._all):
                taker.take(choice, as_object(choice.get("delta")), is_whole=False)

    def is_only_usage(self, event: Json) -> bool:
        return bool(event.get("usage")) and not event.get("choices") and not event.get("error")

    def finish(self) -> Reply:
        """Return the reply, with its choices merged.

        Some servers number their chunks or their content blocks in `index`, so that only one number finishes.
        """
        reply = self.reply
        choices = [choice for _, choice in sorted(self._choices.items())]
        each_finished = all(choice.finish_reason or choice.is_empty for choice in choices)
        numbers_chunks = not each_finished and all(choice.pieces <= 1 for choice in choices)
        _merge_choices(reply, [self._all] if numbers_chunks else choices)
        if reply.error is None and not (reply.finish_reason and (each_finished or self.choices == 1)):
            reply.error = "the stream ended with no finish reason"
        return reply


def _take_common_fields(reply: Reply, body: Json) -> list[Json]:
    """Take what a whole reply and a chunk have in common, and return the choices."""
    reply.note_identity(body.get("id"), body.get("model"))
    note_tier(reply, body)
    choices = list(map(as_object, as_list(body.get("choices"))))
    first = choices[0] if choices else {}
    holders = (body, first, body.get("x_groq"), first.get("delta"), first.get("message"))
    note_usage(reply, *(as_object(holder).get("usage") for holder in holders))
    if error := next(filter(None, (each.get("error") for each in (body, *choices))), None):
        note_error(reply, error)
    elif body.get("object") == "error":
        note_error(reply, body)
    for choice in choices:
        reply.finish_reason = as_text(choice.get("finish_reason")) or reply.finish_reason
        for reason in (reply.finish_reason, as_text(choice.get("native_finish_reason"))):
            if is_abort(reason) and reply.error is None:
                reply.error = f"the provider gave up on the reply, with the finish reason {reason[:80]}"
    return choices


def _merge_choices(reply: Reply, choices: list[_Choice]) -> None:
    """Put what all the choices said into the reply, since the client may use any of them."""
    reply.text = "\n".join(filter(None, ("".join(choice.text) for choice in choices)))
    reply.reasoning = "\n".join(filter(None, ("".join(choice.reasoning) for choice in choices)))
    reply.tool_calls = [ToolCall(id_, name, "".join(parts)) for choice in choices for id_, name, parts in choice.calls]
    reasons = [choice.finish_reason for choice in choices]
    reply.finish_reason = next((why for why in reasons if why in Chat.cut_off_reasons), reply.finish_reason)
    reply.cut_off = reply.finish_reason in Chat.cut_off_reasons


def _provider_state(message: Json) -> list[Json]:
    """Return whatever a provider added to the message or to its tool calls, such as reasoning or a signature."""
    added = returnable(message, _PLAIN_MESSAGE)
    added_to_calls = [returnable(call, _PLAIN_CALL) for call in _raw_calls(message)]
    return [{**added, "tool_calls": added_to_calls}] if added or any(added_to_calls) else []


def _text(message: Json) -> str:
    return content_text(message.get("content")) + as_text(message.get("refusal"))


def _reasoning(message: Json) -> str:
    texts = (content_text(message.get(name)) for name in ("reasoning_content", "reasoning", "reasoning_details"))
    return next(filter(None, texts), "") + thought_text(message.get("content"))


def _raw_calls(message: Json) -> list[Json]:
    """Return a message's tool calls as the API writes them. The older `function_call` field counts as one."""
    legacy = [{"index": 0, "function": message["function_call"]}] if message.get("function_call") else []
    return [as_object(call) for call in as_list(message.get("tool_calls"))] or legacy


def _tool_calls(message: Json) -> list[ToolCall]:
    return [_tool_call(call) for call in _raw_calls(message)]


def _tool_call(call: Json) -> ToolCall:
    function = as_object(call.get("function") or call.get("custom"))
    arguments = arguments_text(function.get("arguments", function.get("input")))
    return ToolCall(as_text(call.get("id")), as_text(function.get("name")), arguments)


CHAT = Chat()
