"""A request's conversation and tools."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_object
from qualify.wire.gemini.fields import merged, objects, text, values
from qualify.wire.shapes import Entry, Tool, ToolCall


def entries(body: Json) -> list[Entry]:
    """Return a request's conversation, with each tool's result joined to its call."""
    found = [Entry("system", _shown_text(content, "\n")) for content in objects(body, "systemInstruction")]
    unanswered: list[ToolCall] = []
    for content in objects(body, "contents"):
        role = {"model": "assistant", "assistant": "assistant", "system": "system"}.get(text(content, "role"), "user")
        if role == "assistant" and not (found and found[-1].role == role):  # A streamed turn comes back in pieces.
            unanswered = []
        parts = objects(content, "parts")
        # A call without an id is named by its place in its turn, which stays when older turns are dropped.
        calls = [c._replace(id=c.id or f"#{n}") for n, c in enumerate(tool_calls(parts), len(unanswered))]
        unanswered += calls
        results = [result for part in parts for result in objects(part, "functionResponse")]
        found += [
            Entry("tool", _result_text(result), answers=_pop_answered_call(result, unanswered)) for result in results
        ]
        shown = _shown_text(content, "" if role == "assistant" else "\n")
        if shown or calls or not results:
            found.append(Entry(role, shown, tuple(calls)))
    return found


def tool_calls(parts: list[Json]) -> list[ToolCall]:
    return [
        ToolCall(text(call, "id"), text(call, "name"), _as_json_text(call.get("args") or {}))
        for part in parts
        for call in objects(part, "functionCall")
    ]


def signatures(parts: list[Json]) -> list[str]:
    """Return an id for each thought signature among these parts."""
    written = filter(None, (text(part, "thoughtSignature") for part in parts))
    return [id_of_bytes(each) for each in written]


def id_of_bytes(written: str) -> str:
    """Return a digest of base64 text that is the same in either alphabet, since a client may use either."""
    return jsonio.digest(written.rstrip("=").replace("-", "+").replace("_", "/"))


def tools(body: Json) -> list[Tool]:
    return [
        Tool(text(f, "name"), text(f, "description"), schema(f, "parameters", "parametersJsonSchema"))
        for tool in objects(body, "tools")
        for f in objects(tool, "functionDeclarations")
    ]


def schema(holder: Json, googles_field: str, json_field: str) -> Json:
    """Return a JSON schema that may be given as such in `json_field`, or in Google's own form in `googles_field`."""
    return merged(holder, json_field) or as_object(_with_lower_case_types(merged(holder, googles_field)))


def _with_lower_case_types(value: Any) -> Any:
    """Turn Google's own form of a schema, which writes types in capitals, into a JSON schema."""
    if isinstance(value, dict):
        return {
            k: v.lower() if k == "type" and isinstance(v, str) else _with_lower_case_types(v) for k, v in value.items()
        }
    return list(map(_with_lower_case_types, value)) if isinstance(value, list) else value


def _pop_answered_call(result: Json, unanswered: list[ToolCall]) -> str:
    """Remove the call that a result answers from `unanswered`, and return its id.

    Where an id is missing on either side, results of one name come in the order of their calls.
    """
    given = text(result, "id")
    fits = [call for call in unanswered if call.id == given]
    if not fits:
        name = text(result, "name")
        fits = [call for call in unanswered if call.name == name and (not given or call.id.startswith("#"))]
    if not fits:
        return given or "#"  # An empty one would fit any call.
    unanswered.remove(fits[0])
    return fits[0].id


def _result_text(result: Json) -> str:
    """Return the text of a tool's result, followed by any line that JSON's escapes would hide.

    The API takes only an object, so clients wrap a plain value in one.
    """
    value = result.get("response")
    if isinstance(value, dict) and list(value) in (["result"], ["output"]):
        (value,) = value.values()
    written = _as_json_text(value)
    escaped = [line for line in jsonio.strings(value).split("\n") if line not in written]
    return "\n".join(filter(None, [written, *escaped, _shown_text(result, "\n")]))


def _as_json_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shown_text(content: Json, between: str) -> str:
    return between.join(piece for part in values(content, "parts") for piece in _texts(part) if piece)


def _texts(part: Any) -> Iterator[str]:
    """Yield the text that the model sees in one part, including that of inline text files."""
    if not isinstance(part, dict):
        yield jsonio.strings(part)
        return
    yield jsonio.strings(values(part, "text executableCode codeExecutionResult toolCall toolResponse"))
    for blob in filter(is_text, objects(part, "inlineData")):
        with suppress(ValueError):
            yield base64.urlsafe_b64decode(text(blob, "data") + "==").decode(errors="replace")


def is_text(blob: Json) -> bool:
    """Return whether an inline or uploaded file is text or JSON."""
    return has_type(blob, "text/", "application/json")


def has_type(blob: Json, *beginnings: str) -> bool:
    """Return whether a file has a MIME type, and each that it gives starts with one of `beginnings`."""
    kinds = values(blob, "mimeType")
    return bool(kinds) and all(str(kind).lower().startswith(beginnings) for kind in kinds)
