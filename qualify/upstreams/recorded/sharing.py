"""Writing each long value of a tape once, so that a tape grows with what is new in each call.

| In the file | Stands for |
|---|---|
| `{"@same": "2/request/tools"}` | What is at that place, in an earlier call or earlier in this one |
| `{"@items": "2/request/messages", "@range": [0, 4]}` | In a list: those items of the list at that place |
| `{"@text": [...]}` | A long text: its pieces, joined |
| `{"@plain": {...}}` | An object that itself has a key beginning with @ |
"""

import marshal
import re
from hashlib import blake2b
from typing import Any, NamedTuple

from qualify.base.jsonio import MAX_DEPTH

SHORTEST_SHARED, LONGEST_WHOLE_TEXT = 100, 400
MOST_EXPANDED_BYTES = 256 * 2**20  # Of one value. A few references to references can stand for any amount.

_PIECE = re.compile(r"(?s).{40,300}?(?:\n+|[.!?] )|.{1,300}")


def _digest(value: Any) -> tuple[bytes, int]:
    data = marshal.dumps(value, 2)
    return blake2b(data, digest_size=16).digest(), len(data)


def _below(place: str, key: str | int) -> str:
    return f"{place}/{str(key).replace('~', '~0').replace('/', '~1')}"


class _List(NamedTuple):
    place: str
    digests: list[bytes]


class Sharer:
    def __init__(self) -> None:
        self._places: dict[bytes, str] = {}
        self._items: dict[bytes, tuple[_List, int]] = {}  # The latest list that had each, whose run is the longest.

    def write(self, value: Any, place: str) -> Any:
        if not isinstance(value, str | dict | list):
            return value
        digest, size = _digest(value)
        if size < SHORTEST_SHARED and b"@" not in marshal.dumps(value, 2):
            return value
        if size >= SHORTEST_SHARED and digest in self._places:
            return {"@same": self._places[digest]}
        written = self._anew(value, place)
        self._places.setdefault(digest, place)
        return written

    def _anew(self, value: Any, place: str) -> Any:
        if isinstance(value, str):
            return {"@text": self._list(_PIECE.findall(value), place)} if len(value) > LONGEST_WHOLE_TEXT else value
        if isinstance(value, list):
            return self._list(value, place)
        written = {key: self.write(part, _below(place, key)) for key, part in value.items()}
        return {"@plain": written} if any(key.startswith("@") for key in value) else written

    def _list(self, items: list[Any], place: str) -> list[Any]:
        sized = list(map(_digest, items))
        own, written, at = _List(place, [digest for digest, _ in sized]), [], 0
        while at < len(items):
            earlier, start = self._items.get(own.digests[at], (_List("", []), 0))
            length = 0
            while own.digests[at + length : at + length + 1] == (
                earlier.digests[start + length : start + length + 1] or None
            ):
                length += 1
            if length > 1 and sum(size for _, size in sized[at : at + length]) >= SHORTEST_SHARED:
                written.append({"@items": earlier.place, "@range": [start, start + length]})
                at += length
            else:
                written.append(self.write(items[at], _below(place, at)))
                at += 1
        self._items |= {digest: (own, index) for index, digest in reversed(list(enumerate(own.digests)))}
        return written


class Expander:
    """Raises ValueError, LookupError or TypeError for what no Sharer writes."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[Any, int]] = {}  # Each with its size.
        self._lists: dict[str, list[tuple[Any, int]]] = {}

    def read(self, written: Any, place: str) -> Any:
        return self._read(written, place)[0]

    def _read(self, written: Any, place: str) -> tuple[Any, int]:
        if place.count("/") > 2 * MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        value, size = self._expanded(written, place)
        if size > MOST_EXPANDED_BYTES:
            raise ValueError(f"{place} stands for more than {MOST_EXPANDED_BYTES // 2**20} MiB")
        if isinstance(value, str | dict | list):
            self._values[place] = value, size
        return value, size

    def _expanded(self, written: Any, place: str) -> tuple[Any, int]:
        if isinstance(written, list):
            items = self._list(written, place)
            return [item for item, _ in items], 2 + sum(size for _, size in items)
        if not isinstance(written, dict):
            return written, 8 + (len(written) if isinstance(written, str) else 0)
        if "@same" in written:
            return self._values[written["@same"]]
        if "@text" in written:
            pieces = self._list(written["@text"], place)
            return "".join(piece for piece, _ in pieces), sum(size for _, size in pieces)
        parts = {
            key: self._read(part, _below(place, key)) for key, part in dict(written.get("@plain", written)).items()
        }
        return {key: part for key, (part, _) in parts.items()}, 2 + sum(
            len(key) + size for key, (_, size) in parts.items()
        )

    def _list(self, written: list[Any], place: str) -> list[tuple[Any, int]]:
        items: list[tuple[Any, int]] = []
        total = 0
        for each in written:
            if isinstance(each, dict) and "@items" in each:
                more = self._lists[each["@items"]][slice(*each["@range"])]
            else:
                more = [self._read(each, _below(place, len(items)))]
            if (total := total + sum(size for _, size in more)) > MOST_EXPANDED_BYTES:
                raise ValueError(f"{place} stands for more than {MOST_EXPANDED_BYTES // 2**20} MiB")
            items += more
        self._lists[place] = items
        return items
