"""Reading evidence: only what the hash chain vouches for, and never by writing to it."""

import itertools
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.evidence.bodies import Unpacker, piece_digest
from qualify.evidence.compressed_fields import CompressedFields
from qualify.evidence.events.calls import CallEnded
from qualify.evidence.events.core import Event
from qualify.evidence.events.run import RunStarted, Sealed, WriteFailed
from qualify.evidence.journal import APPLICATION_ID, FILE_NAME, FORMAT_VERSION, chain
from qualify.evidence.kinds import event_class
from qualify.evidence.spill import read_rows, spill_path
from qualify.evidence.upgrade import Upgrader


class Reader:
    """Streams a log from one read-only snapshot. Iterating again continues where it stopped."""

    def __init__(self, path: Path, *, content: bool | None = True, replies: bool = False) -> None:
        """Find the log of a run.

        Raises UsageError if there is none. With a `content` of None, prompts and replies are read only if the run is
        graded on them or shows them. With `replies`, the replies are read in any case.
        """
        self._always_reads_replies = replies
        try:
            self.path = path / FILE_NAME if path.is_dir() else path
            found = self.path.is_file()
        except OSError as error:
            raise UsageError(f"can't read {path}: {error.strerror}") from None
        if not found:
            why = f"it has no {FILE_NAME}" if path.is_dir() else "there is no such directory"
            raise UsageError(f"{path} is not a run: {why}")
        self._upgrader: Upgrader | None = None
        self.seq = 0
        self.digest = ""
        self.sealed = False
        self.damage: str | None = None
        self._content = content
        self._reads_bodies = content is not False
        self._last_piece = 0

    def __iter__(self) -> Iterator[Event]:
        return self._events(None)

    def _events(self, store: CompressedFields | None) -> Iterator[Event]:
        """Yield the events not yet read. With a store, they leave their bulky fields in it."""
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as db:
                db.execute("BEGIN")
                yield from self._verified(db, store)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK":
                yield from self._past_hot_journal(store)
            elif self.seq == 0:
                raise UsageError(f"{self.path} is corrupt or unreadable: {error}") from None
            else:
                self.damage = f"the file is corrupt after event {self.seq}"

    def whole(self) -> list[Event]:
        """Return every event, held in little memory. This is not for a reader that has begun to stream."""
        events = list(self._events(CompressedFields()))
        if self.damage and not events:
            raise UsageError(f"{self.path} is corrupt: {self.damage}")
        if spill_path(self.path).exists() and not any(isinstance(event, WriteFailed) for event in events):
            seq, t = len(events) + 1, events[-1].t if events else 0
            events.append(WriteFailed(seq=seq, t=t, error="the disk took nothing more", first_seq=seq))
        return events

    def _past_hot_journal(self, store: CompressedFields | None) -> Iterator[Event]:
        """Read a log whose writer died while switching journal modes.

        It does that only with every event in the main file, so the rollback journal can be ignored.
        """
        with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?immutable=1", uri=True)) as db:
            yield from self._verified(db, store)

    def _format(self, db: sqlite3.Connection) -> int | None:
        """Return the log's format version, or None if it is empty. Raises UsageError if it can't be read."""
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            return None  # Killed between claiming the directory and the first write.
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise UsageError(f"{self.path} is not qualify evidence")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise UsageError(f"{self.path} has format {version}, newer than {FORMAT_VERSION}: upgrade qualify")
        return int(version)

    def _verified(self, db: sqlite3.Connection, store: CompressedFields | None) -> Iterator[Event]:
        """Yield events for as long as the hash chain holds. Where it breaks, set `damage` and stop."""
        if (version := self._format(db)) is None:
            return
        self._upgrader = self._upgrader or Upgrader(version)
        unpacker = None
        pieces: Iterator[Any] = iter(())
        if self._upgrader.has_pieces:
            fetch = "SELECT CAST(data AS BLOB) FROM pieces WHERE number = ?"
            unpacker = Unpacker(lambda number: db.execute(fetch, (number,)).fetchone()[0])
            pieces = db.execute(
                "SELECT number, seq, CAST(data AS BLOB) FROM pieces WHERE number > ?", (self._last_piece,)
            )
        piece: Any = next(pieces, None)
        spilled = (row for row in read_rows(self.path) if row[0] > self.seq)
        rows = itertools.chain(db.execute("SELECT * FROM events WHERE seq > ?", (self.seq,)), spilled)
        for seq, t, kind, body, digest in rows:
            new_pieces = []
            while piece and piece[1] == seq:
                number, _, data = piece
                new_pieces.append((number, piece_digest(data)))
                if store and self._reads_bodies:  # Only an event that passes the test below can refer to it.
                    store.pieces.put(number, data, len(data))
                piece = next(pieces, None)
            if self.sealed or not isinstance(t, float) or chain(self.digest, seq, t, kind, body, new_pieces) != digest:
                self.damage = f"event {self.seq + 1} was altered, added or removed"
                self.sealed = False
                return
            try:
                cls = event_class(kind)
                fields = self._wanted_fields(cls, self._upgrader.upgrade(kind, json.loads(body)))
                if store:
                    event = store.event(cls, seq, t, fields, len(body), packed=unpacker is not None)
                else:
                    bodies = {name: unpacker.unpack(fields[name]) for name in cls.bodies if unpacker and name in fields}
                    event = cls(seq=seq, t=t, **fields | bodies)
            except (KeyError, TypeError, ValueError, AttributeError):
                raise UsageError(f"{self.path}: event {seq} is from a newer format: upgrade qualify") from None
            if isinstance(event, RunStarted):
                self._upgrader.start = event
                if self._content is None:
                    self._reads_bodies = event.graded_on_content or event.include_content
            self.seq, self.digest = seq, digest
            self.sealed = isinstance(event, Sealed)
            if new_pieces:
                self._last_piece = new_pieces[-1][0]
            yield event

    def _wanted_fields(self, cls: type[Event], fields: Json) -> Json:
        """Return an event's fields, without its content if that was not asked for."""
        if self._always_reads_replies and cls is CallEnded:
            return fields
        if self._content is False or (cls.bodies and not self._reads_bodies):
            return {name: value for name, value in fields.items() if name not in cls.content}
        return fields
