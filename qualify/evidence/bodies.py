"""Requests and replies are stored apart from their events, each piece once, so a log grows with what is new.

An event holds a body as references. Bytes are one piece, and so is each field of a request or, in a field that is a
list, each item. A reference is a piece's number. Long lists are cut into blocks, which are pieces too: in a list,
`[N]` stands for all the references in piece N. Long bytes are cut into chunks, so that text which grows, or which each
reply echoes, is stored once too: `-N` stands for the pieces that piece N lists, joined.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor

BLOCK = 16
SHORTEST_CHUNK, LONGEST_CHUNK = 1024, 2048
MOST_REMEMBERED = 50_000  # After that a piece may be stored again, so that a world that serves for months stays small.

encode = json.JSONEncoder(separators=(",", ":")).encode

_COIN = bytes(hashlib.sha256(bytes([byte])).digest()[0] & 1 for byte in range(256))
_CUT = bytes([0, 0, 1, 0, 1, 1, 0, 1])


class Piece(NamedTuple):
    number: int
    data: bytes


def piece_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _chunks(data: bytes) -> Iterator[bytes]:
    """Cut where the bytes themselves say, so that the same text is cut alike wherever it stands."""
    tosses, start = data.translate(_COIN), 0
    while start < len(data):
        found = tosses.find(_CUT, start + SHORTEST_CHUNK, start + LONGEST_CHUNK)
        end = start + LONGEST_CHUNK if found < 0 else found
        yield data[start:end]
        start = end


class Packer:
    """The pieces that one event is the first to use are `new` until `keep` is called."""

    def __init__(self, redactor: Redactor) -> None:
        self.new: dict[str, Piece] = {}
        self._redactor = redactor
        self._numbers: dict[str, int] = {}
        self._last = 0

    def pack(self, body: Json | bytes | None) -> Json | int | None:
        if not isinstance(body, dict):
            return None if body is None else self._bytes(self._redactor.data(body))
        return {
            name: self._list(value) if isinstance(value, list) else self._value(value) for name, value in body.items()
        }

    def keep(self) -> None:
        if len(self._numbers) > MOST_REMEMBERED:
            self._numbers.clear()
        self._numbers |= {digest: piece.number for digest, piece in self.new.items()}
        self._last += len(self.new)
        self.new = {}

    def _list(self, items: list[Any]) -> list[Any]:
        return self._blocks([self._value(item) for item in items])

    def _blocks(self, references: list[Any]) -> list[Any]:
        rest: list[Any] = []
        while whole := len(references) - len(references) % BLOCK:
            rest = references[whole:] + rest
            references = [[self._store(encode(references[n : n + BLOCK]).encode())] for n in range(0, whole, BLOCK)]
        return references + rest

    def _value(self, value: Any) -> int:
        return self._bytes(self._redactor.text(encode(value)).encode())

    def _bytes(self, data: bytes) -> int:
        if len(data) <= LONGEST_CHUNK:
            return self._store(data)
        return -self._store(encode(self._blocks([self._store(chunk) for chunk in _chunks(data)])).encode())

    def _store(self, data: bytes) -> int:
        digest = piece_digest(data)
        return (
            self._numbers.get(digest) or self.new.setdefault(digest, Piece(self._last + len(self.new) + 1, data)).number
        )


class Unpacker:
    """Requests that repeat a short message share one object for it."""

    def __init__(self, fetch: Callable[[int], bytes]) -> None:
        self._fetch = fetch
        self._parsed = lru_cache(maxsize=2048)(lambda number: json.loads(fetch(number)))

    def unpack(self, packed: Json | int | None) -> Json | bytes | None:
        if not isinstance(packed, dict):
            return None if packed is None else self._bytes(packed)
        return {
            name: list(map(self._value, self._flat(held))) if isinstance(held, list) else self._value(held)
            for name, held in packed.items()
        }

    def _value(self, reference: int) -> Any:
        return self._parsed(reference) if reference > 0 else json.loads(self._bytes(reference))

    def _bytes(self, reference: int) -> bytes:
        if reference > 0:
            return self._fetch(reference)
        return b"".join(map(self._fetch, self._flat(self._parsed(-reference))))

    def _flat(self, references: list[Any]) -> Iterator[int]:
        for reference in references:
            if isinstance(reference, list):
                yield from self._flat(self._parsed(reference[0]))
            else:
                yield reference
