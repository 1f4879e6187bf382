"""Turning a tool's arguments and result into JSON of a bounded size, without running more of the crew's code."""

import math
import sys
from itertools import islice
from typing import Any

MOST_CHARS = 2**20  # Of one value, counting `_CHARS_FOR_A_PART` for each thing in it.
MOST_DEPTH = 32
_CHARS_FOR_A_PART = 8
_MOST_BITS = 1000  # Of a whole number.
_CUT = "…"
# The standard types whose text says all that there is to them.
_AS_TEXT = {"Decimal", "UUID", "PosixPath", "PurePosixPath", "timedelta"}


def bounded(value: object) -> tuple[Any, bool]:
    """Return a value as JSON can hold it, and whether nothing was lost.

    What is too long or too deep is cut. An object that is neither a dataclass nor a Pydantic model becomes the name of
    its class, since even `repr` may do things, such as query a database.
    """
    copier = _Copier()
    return copier.copy(value, 0), copier.is_whole


def form_of(value: Any) -> str:
    """Say how a result can be made again from its JSON.

    That is "" if it is JSON itself, "tuple", or MODULE:CLASS for a model or a flat dataclass. Otherwise it is "other".
    """
    kind = type(value)
    if _is_plain(value):
        return ""
    if kind is tuple:
        return "tuple" if all(map(_is_plain, value)) else "other"
    fields = getattr(kind, "__dataclass_fields__", None)
    is_flat = fields is not None and all(each.init and _is_plain(getattr(value, name)) for name, each in fields.items())
    is_reachable = getattr(sys.modules.get(kind.__module__), "__dict__", {}).get(kind.__name__) is kind
    return (
        f"{kind.__module__}:{kind.__name__}"
        if is_reachable and (is_flat or hasattr(kind, "model_validate"))
        else "other"
    )


def made_again(value: Any, form: str) -> Any:
    """Return the result that had this JSON and this form."""
    if form in ("", "tuple"):
        return tuple(value) if form else value
    kind = loaded_class(form)
    if hasattr(kind, "__dataclass_fields__"):
        return kind(**value)
    return kind.model_validate(value) if hasattr(kind, "model_validate") else value


def loaded_class(name: str) -> Any:
    """Return the class MODULE:CLASS if the crew has imported it, or else None. A tape can't have anything imported."""
    module, _, inside = name.partition(":")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(inside)
    return found if isinstance(found, type) else None


def _is_plain(value: Any) -> bool:
    """Whether a value that is known to be bounded is made of JSON's own types alone."""
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    return all(map(_is_plain, value)) if type(value) is list else type(value) in (str, int, float, bool, type(None))


class _Copier:
    """Copies one value until it runs out of room."""

    def __init__(self) -> None:
        self.is_whole = True
        self._room = MOST_CHARS

    def copy(self, value: object, depth: int) -> Any:
        self._room -= _CHARS_FOR_A_PART
        if depth > MOST_DEPTH or self._room < 0:
            return self._lost(_CUT)
        try:
            return self._copy_by_type(value, depth)
        except Exception:  # It is the crew's object, and may fail in any way.
            return self._lost(f"<{type(value).__name__}>")

    def _copy_by_type(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if value is None or kind is bool:
            return value
        if "enum" in sys.modules and isinstance(value, sys.modules["enum"].Enum):
            return self.copy(value.value, depth + 1)
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, int):
            return int(value) if value.bit_length() <= _MOST_BITS else self._lost("<int>")
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else self._lost(str(value))
        if isinstance(value, dict):
            return self._table(value, depth)
        for base in (list, tuple, set, frozenset):
            if issubclass(kind, base):  # The base's own method, since a subclass's may do anything.
                return [self.copy(item, depth + 1) for item in self._while_there_is_room(base.__iter__(value))]
        if isinstance(value, bytes | bytearray):
            return self._lost(self._text(value[:MOST_CHARS].decode(errors="replace")))
        if hasattr(kind, "__pydantic_fields__") or hasattr(kind, "__pydantic_core_schema__"):
            return self._table(dict(value) if hasattr(kind, "model_dump") else vars(value), depth)
        if hasattr(kind, "__dataclass_fields__"):
            return self._table({name: getattr(value, name) for name in kind.__dataclass_fields__}, depth)
        if kind.__module__ == "datetime" and hasattr(kind, "isoformat"):
            return value.isoformat()
        if kind.__name__ in _AS_TEXT:
            return self._text(str(value))
        return self._lost(f"<{kind.__name__}>")

    def _text(self, text: str) -> str:
        kept = "".join([text[: max(0, self._room)]])  # Joining makes a plain string of a subclass.
        self._room -= len(kept)
        return kept if len(kept) == len(text) else self._lost(kept + _CUT)

    def _table(self, table: dict[Any, Any], depth: int) -> dict[str, Any]:
        pairs = self._while_there_is_room(dict.items(table))
        return {str(self.copy(key, depth + 1)): self.copy(item, depth + 1) for key, item in pairs}

    def _while_there_is_room(self, items: Any) -> Any:
        for item in list(islice(items, MOST_CHARS // _CHARS_FOR_A_PART)):  # Another thread may be changing them.
            if self._room < 0:
                self.is_whole = False
                return
            yield item

    def _lost(self, stand_in: str) -> str:
        self.is_whole = False
        return stand_in
