"""JSON from the outside, read within limits, and digests that are the same on every machine."""

import hashlib
import json
import math
from typing import Any

Json = dict[str, Any]

MAX_DEPTH = 128
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a JSON number")
    return number


_lenient = json.JSONDecoder().decode
_strict = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


def loads(data: bytes | str, *, strict: bool = False) -> Any:
    """Parse JSON; raise ValueError if it is malformed or nested deeper than MAX_DEPTH.

    Python reads NaN and 1e999, and some servers write them. `strict` refuses them, since they can't be passed on.
    """
    text = data.decode().removeprefix("\ufeff") if isinstance(data, bytes) else data
    try:
        value = (_strict if strict else _lenient)(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            children = (node.values() if isinstance(node, dict) else node for node in level)
            level = [child for group in children for child in group if isinstance(child, dict | list)]
            if not level:
                return value
        raise ValueError(_TOO_DEEP)
    return value


def load_object(data: bytes | str, *, strict: bool = False) -> Json:
    """Parse JSON as `loads` does, and raise ValueError unless it is an object."""
    value = loads(data, strict=strict)
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def dumps(value: Any) -> bytes:
    """Return compact JSON in UTF-8. A lone surrogate, which JSON allows and UTF-8 does not, is escaped."""
    return _compact(value).encode(errors="backslashreplace")


def digest(value: Any) -> str:
    """Return the SHA-256 of a value's JSON, whatever the order of its keys."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def as_object(value: Any) -> Json:
    """Return the value if it is an object, or else an empty one. This is for replies that may hold anything."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def strings(value: Any) -> str:
    """Return every string value inside, one to a line. That is the text that a model would be shown."""
    if isinstance(value, dict):
        value = list(value.values())
    return "\n".join(map(strings, value)) if isinstance(value, list) else as_text(value)
