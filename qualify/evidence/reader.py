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
        """With a `content` of None, prompts and replies are read only if the run is graded on them or shows them.

        With `replies`, those are read in any case.
        """
        self._replies = replies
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
        self._content, self._prompts, self._last_piece = content, content is not False, 0

    def __iter__(self) -> Iterator[Event]:
        return self._events(None)

    def _events(self, shelf: CompressedFields | None) -> Iterator[Event]:
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as db:
                db.execute("BEGIN")
                yield from self._verified(db, shelf)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK":
                yield from self._past_hot_journal(shelf)
            elif self.seq == 0:
                raise UsageError(f"{self.path} is corrupt or unreadable: {error}") from None
            else:
                self.damage = f"the file is corrupt after event {self.seq}"

    def whole(self) -> list[Event]:
        """Every event, in little memory. Not for a reader that has begun to stream."""
        events = list(self._events(CompressedFields()))
        if self.damage and not events:
            raise UsageError(f"{self.path} is corrupt: {self.damage}")
        if spill_path(self.path).exists() and not any(isinstance(event, WriteFailed) for event in events):
            seq, t = len(events) + 1, events[-1].t if events else 0
            events.append(WriteFailed(seq=seq, t=t, error="the disk took nothing more", first_seq=seq))
        return events

    def _past_hot_journal(self, shelf: CompressedFields | None) -> Iterator[Event]:
        """The writer died while switching journal modes, which it does only with every event in the main file."""
        with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?immutable=1", uri=True)) as db:
            yield from self._verified(db, shelf)

    def _format(self, db: sqlite3.Connection) -> int | None:
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            return None  # Killed between claiming the directory and the first write.
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise UsageError(f"{self.path} is not qualify evidence")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise UsageError(f"{self.path} has format {version}, newer than {FORMAT_VERSION}: upgrade qualify")
        return int(version)

    def _verified(self, db: sqlite3.Connection, shelf: CompressedFields | None) -> Iterator[Event]:
        if (version := self._format(db)) is None:
            return
        self._upgrader = self._upgrader or Upgrader(version)
        unpacker = None
        pieces: Iterator[Any] = iter(())
        if version > 1:  # Format 1 has each body in its event.
            fetch = "SELECT CAST(data AS BLOB) FROM pieces WHERE number = ?"
            unpacker = Unpacker(lambda number: db.execute(fetch, (number,)).fetchone()[0])
            pieces = db.execute(
                "SELECT number, seq, CAST(data AS BLOB) FROM pieces WHERE number > ?", (self._last_piece,)
            )
        piece: Any = next(pieces, None)
        spilled = (row for row in read_rows(self.path) if row[0] > self.seq)
        for seq, t, kind, body, digest in itertools.chain(
            db.execute("SELECT * FROM events WHERE seq > ?", (self.seq,)), spilled
        ):
            brought = []
            while piece and piece[1] == seq:
                brought.append((piece[0], piece_digest(piece[2])))
                if shelf and self._prompts:  # Only an event that passes the test below can refer to it.
                    shelf.pieces.put(piece[0], piece[2], len(piece[2]))
                piece = next(pieces, None)
            if self.sealed or not isinstance(t, float) or chain(self.digest, seq, t, kind, body, brought) != digest:
                self.damage = f"event {self.seq + 1} was altered, added or removed"
                self.sealed = False
                return
            try:
                cls = event_class(kind)
                fields = self._wanted(cls, self._upgrader.upgrade(kind, json.loads(body)))
                if shelf:
                    event = shelf.event(cls, seq, t, fields, len(body), packed=unpacker is not None)
                else:
                    bodies = {name: unpacker.unpack(fields[name]) for name in cls.bodies if unpacker and name in fields}
                    event = cls(seq=seq, t=t, **fields | bodies)
            except (KeyError, TypeError, ValueError, AttributeError):
                raise UsageError(f"{self.path}: event {seq} is from a newer format: upgrade qualify") from None
            if isinstance(event, RunStarted):
                self._upgrader.start = event
                if self._content is None:
                    self._prompts = event.graded_on_content or event.include_content
            self.seq, self.digest, self.sealed = seq, digest, isinstance(event, Sealed)
            self._last_piece = brought[-1][0] if brought else self._last_piece
            yield event

    def _wanted(self, cls: type[Event], fields: Json) -> Json:
        if self._replies and cls is CallEnded:
            return fields
        if self._content is False or (cls.bodies and not self._prompts):
            return {name: value for name, value in fields.items() if name not in cls.content}
        return fields
