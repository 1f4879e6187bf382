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

BOX_BYTES = 64 * 1024  # A box is a batch of values that are compressed together.
MOST_OPEN_BOXES = 16
MOST_HELD_BYTES = 2**20  # Of compressed boxes in memory.
MOST_SHARED = 4096  # Distinct values that are remembered, for later events to share.

# Not content, but different in each event, and seldom read.
_BULKY = ("input_digest", "state_before", "state_after", "receipt", "request_digest", "reply_id", "upstream_request_id")


class _FullBoxes:
    """Holds the boxes that are full.

    The first are compressed in memory. Later ones go to a nameless file, unless the disk has no room for them.
    """

    def __init__(self) -> None:
        self._boxes: list[bytes | tuple[int, int]] = []  # Compressed bytes, or a size and an offset in the file.
        self._held = self._written = 0
        self._file: IO[bytes] | None = None

    def add(self, data: bytes) -> None:
        if self._held > MOST_HELD_BYTES and self._write(data):
            self._boxes.append((len(data), self._written))
            self._written += len(data)
        else:
            packed = zlib.compress(data, 1)
            self._boxes.append(packed)
            self._held += len(packed)

    def _write(self, data: bytes) -> bool:
        """Append to the file, and return whether that worked."""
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
    """Holds values, which are put in by ascending number, in little memory.

    A box is compressed only once it is full, so a small run pays nothing.
    """

    def __init__(self) -> None:
        self._full = _FullBoxes()
        self._filling: dict[int, Any] = {}
        self._filling_bytes = 0
        self._ends: list[int] = []  # The first number after each full box.
        self._opened = lru_cache(MOST_OPEN_BOXES)(self._full.read)

    def put(self, number: int, value: Any, size: int) -> None:
        self._filling[number] = value
        self._filling_bytes += size
        if self._filling_bytes > BOX_BYTES:
            self._full.add(marshal.dumps(self._filling))
            self._ends.append(number + 1)
            self._filling, self._filling_bytes = {}, 0

    def get(self, number: int) -> Any:
        if number in self._filling:
            return self._filling[number]
        return self._opened(bisect_right(self._ends, number))[number]


class CompressedFields:
    """Holds the bulky fields of one log's events, and gives each back when its event is asked for it."""

    def __init__(self) -> None:
        self.pieces = Boxes()
        self._fields = Boxes()
        self._unpacker = Unpacker(self.pieces.get)
        self._shared: dict[bytes, Any] = {}

    def event(self, cls: type[Event], seq: int, t: float, fields: Json, size: int, *, packed: bool) -> Event:
        """Make an event whose bulky fields stay here. If they are `packed`, its bodies refer to `pieces`."""
        bulky = [*cls.content, *(name for name in _BULKY if name in fields)]
        shared = {name: self._share(value) for name, value in fields.items() if name not in bulky}
        event = cls(seq=seq, t=t, **fields | shared)
        references = tuple(name for name in cls.bodies if packed and name in fields)  # A spilled event has none.
        self._fields.put(seq, (event.hand_over(bulky, self, seq), references), size)
        return event

    def field(self, seq: int, name: str) -> Any:
        """Return one bulky field of the event that was read as number `seq`."""
        fields, packed = self._fields.get(seq)
        return self._unpacker.unpack(fields[name]) if name in packed else fields[name]

    def _share(self, value: Any) -> Any:
        """Return an equal value that an earlier event holds, or else this one."""
        key = marshal.dumps(value, 2)  # Version 2 writes equal values alike, and tells 0 from 0.0 and False.
        if key not in self._shared:
            if len(self._shared) > MOST_SHARED:
                self._shared.clear()
            self._shared[key] = {sys.intern(k): v for k, v in value.items()} if isinstance(value, dict) else value
        return self._shared[key]
