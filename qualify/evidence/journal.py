"""Writing evidence: an append-only, hash-chained SQLite table."""

import asyncio
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor
from qualify.evidence.bodies import Packer, encode
from qualify.evidence.events.core import E, Event
from qualify.evidence.events.run import Sealed, WriteFailed
from qualify.evidence.spill import Row, append_row, slim_fields

FILE_NAME = "evidence.db"
FORMAT_VERSION = 3
APPLICATION_ID = 0x514C4659  # "QLFY"

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE events (seq INTEGER PRIMARY KEY, t REAL NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
                     hash TEXT NOT NULL);
CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
CREATE TRIGGER no_replace BEFORE INSERT ON events WHEN NEW.seq <= (SELECT max(seq) FROM events)
  BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
CREATE TABLE pieces (number INTEGER PRIMARY KEY, seq INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TRIGGER no_piece_update BEFORE UPDATE ON pieces BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
CREATE TRIGGER no_piece_delete BEFORE DELETE ON pieces BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
CREATE TRIGGER no_piece_replace BEFORE INSERT ON pieces WHEN NEW.number <= (SELECT max(number) FROM pieces)
  BEGIN SELECT RAISE(ABORT, 'evidence is append-only'); END;
"""


@cache
def _disk_threads() -> ThreadPoolExecutor:
    """Return the threads that wait for the disk. They are apart, so that a DNS lookup that hangs delays no write."""
    return ThreadPoolExecutor(16, "qualify-disk")


os.register_at_fork(after_in_child=_disk_threads.cache_clear)  # A fork has none of them.


class JournalError(Exception):
    """The disk would not take an event."""


def chain(previous: str, seq: int, t: float, kind: str, body: str, pieces: Iterable[tuple[int, str]]) -> str:
    """Return an event's hash.

    It covers the hash before it, and the number and digest of each piece that the event is the first to use.
    """
    listed = "".join(f"\n{number} {digest}" for number, digest in pieces)
    return hashlib.sha256(f"{previous}\n{seq}\n{t:.6f}\n{kind}\n{body}{listed}".encode()).hexdigest()


@cache
def _empty_log() -> bytes:
    """Return the bytes of a log with no events.

    Writing a ready file takes a fraction of the time of building one, and a campaign needs one for each trial.
    """
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        image = db.serialize()
    return image[:18] + b"\x02\x02" + image[20:]  # The header's read and write versions: 2 means WAL.


class Journal:
    """Writes a run's events to its log.

    Events of one pass of the event loop share a commit, which survives the death of the process. After `sync` they
    survive the death of the machine too. Waiting for the disk happens in threads, so that it holds up no other call or
    trial. The first write that fails is the database's last: `on_failure` hears of it, and what was not committed goes
    to the spill file, as does every later event.
    """

    def __init__(self, path: Path, clock: Callable[[], float], redactor: Redactor, *, linger_s: float = 0) -> None:
        """Create the log. With `linger_s`, events share a commit for that long, and not for one pass of the loop."""
        self.listeners: list[Callable[[Event], None]] = []
        self.on_failure: Callable[[str], None] = lambda _: None
        self.failure = ""
        self.seq = 0
        self.digest = ""
        self._path = path
        self._clock = clock
        self._redactor = redactor
        self._linger_s = linger_s
        self._packer = Packer(redactor)
        self._queue: list[tuple[Event, Row]] = []
        self._pieces: list[tuple[int, int, bytes]] = []
        self._committed_digest = ""
        self._scheduled: asyncio.Handle | None = None
        self._closed = self._has_synced = self._spill_failed = False
        try:
            path.write_bytes(_empty_log())
            self._db = sqlite3.connect(path, isolation_level=None, timeout=0.2, check_same_thread=False)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
            # Kept open to the end: closing any descriptor of the database would drop SQLite's locks on it.
            self._files = [os.open(name, os.O_RDONLY) for name in (f"{path}-wal", path, path.parent)]
        except (sqlite3.Error, OSError) as error:
            raise JournalError(str(error)) from None

    def append(self, event: E, *, or_raise: bool = False) -> E:
        """Record an event. With `or_raise` it is committed at once, or else not recorded at all."""
        if self._closed:
            return event
        if or_raise and self.failure:
            raise JournalError(self.failure)
        event.seq, event.t = self.seq + 1, round(self._clock(), 6)
        if self.failure:
            self._spill(event)
        else:
            self._enqueue(event)
            if or_raise and (problem := self._commit()):
                self._queue.pop()
                self._fail(problem)
                raise JournalError(problem)
        self.seq = event.seq
        if self._queue and not self._scheduled:
            loop = asyncio.get_running_loop()
            self._scheduled = (
                loop.call_later(self._linger_s, self.flush) if self._linger_s else loop.call_soon(self.flush)
            )
        for listener in self.listeners:
            listener(event)
        return event

    def flush(self) -> None:
        """Commit the events that are waiting."""
        if self._queue and not self._closed and (problem := self._commit()):
            self._fail(problem)

    async def sync(self) -> None:
        """Wait until every committed event is on the disk itself."""
        try:
            await asyncio.get_running_loop().run_in_executor(_disk_threads(), self._sync_files)
        except OSError as error:
            self._fail(str(error.strerror))
            raise JournalError(error.strerror) from None

    def sync_now(self) -> None:
        """Commit, and block until the disk has it. This is for the rare event that nothing may get ahead of."""
        self.flush()
        try:
            self._sync_files()
        except OSError as error:
            self._fail(str(error.strerror))

    async def seal(self) -> None:
        """Write the last event and leave one self-contained file, which readers need not write beside."""
        try:
            self.append(Sealed(), or_raise=True)
        except JournalError:
            self.append(Sealed())
        self._closed = True
        await asyncio.get_running_loop().run_in_executor(_disk_threads(), self._close)

    def _enqueue(self, event: Event) -> None:
        """Pack an event's bodies, and add its row and its new pieces to the next commit."""
        fields = event.fields() | {name: self._packer.pack(getattr(event, name)) for name in event.bodies}
        pieces = self._packer.new
        self._packer.keep()
        self._pieces += [(piece.number, event.seq, piece.data) for piece in pieces.values()]
        row = self._row(event, fields, [(piece.number, digest) for digest, piece in pieces.items()])
        self._queue.append((event, row))

    def _row(self, event: Event, fields: Json, pieces: Iterable[tuple[int, str]] = ()) -> Row:
        """Return an event's row, and move the hash chain on to it."""
        body = self._redactor.text(encode(fields))
        self.digest = chain(self.digest, event.seq, event.t, event.kind, body, pieces)
        return event.seq, event.t, event.kind, body, self.digest

    def _commit(self) -> str | None:
        """Write the queue in one transaction. Return the error, if that fails."""
        if self._scheduled:
            self._scheduled.cancel()
            self._scheduled = None
        try:
            self._db.execute("BEGIN")
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", (row for _, row in self._queue))
            self._db.executemany("INSERT INTO pieces VALUES (?, ?, ?)", self._pieces)
            self._db.execute("COMMIT")
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                self._db.rollback()
            return str(error)
        if not self._committed_digest:  # Starting the log would sync, here on the loop. Now only checkpoints do.
            self._db.execute("PRAGMA synchronous = NORMAL")
        self._committed_digest = self.digest
        self._queue.clear()
        self._pieces.clear()
        return None

    def _fail(self, problem: str) -> None:
        """Give up on the database: spill what it did not take, and record and announce the failure."""
        if self.failure:
            return
        self.failure = problem
        self.digest = self._committed_digest
        unwritten = [event for event, _ in self._queue]
        self._queue = []
        for event in unwritten:
            self._spill(event)
        self.append(WriteFailed(error=problem, first_seq=unwritten[0].seq if unwritten else self.seq + 1))
        self.on_failure(problem)

    def _spill(self, event: Event) -> None:
        """Append an event to the spill file, unless that has failed too."""
        written = self.digest
        try:
            if not self._spill_failed:  # A gap would look like tampering.
                append_row(self._path, self._row(event, slim_fields(event)))
        except OSError:
            self._spill_failed = True
            self.digest = written

    def _sync_files(self) -> None:
        changed = self._files[:1] if self._has_synced else self._files  # Only the write-ahead log grows.
        for descriptor in changed:
            os.fsync(descriptor)
        self._has_synced = True

    def _close(self) -> None:
        with suppress(sqlite3.Error):  # A reader is attached. The log is whole either way.
            self._db.executescript("PRAGMA wal_checkpoint; PRAGMA synchronous = OFF; PRAGMA journal_mode = DELETE")
        self._db.close()
        for descriptor in self._files:
            os.close(descriptor)
