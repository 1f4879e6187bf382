"""Keeping a long log in little memory: bulky fields stay compressed until they are asked for, and the rest are shared.

Only what the reader has verified is put here, and the log is never read again.
"""

import marshal
import os
import sys
import tempfile
import weakref
import zlib
from bisect import bisect_right
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any

from qualify.base.jsonio import Json
from qualify.evidence.bodies import Unpacker
from qualify.evidence.events.core import Event

BOX_BYTES = 64 * 1024
MOST_OPEN_BOXES = 16
MOST_HELD_BYTES = 2**20
MOST_SHARED = 4096

# Not content, but different in each event, and seldom read.
_BULKY = ("input_digest", "state_before", "state_after", "receipt", "request_digest", "reply_id", "upstream_request_id")


class _Store:
    """The first boxes are compressed. Later ones go to a nameless file, unless the disk has no room for them."""

    def __init__(self) -> None:
        self._boxes: list[bytes | tuple[int, int]] = []
        self._held = self._written = 0
        self._file: IO[bytes] | None = None

    def add(self, data: bytes) -> None:
        if self._held > MOST_HELD_BYTES and self._write(data):
            self._boxes.append((len(data), self._written))
            self._written += len(data)
        else:
            self._boxes.append(packed := zlib.compress(data, 1))
            self._held += len(packed)

    def _write(self, data: bytes) -> bool:
        with suppress(OSError):
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            return os.pwrite(self._file.fileno(), data, self._written) == len(data)
        return False

    def read(self, index: int) -> Any:
        box = self._boxes[index]
        if isinstance(box, bytes):
            return marshal.loads(zlib.decompress(box))
        assert self._file
        return marshal.loads(os.pread(self._file.fileno(), *box))


class Boxes:
    """Values by ascending number. A box is put away once it is full, so a small run pays nothing."""

    def __init__(self) -> None:
        self._full, self._last, self._bytes = _Store(), dict[int, Any](), 0
        self._ends: list[int] = []
        self._open = lru_cache(MOST_OPEN_BOXES)(self._full.read)

    def put(self, number: int, value: Any, size: int) -> None:
        self._last[number] = value
        self._bytes += size
        if self._bytes > BOX_BYTES:
            self._full.add(marshal.dumps(self._last))
            self._ends.append(number + 1)
            self._last, self._bytes = {}, 0

    def get(self, number: int) -> Any:
        return (self._last if number in self._last else self._open(bisect_right(self._ends, number)))[number]


class CompressedFields:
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
        references = tuple(name for name in cls.bodies if packed and name in fields)  # A spilled event has none.
        self._fields.put(seq, (event.leave(bulky, self, seq), references), size)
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
