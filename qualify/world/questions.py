"""From a client's chat request to the text that a world's entry resident is given."""

from collections.abc import Iterator

from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_list, as_object
from qualify.wire import Dialect

_ROLES = ("system", "developer", "user", "assistant")
_EARLIER = "That is the client's latest message. These are its instructions and earlier messages, oldest first:"


def read_question(dialect: Dialect, body: Json) -> str:
    """Return the last user message, followed by the rest of the conversation. Refuse what text can't pass on."""
    for field, what in _unsupported(body):
        raise HttpError(400, "unsupported", f"{field}: a world takes and gives plain text, so it can't {what}", field)
    entries = [entry for entry in dialect.entries(body) if entry.role == "user" or entry.text.strip()]
    spoken = [entry for entry in entries if entry.role != "system"]
    if not spoken or spoken[-1].role != "user" or not spoken[-1].text.strip():
        raise HttpError(400, "no_question", "the conversation must end in a user message with text", "messages")
    question = spoken[-1]
    earlier = [f"[{entry.role}] {entry.text}" for entry in entries if entry is not question]
    if not earlier:
        return question.text
    return "\n".join([question.text, "", _EARLIER, *earlier])


def _unsupported(body: Json) -> Iterator[tuple[str, str]]:
    """Yield each field that would be lost on the way, and what it asks for."""
    for field, choice in (("tools", "tool_choice"), ("functions", "function_call")):
        if body.get(field) and body.get(choice) != "none":
            yield field, "call a client's tools"
    if as_object(body.get("response_format")).get("type", "text") != "text":
        yield "response_format", "promise a format"
    if "audio" in as_list(body.get("modalities")):
        yield "modalities", "speak"
    if body.get("web_search_options") is not None:
        yield "web_search_options", "promise a search"
    if body.get("n") not in (None, 1):
        yield "n", "give several answers"
    for index, message in enumerate(map(as_object, as_list(body.get("messages")))):
        if message.get("role") not in _ROLES:
            yield f"messages[{index}].role", f"read any role but {', '.join(_ROLES)}"
        if message.get("tool_calls") or message.get("function_call"):
            yield f"messages[{index}].tool_calls", "read a client's tool calls"
        for place, part in enumerate(as_list(message.get("content"))):
            if as_object(part).get("type") not in ("text", "refusal"):
                yield f"messages[{index}].content[{place}]", "read an image, a sound or a file"
