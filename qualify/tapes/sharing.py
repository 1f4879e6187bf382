"""Writing each long value of a tape once, so that a tape grows with what is new in each call.

| In the file | Stands for |
|---|---|
| `{"@same": "2/request/tools"}` | What is at that place, in an earlier call or earlier in this one |
| `{"@items": "2/request/messages", "@range": [0, 4]}` | In a list: those items of the list at that place |
| `{"@text": [...]}` | A long text: its pieces, joined |
| `{"@plain": {...}}` | An object that itself has a key beginning with @ |
| `{"@number": "1.0"}` | A number that JavaScript would write otherwise, as a formatter may |
"""

import json
import marshal
import re
from collections.abc import Collection
from hashlib import blake2b
from typing import Any, NamedTuple, cast

from qualify.base.jsonio import MAX_DEPTH

SHORTEST_SHARED = 100  # In bytes. A shorter value is written again.
LONGEST_WHOLE_TEXT = 400  # A longer text is cut into pieces, which can be shared.
MOST_EXPANDED_BYTES = 256 * 2**20  # Of one value. A few references to references can stand for any amount.
MOST_IN_ALL_BYTES = 4 * 2**30
# A conversation of 4,000 calls stands for about this many times its file, since each call repeats those before it.
MOST_TIMES_ITS_FILE = 1000
ALWAYS_ALLOWED_BYTES = 8 * 2**20
_VALUE_BYTES = 16  # What any value counts for, beside its text.

# A piece of a long text. It ends with a line or a sentence if it can, and is short enough to be written whole.
_PIECE = re.compile(r"(?s).{40,300}?(?:\n{1,100}|[.!?] )|.{1,300}")


def _digest_and_size(value: Any) -> tuple[bytes, int]:
    data = marshal.dumps(value, 2)
    return blake2b(data, digest_size=16).digest(), len(data)


def _place_of(place: str, key: str | int) -> str:
    """Return the place of a key or an index inside another place, escaped as in a JSON Pointer."""
    return f"{place}/{str(key).replace('~', '~0').replace('/', '~1')}"


def _is_fragile(value: Any) -> bool:
    """Whether this is a number that JavaScript does not keep: it makes 1 of 1.0, and rounds long integers."""
    return value.is_integer() if isinstance(value, float) else isinstance(value, int) and abs(value) > 2**53


class _WrittenList(NamedTuple):
    """Where a list was written, and the digest of each of its items."""

    place: str
    digests: list[bytes]


class Sharer:
    """Writes values for a tape's file, with references in place of what it has written before."""

    def __init__(self) -> None:
        self._places: dict[bytes, str] = {}  # Where each value was first written, by its digest.
        # By an item's digest: the latest list that had it, which is likely to share the most, and its index there.
        self._items: dict[bytes, tuple[_WrittenList, int]] = {}

    def write(self, value: Any, place: str) -> Any:
        """Return what the file is to hold for the value at this place."""
        if not isinstance(value, str | dict | list):
            return {"@number": json.dumps(value)} if _is_fragile(value) else value
        digest, size = _digest_and_size(value)
        if size >= SHORTEST_SHARED and digest in self._places:
            return {"@same": self._places[digest]}
        written = self._write_in_full(value, place)
        self._places.setdefault(digest, place)
        return written

    def _write_in_full(self, value: Any, place: str) -> Any:
        if isinstance(value, str):
            return {"@text": self._list(_PIECE.findall(value), place)} if len(value) > LONGEST_WHOLE_TEXT else value
        if isinstance(value, list):
            return self._list(value, place)
        # References follow the keys' sorted order, which is the same after a formatter has reordered the file.
        parts = {key: self.write(value[key], _place_of(place, key)) for key in sorted(value)}
        written = {key: parts[key] for key in value}
        return {"@plain": written} if any(key.startswith("@") for key in value) else written

    def _list(self, items: list[Any], place: str) -> list[Any]:
        """Write a list, with a reference for each stretch of items that an earlier list has too."""
        sized = list(map(_digest_and_size, items))
        own = _WrittenList(place, [digest for digest, _ in sized])
        written = []
        at = 0
        while at < len(items):
            earlier, start = self._items.get(own.digests[at], (_WrittenList("", []), 0))
            longest = min(len(own.digests) - at, len(earlier.digests) - start)
            length = 0
            while length < longest and own.digests[at + length] == earlier.digests[start + length]:
                length += 1
            if length > 1 and sum(size for _, size in sized[at : at + length]) >= SHORTEST_SHARED:
                written.append({"@items": earlier.place, "@range": [start, start + length]})
                at += length
            else:
                written.append(self.write(items[at], _place_of(place, at)))
                at += 1
        self._items |= {digest: (own, index) for index, digest in reversed(list(enumerate(own.digests)))}
        return written


class _Expanded(NamedTuple):
    """A value with its references resolved, and how large and how deeply nested that makes it."""

    value: Any
    size: int
    depth: int = 0


def _container(value: Any, parts: Collection[_Expanded], more: int = 0) -> _Expanded:
    """Return an expanded list or object, with the size and depth of its parts. `more` is the size of its keys."""
    size = _VALUE_BYTES + more + sum(part.size for part in parts)
    return _Expanded(value, size, 1 + max((part.depth for part in parts), default=0))


def _number(text: str) -> int | float:
    """Read the text of a `@number`."""
    if not _is_fragile(number := json.loads(text)):
        raise ValueError("a @number holds something else")
    return cast(int | float, number)


class Expander:
    """Reads what a Sharer wrote, resolving references, and refuses what would grow too large.

    Raises ValueError, LookupError or TypeError for what no Sharer writes.
    """

    def __init__(self, file_bytes: int = 0, *, in_sorted_order: bool = True) -> None:
        """In a tape of version 1, references follow the order in which keys stand in the file."""
        self._most_in_all = min(MOST_IN_ALL_BYTES, max(ALWAYS_ALLOWED_BYTES, MOST_TIMES_ITS_FILE * file_bytes))
        self._in_sorted_order = in_sorted_order
        self._values: dict[str, _Expanded] = {}
        self._lists: dict[str, list[_Expanded]] = {}
        self._total = 0

    def read(self, written: Any, place: str) -> Any:
        """Return the value that the file's entry at this place stands for."""
        read = self._read(written, place)
        self._total += read.size
        return read.value

    def _check_size(self, size: int, place: str) -> None:
        if size > MOST_EXPANDED_BYTES:
            raise ValueError(f"{place} stands for more than {MOST_EXPANDED_BYTES // 2**20} MiB")
        if self._total + size > self._most_in_all:
            raise ValueError(f"its calls stand for more than {self._most_in_all // 2**20:,} MiB, too much for its size")

    def _read(self, written: Any, place: str) -> _Expanded:
        read = self._expanded(written, place)
        if read.depth > 2 * MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        self._check_size(read.size, place)
        if isinstance(read.value, str | dict | list):
            self._values[place] = read
        return read

    def _expanded(self, written: Any, place: str) -> _Expanded:
        if isinstance(written, list):
            items = self._list(written, place)
            return _container([item.value for item in items], items)
        if not isinstance(written, dict):
            return _Expanded(written, _VALUE_BYTES + (len(written) if isinstance(written, str) else 0))
        if "@number" in written:
            return _Expanded(_number(written["@number"]), _VALUE_BYTES)
        if "@same" in written:
            return self._values[written["@same"]]
        if "@text" in written:
            pieces = self._list(written["@text"], place)
            return _Expanded("".join(piece.value for piece in pieces), sum(piece.size for piece in pieces))
        plain = dict(written.get("@plain", written))
        keys = sorted(plain) if self._in_sorted_order else plain
        parts = {key: self._read(plain[key], _place_of(place, key)) for key in keys}
        return _container({key: parts[key].value for key in plain}, parts.values(), sum(map(len, parts)))

    def _list(self, written: list[Any], place: str) -> list[_Expanded]:
        items: list[_Expanded] = []
        total = 0
        for each in written:
            if isinstance(each, dict) and "@items" in each:
                more = self._lists[each["@items"]][slice(*each["@range"])]
            else:
                more = [self._read(each, _place_of(place, len(items)))]
            total += sum(item.size for item in more)
            self._check_size(total, place)
            items += more
        self._lists[place] = items
        return items


def distinct_texts(value: Any) -> set[str]:
    """Return every string in some JSON. A part that is shared is read once, however often it is referred to."""
    texts: set[str] = set()
    seen: set[int] = set()
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str):
            texts.add(part)
        elif isinstance(part, dict | list) and id(part) not in seen:
            seen.add(id(part))
            waiting.extend(part.values() if isinstance(part, dict) else part)
    return texts
