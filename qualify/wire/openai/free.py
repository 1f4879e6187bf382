"""The calls of OpenAI's API that cost nothing, and what the scripted model answers to them."""

import re
from collections.abc import Iterator

from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.roles import FreeCall

COUNTING_PATH = "/responses/input_tokens"
MODERATION_PATH = "/moderations"
_STORED_PATH = re.compile(r"/(?:responses|chat/completions)/(?P<id>[^/]+)(?P<input>/input_items|/messages)?")
_FREE_MODERATOR = re.compile(r"(openai/)?(omni|text)-moderation-[\w-]+")
_CATEGORIES = """
    harassment harassment/threatening hate hate/threatening illicit illicit/violent self-harm self-harm/instructions
    self-harm/intent sexual sexual/minors violence violence/graphic
"""


def free_call(method: str, path: str) -> FreeCall | None:
    """Return the kind of a request that costs nothing, or None for any other."""
    if (method, path) == ("POST", COUNTING_PATH) or (method == "GET" and f"{path}/".startswith("/models/")):
        return FreeCall("lookup")
    if (method, path) == ("POST", MODERATION_PATH):
        return FreeCall("moderation")
    stored = _STORED_PATH.fullmatch(path)
    if stored and method == "GET":
        return FreeCall("fetch input" if stored["input"] else "fetch", stored["id"])
    if stored and method == "DELETE" and not stored["input"]:
        return FreeCall("delete", stored["id"])
    return None


def paid_moderation(body: Json) -> Iterator[str]:
    """Yield what may be billed in a moderation: its model, unless that is OpenAI's own, and any unknown field.

    Other vendors charge for moderation.
    """
    model = body.get("model")
    if model is not None and not _FREE_MODERATOR.fullmatch(str(model)):
        yield str(model)
    yield from (name for name, value in body.items() if name not in ("model", "input") and value is not None)


def nothing_flagged(body: Json) -> Json:
    """Return a moderation that flags nothing. A list of texts gets a result for each. A list of parts is one input."""
    texts = [each for each in as_list(body.get("input")) if isinstance(each, str)]
    categories = _CATEGORIES.split()
    result = {
        "flagged": False,
        "categories": dict.fromkeys(categories, False),
        "category_scores": dict.fromkeys(categories, 0.0),
        "category_applied_input_types": {name: ["text"] for name in categories},
    }
    model = as_text(body.get("model")) or "omni-moderation-latest"
    return {"id": "modr-rehearsal", "model": model, "results": [result] * max(1, len(texts))}


def stored_input(request: Json) -> Json:
    """Return the conversation of a stored request, as one page of a list."""
    given = request.get("input", request.get("messages"))
    if isinstance(given, str):
        given = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": given}]}]
    items = [{"id": f"item_{number}", **as_object(item)} for number, item in enumerate(as_list(given))]
    ids = [item["id"] for item in items] or [None]
    return {"object": "list", "data": items, "first_id": ids[0], "last_id": ids[-1], "has_more": False}
