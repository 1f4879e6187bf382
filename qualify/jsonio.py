"""JSON from the outside, read within limits, and digests that are the same on every machine."""

import hashlib
import json
from typing import Any

Json = dict[str, Any]

MAX_DEPTH = 128

_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def loads(data: bytes | str) -> Any:
    """Parse JSON; raise ValueError if it is malformed or nested deeper than MAX_DEPTH."""
    text = data.decode().removeprefix("\ufeff") if isinstance(data, bytes) else data
    too_deep = ValueError(f"nested more than {MAX_DEPTH} levels deep")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            children = (node.values() if isinstance(node, dict) else node for node in level)
            level = [child for group in children for child in group if isinstance(child, dict | list)]
            if not level:
                return value
        raise too_deep
    return value


def load_object(data: bytes | str) -> Json:
    value = loads(data)
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def dumps(value: Any) -> bytes:
    """Compact UTF-8. A lone surrogate, which JSON allows and UTF-8 does not, goes back to its escape."""
    return _compact(value).encode(errors="backslashreplace")


def digest(value: Any) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def as_object(value: Any) -> Json:
    """The value if it is an object, else an empty one: for reading replies that may hold anything."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def strings(value: Any) -> str:
    """Every string value inside, one to a line: the text that a model would be shown."""
    if isinstance(value, dict):
        value = list(value.values())
    return "\n".join(map(strings, value)) if isinstance(value, list) else as_text(value)
