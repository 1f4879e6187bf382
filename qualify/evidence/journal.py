"""Writing evidence: an append-only, hash-chained SQLite table."""

import asyncio
import hashlib
import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from qualify.evidence.events import E, Event, Sealed
from qualify.text import Redactor

FILE_NAME = "evidence.db"
FORMAT_VERSION = 1
APPLICATION_ID = 0x514C4659  # "QLFY"

_SCHEMA = f"""
PRAGMA synchronous = OFF;
PRAGMA journal_mode = WAL;
PRAGMA recursive_triggers = ON;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE events (seq INTEGER PRIMARY KEY, t REAL NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
                     hash TEXT NOT NULL);
CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
CREATE TRIGGER no_replace BEFORE INSERT ON events WHEN NEW.seq <= (SELECT max(seq) FROM events)
  BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
COMMIT;
PRAGMA synchronous = NORMAL;
"""

_encode = json.JSONEncoder(separators=(",", ":")).encode


class JournalError(Exception):
    """The disk would not take an event."""


def chain(previous: str, seq: int, t: float, kind: str, body: str) -> str:
    return hashlib.sha256(f"{previous}\n{seq}\n{t:.6f}\n{kind}\n{body}".encode()).hexdigest()


class Journal:
    """Events of one pass of the event loop share a commit, which survives the death of the process.

    A `durable` event is also synced before `append` returns, so it survives the death of the machine. Events that
    the disk refuses stay queued and go with the next commit that works.
    """

    def __init__(self, path: Path, clock: Callable[[], float], redactor: Redactor) -> None:
        self.listeners: list[Callable[[Event], None]] = []
        self.on_failure: Callable[[str], None] = lambda _: None
        self.seq = 0
        self._clock = clock
        self._redactor = redactor
        self._hash = ""
        self._queue: list[tuple[int, float, str, str, str]] = []
        self._scheduled = False
        self._closed = False
        try:
            self._db = sqlite3.connect(path, isolation_level=None, timeout=0.2)
            self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise JournalError(str(error)) from None

    def append(self, event: E, *, durable: bool = False) -> E:
        """Record an event. A durable one that can't be written is not recorded, and raises JournalError."""
        if self._closed:
            return event
        event.seq, event.t = self.seq + 1, round(self._clock(), 6)
        body = self._redactor.text(_encode(event.fields()))
        digest = chain(self._hash, event.seq, event.t, event.kind, body)
        self._queue.append((event.seq, event.t, event.kind, body, digest))
        if durable and (problem := self._commit(sync=True)):
            self._queue.pop()
            self.on_failure(problem)
            raise JournalError(problem)
        self.seq, self._hash = event.seq, digest
        if self._queue and not self._scheduled:
            self._scheduled = True
            asyncio.get_running_loop().call_soon(self.flush)
        for listener in self.listeners:
            listener(event)
        return event

    def flush(self) -> None:
        self._scheduled = False
        if self._queue and not self._closed and (problem := self._commit(sync=False)):
            self.on_failure(problem)

    def seal(self) -> None:
        """Write the last event and leave one self-contained file, which readers need not write beside."""
        with suppress(JournalError):
            self.append(Sealed(), durable=True)
        self._closed = True
        with suppress(sqlite3.Error):  # A reader is attached. The log is whole either way.
            self._db.execute("PRAGMA journal_mode = DELETE")
        self._db.close()

    def _commit(self, *, sync: bool) -> str | None:
        try:
            if sync:
                self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("BEGIN")
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", self._queue)
            self._db.execute("COMMIT")
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                self._db.rollback()
            return str(error)
        self._queue.clear()
        if sync:
            self._db.execute("PRAGMA synchronous = NORMAL")
        return None
