"""Writing replies in Gemini's API."""

import base64
from collections.abc import Iterator

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.wire.gemini.bounds import CONFIG, caps
from qualify.wire.gemini.client import written_parts
from qualify.wire.gemini.contents import schema
from qualify.wire.gemini.fields import merged, text
from qualify.wire.gemini.generate import GEMINI
from qualify.wire.parts import pieces
from qualify.wire.roles import Mock
from qualify.wire.shapes import Reply
from qualify.wire.sse import sse_event


class GeminiMock(Mock):
    """Writes the scripted model's replies in Gemini's API."""

    dialect = GEMINI

    def prompt_text(self, body: Json) -> str:
        """Return the prompt's text without the bytes of its images, which can be many more than their tokens."""
        entries = self.dialect.entries(body)
        return jsonio.strings([[entry.text, *(call.arguments for call in entry.tool_calls)] for entry in entries])

    def output_schema(self, body: Json) -> Json | None:
        config = merged(body, CONFIG)
        if text(config, "responseMimeType") != "application/json":
            return None
        return schema(config, "responseSchema", "responseJsonSchema")

    def cap(self, body: Json) -> int | None:
        return min(caps(merged(body, CONFIG)), default=None)

    def write(self, reply: Reply) -> Json:
        return _last_chunk(reply, _signed_parts(reply))

    def write_stream(self, reply: Reply, request: Json) -> Iterator[bytes]:
        yield from (sse_event(_chunk(reply, [{"text": piece}])) for piece in pieces(reply.text))
        yield from (sse_event(_chunk(reply, [part])) for part in _signed_parts(reply) if "functionCall" in part)
        yield sse_event(_last_chunk(reply, []))


def _signed_parts(reply: Reply) -> list[Json]:
    """Return a reply's parts with a thought signature on its first tool call, as from Gemini 3."""
    parts = written_parts(reply)
    if reply.tool_calls:
        real = next(filter(None, (text(part, "thoughtSignature") for part in reply.items)), "")
        parts[-len(reply.tool_calls)]["thoughtSignature"] = real or base64.b64encode(f"{reply.id}.".encode()).decode()
    return parts


def _chunk(reply: Reply, parts: list[Json], **more: str) -> Json:
    candidate = {"content": {"role": "model", "parts": parts or [{"text": ""}]}, "index": 0, **more}
    return {"candidates": [candidate], "modelVersion": next(iter(reply.models), ""), "responseId": reply.id}


def _last_chunk(reply: Reply, parts: list[Json]) -> Json:
    chunk = _chunk(reply, parts, finishReason="MAX_TOKENS" if reply.cut_off else "STOP")
    if reply.usage is None:
        return chunk
    read, written = reply.usage
    usage = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
    return chunk | {"usageMetadata": usage}
