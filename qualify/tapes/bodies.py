"""A reply's bytes as JSON that people can read, and back again without changing one of them."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.wire.sse import Splitter

_SPACINGS: dict[str, Json] = {"tight": {"separators": (",", ":")}, "spaced": {}, "indented": {"indent": 2}}
_AROUND_JSON = re.compile(r"(?s)([^{]*)(\{.*\})([^}]*)")


def to_parts(body: bytes, *, streamed: bool) -> list[Any]:
    """One for each event, or for a plain reply. Each is text, or the JSON in it with how that was written."""
    splitter = Splitter()
    chunks = [*(raw for raw, _ in splitter.feed(body)), splitter.flush()[0]] if streamed else [body]
    return [_part(chunk.decode(errors="surrogateescape")) for chunk in chunks if chunk]


def _part(text: str) -> Any:
    with suppress(ValueError):
        if found := _AROUND_JSON.fullmatch(text):
            around = {name: found[group] for name, group in (("before", 1), ("after", 3)) if found[group]}
            data = jsonio.load_object(found[2], strict=True)
            for spacing in _SPACINGS:
                for escapes in ({}, {"escaped": True}):
                    part = {"data": data, **around, **({} if spacing == "tight" else {"spacing": spacing}), **escapes}
                    if _text(part) == text:
                        return part
    return text


def _text(part: Any) -> str:
    if isinstance(part, str):
        return part
    written = json.dumps(
        part["data"], ensure_ascii=bool(part.get("escaped")), **_SPACINGS[part.get("spacing", "tight")]
    )
    return str(part.get("before", "") + written + part.get("after", ""))


def to_bytes(parts: list[Any]) -> bytes:
    return "".join(map(_text, parts)).encode(errors="surrogateescape")


def carried(parts: list[Any], renamed: Mapping[str, str]) -> list[Any]:
    """The reply with each old value replaced by its new one."""
    return with_replaced(parts, _any_of(renamed), renamed.__getitem__) if renamed else parts


def renamed_in(text: str, renamed: Mapping[str, str]) -> str:
    """What `carried` makes of this text in a reply."""
    return _any_of(renamed).sub(lambda found: renamed[found[0]], text) if renamed else text


def with_replaced(parts: list[Any], pattern: re.Pattern[str], new_for: Callable[[str], str]) -> list[Any]:
    """The reply with each match in its JSON replaced, also where a stream cut the match in pieces."""
    copied = [_loosely(part) for part in json.loads(json.dumps(parts))]
    is_changed = False
    for path, leaves in _by_path(copied).items():
        texts = [str(holder[key]) for holder, key in leaves]
        if re.match("model|create", path[-1]) or not pattern.search("".join(texts)):
            continue
        is_changed = True
        for (holder, key), text in zip(leaves, _replaced(texts, pattern, new_for), strict=True):
            with suppress(ValueError):
                holder[key] = text if isinstance(holder[key], str) else json.loads(text)
    return copied if is_changed else parts


def texts_of(parts: list[Any]) -> Iterator[str]:
    """The texts in a reply's JSON, with the pieces of a stream joined."""
    for leaves in _by_path(list(map(_loosely, parts))).values():
        yield "".join(str(holder[key]) for holder, key in leaves)


def created_at(parts: list[Any]) -> float | None:
    """The Unix time that the provider put on a reply. Not every API has one."""
    first = _by_path(list(map(_loosely, parts[:1])))
    stamps = (holder[key] for path, leaves in first.items() if path[-1].startswith("created") for holder, key in leaves)
    return next((stamp for stamp in stamps if not isinstance(stamp, str)), None)


def _by_path(parts: list[Any]) -> dict[tuple[str, ...], list[tuple[Any, Any]]]:
    """What stands at each path, from event to event, each as its holder and its key there."""
    found: dict[tuple[str, ...], list[tuple[Any, Any]]] = {}
    for part in parts:
        if isinstance(part, dict):
            for path, holder, key in _leaves(part, "data", ("data",)):
                found.setdefault(path, []).append((holder, key))
    return found


def _any_of(values: Mapping[str, str]) -> re.Pattern[str]:
    return re.compile("|".join(map(_whole, sorted(values, key=len, reverse=True))))


def _whole(value: str) -> str:
    """A pattern for it, but not as part of a longer number."""
    return r"(?<!\d)" * value[0].isdigit() + re.escape(value) + r"(?!\d)" * value[-1].isdigit()


def _loosely(part: Any) -> Any:
    """JSON that is kept as text since it was spaced in some other way. A reply that changes need not keep that."""
    with suppress(ValueError):
        if isinstance(part, str) and (found := _AROUND_JSON.fullmatch(part)):
            return {"before": found[1], "data": jsonio.load_object(found[2]), "after": found[3], "escaped": True}
    return part


def _leaves(holder: Any, key: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    value = holder[key]
    if isinstance(value, dict):
        place = (*path, f"#{value.get('index')}")  # The pieces of several tool calls may take turns.
        for name in value:
            yield from _leaves(value, name, (*place, name))
    elif isinstance(value, list):
        for index in range(len(value)):
            yield from _leaves(value, index, path)
    elif isinstance(value, str) or (type(value) in (int, float) and value > 10**9):
        yield path, holder, key


def _replaced(texts: list[str], pattern: re.Pattern[str], new_for: Callable[[str], str]) -> Iterator[str]:
    """A new value goes whole into the piece in which the old one began."""
    joined, at = "".join(texts), 0
    matches = pattern.finditer(joined)
    found = next(matches, None)
    for end in accumulate(map(len, texts)):
        piece = ""
        while found and found.start() < end:
            piece += joined[at : found.start()] + new_for(found[0])
            at, found = found.end(), next(matches, None)
        yield piece + joined[at:end]
        at = max(at, end)
