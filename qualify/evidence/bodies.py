"""Requests and replies are stored apart from their events, each piece once, so a log grows with what is new.

An event holds a body as references. Bytes are one piece, and so is each field of a request or, in a field that is a
list, each item. A reference is a piece's number. Long lists are cut into blocks, which are pieces too: in a list,
`[N]` stands for all the references in piece N.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor

BLOCK = 16
MOST_REMEMBERED = 50_000  # After that a piece may be stored again, so that a world that serves for months stays small.

encode = json.JSONEncoder(separators=(",", ":")).encode


class Piece(NamedTuple):
    number: int
    data: bytes


def piece_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Packer:
    """The pieces that one event is the first to use are `new` until `keep` is called."""

    def __init__(self, redactor: Redactor) -> None:
        self.new: dict[str, Piece] = {}
        self._redactor = redactor
        self._numbers: dict[str, int] = {}
        self._last = 0

    def pack(self, body: Json | bytes | None) -> Json | int | None:
        if not isinstance(body, dict):
            return None if body is None else self._store(self._redactor.data(body))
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
        references: list[Any] = [self._value(item) for item in items]
        rest: list[Any] = []
        while whole := len(references) - len(references) % BLOCK:
            rest = references[whole:] + rest
            references = [[self._store(encode(references[n : n + BLOCK]).encode())] for n in range(0, whole, BLOCK)]
        return references + rest

    def _value(self, value: Any) -> int:
        return self._store(self._redactor.text(encode(value)).encode())

    def _store(self, data: bytes) -> int:
        digest = piece_digest(data)
        return (
            self._numbers.get(digest) or self.new.setdefault(digest, Piece(self._last + len(self.new) + 1, data)).number
        )


class Unpacker:
    """Requests that repeat a message share one object for it, so memory too grows with what is new."""

    def __init__(self, fetch: Callable[[int], bytes]) -> None:
        self._fetch = fetch
        self._value = lru_cache(maxsize=8192)(lambda number: json.loads(fetch(number)))

    def unpack(self, packed: Json | int | None) -> Json | bytes | None:
        if not isinstance(packed, dict):
            return None if packed is None else self._fetch(packed)
        return {
            name: list(self._items(held)) if isinstance(held, list) else self._value(held)
            for name, held in packed.items()
        }

    def _items(self, references: list[Any]) -> Iterator[Any]:
        for reference in references:
            if isinstance(reference, list):
                yield from self._items(self._value(reference[0]))
            else:
                yield self._value(reference)
