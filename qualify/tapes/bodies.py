"""A reply's bytes as JSON that people can read, and back again without changing one of them."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.wire.sse import EventSplitter

_SPACINGS: dict[str, Json] = {"tight": {"separators": (",", ":")}, "spaced": {}, "indented": {"indent": 2}}
_AROUND_JSON = re.compile(r"(?s)([^{]*)(\{.*\})([^}]*)")  # An object, with what stands before and after it.
_LEAST_UNIX_TIME = 10**9  # A smaller number is not taken for a time.


def to_parts(body: bytes, *, streamed: bool) -> list[Any]:
    """Split a reply into parts: one for each event of a stream, or one for a plain reply.

    A part is the JSON in it with notes on how that was written, or else plain text.
    """
    splitter = EventSplitter()
    chunks = [*(raw for raw, _ in splitter.feed(body)), splitter.flush()[0]] if streamed else [body]
    return [_to_part(chunk.decode(errors="surrogateescape")) for chunk in chunks if chunk]


def _to_part(text: str) -> Any:
    """Return the text as parsed JSON, if some way of writing that gives the very same text again."""
    with suppress(ValueError):
        if found := _AROUND_JSON.fullmatch(text):
            around = {name: found[group] for name, group in (("before", 1), ("after", 3)) if found[group]}
            data = jsonio.load_object(found[2], strict=True)
            for spacing in _SPACINGS:
                spaced = {} if spacing == "tight" else {"spacing": spacing}
                for escapes in ({}, {"escaped": True}):
                    part = {"data": data, **around, **spaced, **escapes}
                    if _part_text(part) == text:
                        return part
    return text


def _part_text(part: Any) -> str:
    if isinstance(part, str):
        return part
    written = json.dumps(
        part["data"], ensure_ascii=bool(part.get("escaped")), **_SPACINGS[part.get("spacing", "tight")]
    )
    return str(part.get("before", "") + written + part.get("after", ""))


def to_bytes(parts: list[Any]) -> bytes:
    """Return the reply that `to_parts` split, byte for byte."""
    return "".join(map(_part_text, parts)).encode(errors="surrogateescape")


def carried(parts: list[Any], renamed: Mapping[str, str]) -> list[Any]:
    """Return the reply with each old value replaced by its new one."""
    return with_replaced(parts, _any_of(renamed), renamed.__getitem__) if renamed else parts


def renamed_in(text: str, renamed: Mapping[str, str]) -> str:
    """Return the text with each old value replaced by its new one, as `carried` does in a reply."""
    return _any_of(renamed).sub(lambda found: renamed[found[0]], text) if renamed else text


def with_replaced(parts: list[Any], pattern: re.Pattern[str], new_for: Callable[[str], str]) -> list[Any]:
    """Return the reply with each match in its JSON replaced, also where a stream cut the match in pieces.

    The model's name and the time of creation stay as they are.
    """
    copied = [_parsed_loosely(part) for part in json.loads(json.dumps(parts))]
    is_changed = False
    for path, leaves in _leaves_by_path(copied).items():
        texts = [str(holder[key]) for holder, key in leaves]
        if re.match("model|create", path[-1]) or not pattern.search("".join(texts)):
            continue
        is_changed = True
        for (holder, key), text in zip(leaves, _replaced_across(texts, pattern, new_for), strict=True):
            with suppress(ValueError):
                holder[key] = text if isinstance(holder[key], str) else json.loads(text)
    return copied if is_changed else parts


def texts_of(parts: list[Any]) -> Iterator[str]:
    """Yield the texts in a reply's JSON, with the pieces of a stream joined."""
    for leaves in _leaves_by_path(list(map(_parsed_loosely, parts))).values():
        yield "".join(str(holder[key]) for holder, key in leaves)


def created_at(parts: list[Any]) -> float | None:
    """Return the Unix time that the provider put on a reply. Not every API has one."""
    first = _leaves_by_path(list(map(_parsed_loosely, parts[:1])))
    stamps = (holder[key] for path, leaves in first.items() if path[-1].startswith("created") for holder, key in leaves)
    return next((stamp for stamp in stamps if not isinstance(stamp, str)), None)


def _leaves_by_path(parts: list[Any]) -> dict[tuple[str, ...], list[tuple[Any, Any]]]:
    """Group the values of all events by their path in the JSON. Each is given as its holder and its key there."""
    found: dict[tuple[str, ...], list[tuple[Any, Any]]] = {}
    for part in parts:
        if isinstance(part, dict):
            for path, holder, key in _leaves(part, "data", ("data",)):
                found.setdefault(path, []).append((holder, key))
    return found


def _any_of(values: Mapping[str, str]) -> re.Pattern[str]:
    return re.compile("|".join(map(_whole_value_pattern, sorted(values, key=len, reverse=True))))


def _whole_value_pattern(value: str) -> str:
    """Return a pattern that matches the value, but not as part of a longer number."""
    before = r"(?<!\d)" if value[0].isdigit() else ""
    after = r"(?!\d)" if value[-1].isdigit() else ""
    return before + re.escape(value) + after


def _parsed_loosely(part: Any) -> Any:
    """Parse a part that was kept as text since its JSON is spaced unusually. That spacing is lost."""
    with suppress(ValueError):
        if isinstance(part, str) and (found := _AROUND_JSON.fullmatch(part)):
            return {"before": found[1], "data": jsonio.load_object(found[2]), "after": found[3], "escaped": True}
    return part


def _leaves(holder: Any, key: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Yield the path, holder and key of each text below `holder[key]`, and of each number that may be a time."""
    value = holder[key]
    if isinstance(value, dict):
        place = (*path, f"#{value.get('index')}")  # The pieces of several tool calls may take turns.
        for name in value:
            yield from _leaves(value, name, (*place, name))
    elif isinstance(value, list):
        for index in range(len(value)):
            yield from _leaves(value, index, path)
    elif isinstance(value, str) or (type(value) in (int, float) and value > _LEAST_UNIX_TIME):
        yield path, holder, key


def _replaced_across(texts: list[str], pattern: re.Pattern[str], new_for: Callable[[str], str]) -> Iterator[str]:
    """Replace matches in a text that comes in pieces. A new value goes whole into the piece where the old one began."""
    joined = "".join(texts)
    at = 0
    matches = pattern.finditer(joined)
    found = next(matches, None)
    for end in accumulate(map(len, texts)):
        piece = ""
        while found and found.start() < end:
            piece += joined[at : found.start()] + new_for(found[0])
            at = found.end()
            found = next(matches, None)
        yield piece + joined[at:end]
        at = max(at, end)
