"""Helpers that several APIs share, for reading content, screening a request's fields and writing replies."""

import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.roles import UnboundedCost

_MOST_TOKENS = 10**15  # Keeps an absurd bill a number that every report format can hold.
_PIECE_LENGTH = 10
_ABORT = re.compile(
    "error|abort|cancel|fail|time.?out|timed.?out|interrupt|disconnect|exception|crash|preempt|shut.?down"
    "|insufficient|overload|unavailable|rate.?limit|capacity|resource|network|connection|internal",
    re.IGNORECASE,
)
_THOUGHT_PART = re.compile("reasoning|thinking|thought|summary_text")


def is_abort(finish_reason: str) -> bool:
    """Return whether a finish reason says that the provider gave up.

    Normal endings have too many names to list, but aborts share a few words.
    """
    return bool(_ABORT.search(finish_reason))


def returnable(fields: Json, but: Collection[str] = ()) -> Json:
    """Return the fields of a reply that can be sent back in a request, except those in `but`.

    Servers refuse their own nulls, and NaN is not JSON.
    """
    kept = {}
    for name, value in fields.items():
        if name not in but and value is not None:
            with suppress(ValueError):
                jsonio.dumps(value)
                kept[name] = value
    return kept


def token_count(value: Any) -> int | None:
    """Return a value as a number of tokens, or None if it is negative or not a whole number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return min(value, _MOST_TOKENS) if type(value) is int and value >= 0 else None


def arguments_text(arguments: Any) -> str:
    """Return a tool call's arguments as text, whether they came as text or as an object."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments, ensure_ascii=False)


def content_text(content: Any, between: str = "") -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    if isinstance(content, list):
        texts = (as_text(part.get("text") or part.get("refusal")) for part in map(as_object, content))
        return between.join(filter(None, texts))
    return as_text(content)


def spoken_text(content: Any) -> str:
    """Return the text of a reply's content, without the parts in which some servers put the model's reasoning."""
    if isinstance(content, list):
        return content_text([part for part in content if not _is_thought(part)])
    return as_text(content)


def thought_text(content: Any) -> str:
    """Return the reasoning in a reply's content. A part holds it as text, or as parts of its own."""
    thoughts = filter(_is_thought, as_list(content))
    names = ("text", "thinking", "reasoning", "summary")
    return "".join(content_text(part.get(name)) for part in thoughts for name in names)


def _is_thought(part: Any) -> bool:
    return bool(_THOUGHT_PART.search(as_text(as_object(part).get("type"))))


def off_list(items: Any, where: str, types: Collection[str]) -> Iterator[UnboundedCost]:
    """Yield a refusal for each item whose `type` is not among those given."""
    for index, item in enumerate([items] if isinstance(items, dict) else as_list(items)):
        kind = str(item.get("type")) if isinstance(item, dict) else "text"
        if kind not in types:
            yield UnboundedCost(kind, f"{where}[{index}].type={kind}")


def pieces(text: str) -> Iterator[str]:
    """Cut text up for a mock stream. A handoff's token always spans several pieces, as it does with a real model."""
    return (text[start : start + _PIECE_LENGTH] for start in range(0, len(text), _PIECE_LENGTH))


def screen(body: Json, fields: Collection[str], unbounded: Iterable[UnboundedCost], allowed: Collection[str]) -> None:
    """Raise UnboundedCost for the first field that is not in `fields`, or else for the first of `unbounded`.

    Names that the user has `allowed` pass.
    """
    unknown = (UnboundedCost(name) for name, value in body.items() if value is not None and name not in fields)
    for problem in itertools.chain(unknown, unbounded):
        if problem.name not in allowed:
            raise problem


def lowest_cap(most: int, asked: Iterable[object]) -> int:
    """Return the lowest of `most` and the positive caps asked for. Some servers read zero or less as no cap at all."""
    return min([most, *(cap for cap in asked if type(cap) is int and cap > 0)])


def with_text(content: Any, text: str, kind: str = "text") -> Any:
    """Return a message's content with text added at its end.

    A list gets a new part, which leaves a cache's breakpoint where it was.
    """
    if content is None or isinstance(content, str):
        return (content or "") + text
    return [*(content if isinstance(content, list) else [content]), {"type": kind, "text": text}]


def with_system_text(messages: list[Any], text: str, kind: str = "text") -> list[Any]:
    """Return the messages with text added to the first system message. There must be one."""
    at = next(n for n, each in enumerate(messages) if as_object(each).get("role") in ("system", "developer"))
    changed = messages[at] | {"content": with_text(messages[at].get("content"), text, kind)}
    return [*messages[:at], changed, *messages[at + 1 :]]
