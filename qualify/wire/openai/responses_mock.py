"""Writing replies in the Responses API."""

import itertools
from collections.abc import Iterator

from qualify.base.jsonio import Json, as_object
from qualify.wire.openai.images import without_images
from qualify.wire.openai.responses import RESPONSES
from qualify.wire.openai.responses_client import responses_tool_call
from qualify.wire.parts import pieces
from qualify.wire.roles import Dialect, Mock
from qualify.wire.shapes import Entry, Reply
from qualify.wire.sse import sse_event


class ResponsesMock(Mock):
    """Writes the scripted model's replies in the Responses API."""

    dialect: Dialect = RESPONSES

    def prompt_text(self, body: Json) -> str:
        return without_images(body.get("input"))

    def output_schema(self, body: Json) -> Json | None:
        wanted = as_object(as_object(body.get("text")).get("format"))
        return as_object(wanted.get("schema")) if wanted.get("type") in ("json_schema", "json_object") else None

    def stored(self, reply: Reply) -> dict[str, Entry]:
        return self.dialect.read_body(self.write(reply)).stored

    def write(self, reply: Reply) -> Json:
        output = [
            {**responses_tool_call(call), "id": f"fc_{call.id}", "status": "completed"} for call in reply.tool_calls
        ]
        if reply.text or not output:
            message = {"type": "message", "id": f"msg_{reply.id}", "status": "completed", "role": "assistant"}
            output.insert(0, {**message, "content": [_text_part(reply.text)]})

        return {
            "id": reply.id,
            "object": "response",
            "created_at": reply.created_at,
            "status": "incomplete" if reply.cut_off else "completed",
            **({"incomplete_details": {"reason": "max_output_tokens"}} if reply.cut_off else {}),
            "model": next(iter(reply.models), ""),
            "output": output,
            "usage": _usage(reply),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def write_stream(self, reply: Reply, request: Json) -> Iterator[bytes]:
        whole = self.write(reply)
        numbers = itertools.count()

        def event(kind: str, **fields: object) -> bytes:
            return sse_event(
                {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}, f"response.{kind}"
            )

        yield event("created", response={**whole, "status": "in_progress", "output": [], "usage": None})
        for index, item in enumerate(whole["output"]):
            at: Json = {"item_id": item["id"], "output_index": index}
            blank: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
            yield event("output_item.added", output_index=index, item={**item, **blank, "status": "in_progress"})
            if item["type"] == "message":
                at["content_index"] = 0
                yield event("content_part.added", **at, part=_text_part(""))
                yield from (event("output_text.delta", **at, delta=p, logprobs=[]) for p in pieces(reply.text))
                yield event("output_text.done", **at, text=reply.text, logprobs=[])
                yield event("content_part.done", **at, part=_text_part(reply.text))
            else:
                yield from (event("function_call_arguments.delta", **at, delta=p) for p in pieces(item["arguments"]))
                yield event("function_call_arguments.done", **at, name=item["name"], arguments=item["arguments"])
            yield event("output_item.done", output_index=index, item=item)
        yield event(whole["status"], response=whole)


def _usage(reply: Reply) -> Json | None:
    if reply.usage is None:
        return None
    return {
        **reply.usage._asdict(),
        "total_tokens": sum(reply.usage),
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }


def _text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}
