"""Reading a message, whole or as a stream."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.anthropic.blocks import blocks, thought_id, tool_call
from qualify.wire.anthropic.bounds import REGIONAL_SURCHARGE
from qualify.wire.parts import is_abort, returnable, token_count
from qualify.wire.roles import Stream
from qualify.wire.shapes import Entry, Reply, Usage

CUT_OFF_REASONS = ("max_tokens", "model_context_window_exceeded")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_FIELD_OF_DELTA = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
    "compaction_delta": "content",
}


def read_message(body: Json) -> Reply:
    """Read a reply that was not streamed."""
    reply = Reply()
    reply.note_identity(body.get("id"), body.get("model"))
    _note_usage(reply, as_object(body.get("usage")))
    _note_stop(reply, body.get("stop_reason"))
    _note_error(reply, body)
    _take_content(reply, blocks(body.get("content")))
    is_message = isinstance(body.get("content"), list | str) and (reply.finish_reason or reply.text or reply.tool_calls)
    if not is_message and reply.error is None:
        reply.error = "the reply has no message"
    return reply


class MessageStream(Stream):
    """Builds a reply from the events of a streamed message."""

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[tuple[Json, dict[str, list[str]]]] = []  # Each as it started, with the pieces of its fields.
        self._by_index: dict[str, dict[str, list[str]]] = {}
        self._usage: Json = {}
        self._is_counted = False  # Until then, the output count is the placeholder that a stream starts with.

    def take(self, event: Json) -> None:
        index = str(event.get("index"))
        delta = as_object(event.get("delta"))
        match event.get("type"):
            case "message_start":
                message = as_object(event.get("message"))
                self.reply.note_identity(message.get("id"), message.get("model"))
                self._take_usage(as_object(message.get("usage")))
                self._blocks += [(block, {}) for block in blocks(message.get("content"))]
            case "content_block_start":
                self._start_block(index, as_object(event.get("content_block")))
            case "content_block_delta" if name := _FIELD_OF_DELTA.get(as_text(delta.get("type"))):
                if index not in self._by_index:
                    self._start_block(
                        index, {"type": {"partial_json": "tool_use", "signature": "thinking"}.get(name, name)}
                    )
                self._by_index[index][name].append(as_text(delta.get(name)))
            case "message_delta":
                usage = as_object(event.get("usage"))
                self._is_counted |= bool(token_count(usage.get("output_tokens")))
                self._take_usage(usage)
                _note_stop(self.reply, delta.get("stop_reason"))
            case "message_stop":
                self.done = True
        _note_error(self.reply, event)

    def take_done(self) -> None:
        """Ignore `[DONE]`, as this API's clients do."""

    def _start_block(self, index: str, block: Json) -> None:
        self._by_index[index] = defaultdict(list)
        self._blocks.append((block, self._by_index[index]))

    def _take_usage(self, usage: Json) -> None:
        """Update the usage from an event.

        Counts are cumulative. One that an event does not repeat is absent, null or, from some proxies, zero.
        """
        self._usage |= {name: value for name, value in usage.items() if value or name not in self._usage}
        _note_usage(self.reply, self._usage)
        if not self._is_counted:
            self.reply.usage = None

    def finish(self) -> Reply:
        reply = self.reply
        _take_content(reply, [_whole_block(*block) for block in self._blocks])
        if reply.error is None and not (self.done and reply.finish_reason):
            how = "before the message did" if reply.finish_reason else "with no finish reason"
            reply.error = f"the stream ended {how}"
        return reply


def _whole_block(start: Json, pieces: dict[str, list[str]]) -> Json:
    """Put a streamed block together from its start and the pieces of its fields."""
    block = start | {name: as_text(start.get(name)) + "".join(parts) for name, parts in pieces.items()}
    if arguments := block.pop("partial_json", ""):
        block["input"] = tool_input(as_text(arguments))
    return block


def tool_input(arguments: str) -> Any:
    """Return a tool call's arguments as an object, or as they were written if they are not a JSON object."""
    with suppress(ValueError):
        return jsonio.load_object(arguments, strict=True)
    return arguments


def _take_content(reply: Reply, content: list[Json]) -> None:
    reply.text = "".join(as_text(block.get("text")) for block in content)
    reply.reasoning = "".join(as_text(block.get("thinking")) for block in content)
    reply.tool_calls = [tool_call(block) for block in content if block.get("type") == "tool_use"]
    reply.items = [returnable(block) for block in content]
    reply.stored = {
        name: Entry("assistant", as_text(block.get("thinking"))) for block in content if (name := thought_id(block))
    }


def _note_stop(reply: Reply, reason: object) -> None:
    reply.finish_reason = as_text(reason) or reply.finish_reason
    reply.cut_off = reply.finish_reason in CUT_OFF_REASONS
    if is_abort(reply.finish_reason):
        reply.error = f"the provider gave up on the reply, with the finish reason {reply.finish_reason[:80]}"


def _note_error(reply: Reply, body: Json) -> None:
    """Set the reply's error if the body is or holds one. llama.cpp sends an error's fields with nothing around them."""
    if error := body.get("error") or (body if as_text(body.get("type")).endswith("error") else None):
        fields = as_object(error)
        code = as_object(fields.get("details")).get("error_code") or fields.get("code") or fields.get("type")
        reply.error = as_text(fields.get("message")) or as_text(error) or json.dumps(error)
        reply.error_code = None if code is None else str(code)


def _note_usage(reply: Reply, usage: Json) -> None:
    """Set the reply's usage and billing.

    The API counts cached input apart from the rest, and a compaction only among the iterations.
    """
    if not usage:
        return
    iterations = map(as_object, as_list(usage.get("iterations")))
    bills = [usage, *(each for each in iterations if each.get("type") == "compaction")]
    counts = {name: [bill.get(name) for bill in bills] for name in (*_INPUT_COUNTS, "output_tokens")}
    totals = {name: sum(token_count(count) or 0 for count in given) for name, given in counts.items()}
    is_sound = all(count is None or token_count(count) is not None for given in counts.values() for count in given)
    read = sum(totals[name] for name in _INPUT_COUNTS)
    unlisted = (token_count(usage.get("total_tokens")) or 0) - read if read else 0  # Only a proxy gives a total.
    reply.least_usage = Usage(read, max(totals["output_tokens"], unlisted))
    is_whole = is_sound and all(reply.least_usage) and usage.get("input_tokens") is not None
    reply.usage = reply.least_usage if is_whole else None
    reply.billing = {"usage": usage | totals}
    reply.surcharge = REGIONAL_SURCHARGE if usage.get("inference_geo") == "us" else Reply.surcharge
    tiers = {name: as_text(usage.get(name)) for name in ("speed", "service_tier")}
    reply.price_context = {name: tier for name, tier in tiers.items() if tier not in ("", "standard")}
