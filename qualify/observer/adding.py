"""Adding a sentence to a tool's result, so that the result keeps its shape and a model is shown the sentence."""

import copy
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .values import MOST_DEPTH

_NEW_KEY = "note"
Place = tuple[Any, ...]  # The keys, indexes or field names that lead to a text.


def with_sentence(result: Any, sentence: str, *, may_gain_a_key: bool = True) -> Any:
    """Return a copy of a result with the sentence at the end of its longest prose, or the result if it has no room.

    A text with no space in it may be an id or a date, so a table with no other gains a key, if it may.
    """
    if isinstance(result, str):
        return _in_text(result, sentence, may_gain_a_key)
    texts = list(_texts(result, ()))
    if any(sentence in text for _, text in texts):  # As in a result from a tape.
        return result
    place, text = max(texts, key=lambda each: (" " in each[1], len(each[1])), default=(None, ""))
    if " " not in text and may_gain_a_key and type(result) is dict and _NEW_KEY not in result:
        return {**result, _NEW_KEY: sentence}
    return result if place is None else _replaced(result, place, _in_text(text, sentence, may_gain_a_key))


def _in_text(text: str, sentence: str, may_gain_a_key: bool) -> str:
    """Add the sentence to some text. If that is JSON, it stays JSON."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.dumps(
                with_sentence(json.loads(text), sentence, may_gain_a_key=may_gain_a_key), ensure_ascii=False
            )
    return text if sentence in text else f"{text} {sentence}".lstrip()


def _parts(value: Any) -> Any:
    """Return the pairs of key and part in a container, a dataclass or a Pydantic model."""
    if type(value) is dict:
        return value.items()
    if type(value) in (list, tuple):
        return enumerate(value)
    fields = getattr(type(value), "__dataclass_fields__", None) or getattr(type(value), "__pydantic_fields__", ())
    return [(name, getattr(value, name, None)) for name in fields]


def _texts(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if type(value) is str:
        yield place, value
    elif len(place) < MOST_DEPTH:
        for key, part in _parts(value):
            yield from _texts(part, (*place, key))


def _replaced(value: Any, place: Place, text: str) -> Any:
    """Return a copy of a value with another text at one place. The crew may still hold the original."""
    if not place:
        return text
    key = place[0]
    part = _replaced(dict(_parts(value))[key], place[1:], text)
    if type(value) is dict:
        return {**value, key: part}
    if type(value) in (list, tuple):
        return type(value)([*value[:key], part, *value[key + 1 :]])
    changed = copy.copy(value)
    object.__setattr__(changed, key, part)  # It may be frozen.
    return changed


def mcp_result_with_sentence(result: dict[str, Any], sentence: str) -> dict[str, Any]:
    """Add the sentence to an MCP result's text and to its structure, since each framework shows a model only one."""
    content = list(result["content"])
    last_text = max((at for at, part in enumerate(content) if "text" in part), default=None)
    if last_text is None:
        content.append({"type": "text", "text": sentence})
    else:
        content[last_text] = {**content[last_text], "text": with_sentence(content[last_text]["text"], sentence)}
    changed = {**result, "content": content}
    if "structuredContent" in result:  # Its schema may allow no other key.
        changed["structuredContent"] = with_sentence(result["structuredContent"], sentence, may_gain_a_key=False)
    return changed
