"""Writing replies in the Messages API."""

from collections.abc import Iterator

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_object
from qualify.wire.anthropic.blocks import shown_text
from qualify.wire.anthropic.client import tool_use
from qualify.wire.anthropic.messages import MESSAGES
from qualify.wire.parts import pieces
from qualify.wire.roles import Mock
from qualify.wire.shapes import Reply
from qualify.wire.sse import sse_event


class MessagesMock(Mock):
    """Writes the scripted model's replies in Anthropic's Messages API."""

    dialect = MESSAGES

    def prompt_text(self, body: Json) -> str:
        return shown_text([body.get("system"), body.get("messages")])

    def output_schema(self, body: Json) -> Json | None:
        wanted = as_object(as_object(body.get("output_config")).get("format") or body.get("output_format"))
        return as_object(wanted.get("schema")) if wanted else None

    def write(self, reply: Reply) -> Json:
        content = [block for block in reply.items if block.get("type") == "thinking"]  # A changed real reply's own.
        if reply.reasoning and not content:
            content.append({"type": "thinking", "thinking": reply.reasoning, "signature": jsonio.digest(reply.id)})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        uncached = {"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
        return {
            "id": reply.id,
            "type": "message",
            "role": "assistant",
            "model": next(iter(reply.models), ""),
            "content": [*content, *map(tool_use, reply.tool_calls)],
            "stop_reason": _stop_reason(reply),
            "stop_sequence": None,
            "usage": reply.usage._asdict() | uncached if reply.usage else {},
        }

    def write_stream(self, reply: Reply, request: Json) -> Iterator[bytes]:
        whole = self.write(reply)
        calls = iter(reply.tool_calls)
        usage = {**whole["usage"], "output_tokens": 1} if whole["usage"] else {}
        yield _event("message_start", message={**whole, "content": [], "stop_reason": None, "usage": usage})
        for index, block in enumerate(whole["content"]):
            blank: Json
            if (kind := block["type"]) == "tool_use":
                blank = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(next(calls).arguments)]
            else:
                blank = {name: "" for name in block if name != "type"}
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
                if "signature" in block:
                    deltas.append({"type": "signature_delta", "signature": block["signature"]})
            yield _event("content_block_start", index=index, content_block=block | blank)
            yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield _event("content_block_stop", index=index)
        stop = {name: whole[name] for name in ("stop_reason", "stop_sequence")}
        yield _event("message_delta", delta=stop, usage=whole["usage"])
        yield _event("message_stop")


def _stop_reason(reply: Reply) -> str:
    if reply.cut_off:
        return "max_tokens"
    return "tool_use" if reply.tool_calls else "end_turn"


def _event(kind: str, **fields: object) -> bytes:
    return sse_event({"type": kind, **fields}, kind)
