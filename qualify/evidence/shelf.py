"""Keeping a long log in little memory: bulky fields stay compressed until they are asked for, and the rest are shared.

Only what the reader has verified is put here, and nothing is read from the disk again.
"""

import marshal
import sys
import zlib
from bisect import bisect_right
from functools import lru_cache
from typing import Any

from qualify.base.jsonio import Json
from qualify.evidence.bodies import Unpacker
from qualify.evidence.events.core import Event

BOX_BYTES = 64 * 1024
MOST_OPEN_BOXES = 16
MOST_SHARED = 4096

# Not content, but different in each event, and seldom read.
_BULKY = ("input_digest", "state_before", "state_after", "receipt", "request_digest", "reply_id", "upstream_request_id")


class Boxes:
    """Values by ascending number. A box is compressed once it is full, so a small run pays nothing."""

    def __init__(self) -> None:
        full: list[bytes] = []
        self._full, self._last, self._bytes = full, dict[int, Any](), 0
        self._ends: list[int] = []
        self._open = lru_cache(MOST_OPEN_BOXES)(lambda box: marshal.loads(zlib.decompress(full[box])))

    def put(self, number: int, value: Any, size: int) -> None:
        self._last[number] = value
        self._bytes += size
        if self._bytes > BOX_BYTES:
            self._full.append(zlib.compress(marshal.dumps(self._last), 1))
            self._ends.append(number + 1)
            self._last, self._bytes = {}, 0

    def get(self, number: int) -> Any:
        return (self._last if number in self._last else self._open(bisect_right(self._ends, number)))[number]


class Shelf:
    def __init__(self) -> None:
        self.pieces = Boxes()
        self._fields = Boxes()
        self._unpacker = Unpacker(self.pieces.get)
        self._shared: dict[bytes, Any] = {}

    def event(self, cls: type[Event], seq: int, t: float, fields: Json, size: int, *, packed: bool) -> Event:
        """An event that asks this shelf for its bulky fields. If they are `packed`, its bodies refer to `pieces`."""
        bulky = [*cls.content, *(name for name in _BULKY if name in fields)]
        shared = {name: self._share(value) for name, value in fields.items() if name not in bulky}
        event = cls(seq=seq, t=t, **fields | shared)
        self._fields.put(seq, (event.leave(bulky, self, seq), cls.bodies if packed else ()), size)
        return event

    def field(self, seq: int, name: str) -> Any:
        fields, packed = self._fields.get(seq)
        return self._unpacker.unpack(fields[name]) if name in packed else fields[name]

    def _share(self, value: Any) -> Any:
        key = marshal.dumps(value, 2)  # Version 2 writes equal values alike, and tells 0 from 0.0 and False.
        if key not in self._shared:
            if len(self._shared) > MOST_SHARED:
                self._shared.clear()
            self._shared[key] = {sys.intern(k): v for k, v in value.items()} if isinstance(value, dict) else value
        return self._shared[key]
