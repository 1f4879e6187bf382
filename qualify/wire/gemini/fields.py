"""Reading JSON as Google's servers do: a field has two spellings, and one item may stand for a list of it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from qualify.base.jsonio import Json, as_text
from qualify.wire.parts import token_count


@cache
def spellings(names: str) -> tuple[str, ...]:
    """Return each of the space-separated camelCase names, and then each in snake_case."""
    snake = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", names)
    return tuple(dict.fromkeys([*names.split(), *snake.split()]))


def camel(name: str) -> str:
    """Return a snake_case name in camelCase."""
    return re.sub("(?<=[a-z])_([a-z])", lambda found: found[1].upper(), name)


def values(holder: Json, name: str) -> list[Any]:
    """Return every value of a field under either spelling, with lists flattened.

    A request may use both spellings. `name` may be several names with spaces between.
    """
    return [value for spelling in spellings(name) for value in _flat(holder.get(spelling))]


def objects(holder: Json, name: str) -> list[Json]:
    """Return those of a field's values that are JSON objects."""
    return [value for value in values(holder, name) if isinstance(value, dict)]


def merged(holder: Json, name: str) -> Json:
    """Return a field's objects as one. A later object's keys win."""
    return {key: value for each in objects(holder, name) for key, value in each.items()}


def text(holder: Json, name: str) -> str:
    """Return a field's strings, joined."""
    return "".join(map(as_text, values(holder, name)))


def number(value: Any) -> int | None:
    """Return a value as a whole number that is not negative, or None. It may be written as a string."""
    with suppress(ValueError):
        return token_count(float(value) if isinstance(value, str) else value)
    return None


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _flat(item)
    elif value is not None:
        yield value
