"""Content blocks: where they are in a request, and what they say."""

from collections.abc import Iterator
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.parts import arguments_text
from qualify.wire.shapes import Entry, ToolCall

THOUGHTS = ("thinking", "redacted_thinking")
_NOT_SHOWN = ("type", "cache_control", "signature", "encrypted_content", "media_type")


def blocks(content: Any) -> list[Json]:
    """Return content as a list of blocks. Text may stand for a block, and a block for a list of one."""
    if content is None:
        return []
    given = content if isinstance(content, list) else [content]
    return [block if isinstance(block, dict) else {"type": "text", "text": block} for block in given]


def every_block(body: Json) -> Iterator[tuple[str, Json]]:
    """Yield each block of a request with its place, also those inside a tool's result or a document."""

    def within(content: Any, where: str) -> Iterator[tuple[str, Json]]:
        for index, block in enumerate(blocks(content)):
            at = f"{where}[{index}]"
            yield at, block
            yield from within(block.get("content"), f"{at}.content")
            yield from within(as_object(block.get("source")).get("content"), f"{at}.source.content")
            yield from within(block.get("tool_changes"), f"{at}.tool_changes")

    yield from within(body.get("system"), "system")
    for index, message in enumerate(as_list(body.get("messages"))):
        yield from within(as_object(message).get("content"), f"messages[{index}].content")


def declared_tools(body: Json) -> Iterator[tuple[str, Json]]:
    """Yield each tool with its place: the request's own, and those that a message adds."""
    yield from ((f"tools[{index}]", tool) for index, tool in enumerate(blocks(body.get("tools"))))
    for where, block in every_block(body):
        if block.get("type") == "tool_addition" and (tool := as_object(block.get("tool")).get("definition")):
            yield f"{where}.tool.definition", as_object(tool)


def shown_text(value: Any) -> str:
    """Return the text that the model sees in some content.

    That is all but a block's labels and encoded data, so that a new kind of block loses nothing.
    """
    if isinstance(value, list):
        return "\n".join(filter(None, map(shown_text, value)))
    if not isinstance(value, dict):
        return "" if value is None or isinstance(value, bool) else str(value)
    if value.get("type") in ("base64", "redacted_thinking"):
        return ""
    return shown_text([part for name, part in value.items() if "type" not in value or name not in _NOT_SHOWN])


def tool_call(block: Json) -> ToolCall:
    """Read a `tool_use` block."""
    return ToolCall(as_text(block.get("id")), as_text(block.get("name")), arguments_text(block.get("input")))


def message_entries(message: Json) -> Iterator[Entry]:
    """Yield the entries of one message.

    Thinking and tools' results come first, as the API demands, each as an entry of its own.
    """
    role = as_text(message.get("role"))
    given = blocks(message.get("content"))
    said = []
    calls = []
    for block in given:
        if block.get("type") == "tool_result":
            yield Entry("tool", shown_text(block.get("content")), answers=as_text(block.get("tool_use_id")))
        elif block.get("type") == "tool_use":
            calls.append(tool_call(block))
        elif block.get("type") not in THOUGHTS:
            said.append(block)
        elif thought := shown_text(block):
            yield Entry(role, thought)
    if said or calls or not given:
        yield Entry(role, shown_text(said), tuple(calls))


def thought_id(block: Json) -> str:
    """Return an id for a block of thinking that the provider sealed, or an empty string for any other block.

    The block itself may show little or nothing of that thinking.
    """
    seal = as_text(block.get("signature") or block.get("data")) if block.get("type") in THOUGHTS else ""
    return f"thinking-{jsonio.digest(seal)}" if seal else ""
