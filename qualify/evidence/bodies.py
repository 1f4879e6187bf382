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

BLOCK = 16  # References.
SHORTEST_CHUNK, LONGEST_CHUNK = 1024, 2048  # Bytes.
MOST_REMEMBERED = 50_000  # After that a piece may be stored again, so that a world that serves for months stays small.

encode = json.JSONEncoder(separators=(",", ":")).encode

# Each byte stands for a fixed coin toss, and a chunk ends where eight tosses in a row spell _CUT.
_COIN = bytes(hashlib.sha256(bytes([byte])).digest()[0] & 1 for byte in range(256))
_CUT = bytes([0, 0, 1, 0, 1, 1, 0, 1])


class Piece(NamedTuple):
    """One stored part of a body. Events refer to it by its number."""

    number: int
    data: bytes


def piece_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _chunks(data: bytes) -> Iterator[bytes]:
    """Cut bytes into chunks at places that their content picks, so that the same text is cut alike anywhere."""
    tosses, start = data.translate(_COIN), 0
    while start < len(data):
        found = tosses.find(_CUT, start + SHORTEST_CHUNK, start + LONGEST_CHUNK)
        end = start + LONGEST_CHUNK if found < 0 else found
        yield data[start:end]
        start = end


class Packer:
    """Turns bodies into references to pieces.

    The pieces that one event is the first to use are `new` until `keep` is called.
    """

    def __init__(self, redactor: Redactor) -> None:
        self.new: dict[str, Piece] = {}
        self._redactor = redactor
        self._numbers: dict[str, int] = {}
        self._last = 0

    def pack(self, body: Json | bytes | None) -> Json | int | None:
        """Return a body as references, with keys redacted. Pieces that were not seen before are added to `new`."""
        if not isinstance(body, dict):
            return None if body is None else self._bytes(self._redactor.data(body))
        return {
            name: self._store_list(value) if isinstance(value, list) else self._value(value)
            for name, value in body.items()
        }

    def keep(self) -> None:
        """Remember the new pieces as stored, so that later bodies refer to them."""
        if len(self._numbers) > MOST_REMEMBERED:
            self._numbers.clear()
        self._numbers |= {digest: piece.number for digest, piece in self.new.items()}
        self._last += len(self.new)
        self.new = {}

    def _store_list(self, items: list[Any]) -> list[Any]:
        return self._fold_into_blocks([self._value(item) for item in items])

    def _fold_into_blocks(self, references: list[Any]) -> list[Any]:
        """Shorten a list of references, by storing each full block of them as a piece, level by level."""
        rest: list[Any] = []
        while whole := len(references) - len(references) % BLOCK:
            rest = references[whole:] + rest
            blocks = (references[start : start + BLOCK] for start in range(0, whole, BLOCK))
            references = [[self._store(encode(block).encode())] for block in blocks]
        return references + rest

    def _value(self, value: Any) -> int:
        """Store one JSON value, and return its reference."""
        return self._bytes(self._redactor.text(encode(value)).encode())

    def _bytes(self, data: bytes) -> int:
        """Store bytes, in chunks if they are long, and return their reference."""
        if len(data) <= LONGEST_CHUNK:
            return self._store(data)
        references = self._fold_into_blocks([self._store(chunk) for chunk in _chunks(data)])
        return -self._store(encode(references).encode())

    def _store(self, data: bytes) -> int:
        """Return the number of the piece that holds these bytes, which is a new one if none does yet."""
        digest = piece_digest(data)
        if number := self._numbers.get(digest):
            return number
        return self.new.setdefault(digest, Piece(self._last + len(self.new) + 1, data)).number


class Unpacker:
    """Turns references back into bodies. Requests that repeat a short message share one object for it."""

    def __init__(self, fetch: Callable[[int], bytes]) -> None:
        self._fetch = fetch
        self._parsed = lru_cache(maxsize=2048)(lambda number: json.loads(fetch(number)))

    def unpack(self, packed: Json | int | None) -> Json | bytes | None:
        if not isinstance(packed, dict):
            return None if packed is None else self._bytes(packed)
        return {
            name: list(map(self._value, self._unfold_blocks(held))) if isinstance(held, list) else self._value(held)
            for name, held in packed.items()
        }

    def _value(self, reference: int) -> Any:
        return self._parsed(reference) if reference > 0 else json.loads(self._bytes(reference))

    def _bytes(self, reference: int) -> bytes:
        if reference > 0:
            return self._fetch(reference)
        return b"".join(map(self._fetch, self._unfold_blocks(self._parsed(-reference))))

    def _unfold_blocks(self, references: list[Any]) -> Iterator[int]:
        for reference in references:
            if isinstance(reference, list):
                yield from self._unfold_blocks(self._parsed(reference[0]))
            else:
                yield reference
