"""Real files and real SQLite, with a say before every write. It sits under the library calls, not under qualify's."""

import errno
import fcntl
import io
import os
import sqlite3
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from tests.simulation.loop import NODE, Killed

_OPEN, _IO_OPEN, _CLOSE, _UNLINK = os.open, io.open, os.close, os.unlink
SIZE_LIMIT = 3000  # Of one commit, under that mishap.


class Disk:
    """One machine's. `strike` is called just before the mishap's write."""

    def __init__(self, mishap=None, strike=lambda: None, synced_bytes=None):
        self.writes, self.lost_writes = 0, False
        self.synced_bytes = {} if synced_bytes is None else synced_bytes  # Of each write-ahead log, by its path.
        self.mishap, self._strike = mishap, strike

    def takes(self, size):
        mishap, number = self.mishap, self.writes
        self.writes += 1
        if mishap is None or mishap.at_s is not None or number < mishap.write:
            return True
        if number == mishap.write:
            self._strike()
        if mishap.kind == "full_disk" or (mishap.kind == "failed_write" and number == mishap.write):
            self.lost_writes = True
            return False
        return mishap.kind != "size_limit" or size < SIZE_LIMIT

    def lose_power(self):
        """Each write-ahead log loses its end, back to its last sync."""
        for log in filter(os.path.exists, self.synced_bytes):
            os.truncate(log, min(self.synced_bytes[log], os.path.getsize(log)))


def kill(node):
    node.is_dead = True
    for descriptor in node.descriptors:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def burying(nodes, home):
    """Close what dead processes had open, and leave their files as they were: SQLite tidies no file that has moved."""
    away = home.rename("away")
    yield
    for node in nodes:
        for database in list(node.databases):
            database.close()
        while node.descriptors:
            _CLOSE(node.descriptors.popitem()[0])
    away.rename(home)


def _takes(size=0):
    if (node := NODE.get()) is None:
        return True
    if not node.is_dead:
        node.before_write()
    is_taken = node.is_dead or node.disk.takes(size)
    if node.is_dead:
        raise Killed
    return is_taken


def _no_space():
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class _Connection(sqlite3.Connection):
    def __init__(self, path, *arguments, **options):
        super().__init__(path, *arguments, **options)
        self._size, self._node = 0, NODE.get()
        if self._node:
            self._node.databases[self] = str(path)

    def _write(self):
        size, self._size = self._size, 0
        if not _takes(size):
            raise sqlite3.OperationalError("database or disk is full")

    def execute(self, sql, *parameters):
        if sql == "COMMIT" or (sql.startswith(("INSERT", "UPDATE")) and not self.in_transaction):
            self._write()
        return super().execute(sql, *parameters)

    def executemany(self, sql, rows):
        rows = list(rows)
        self._size += sum(len(value) for row in rows for value in row if isinstance(value, str | bytes))
        return super().executemany(sql, rows)

    def executescript(self, script):
        if "journal_mode" in script:
            self._write()
        if "journal_mode = WAL" in script and self._node:
            self._node.disk.synced_bytes[f"{self._node.databases[self]}-wal"] = 0
        return super().executescript(script)

    def close(self):
        if self._node:
            self._node.databases.pop(self, None)
        super().close()


def _open(path, flags, mode=0o777, *, dir_fd=None):
    """A full disk may have room for a name and none for its bytes, which a read-only descriptor refuses too."""
    node, is_write = NODE.get(), flags & (os.O_WRONLY | os.O_RDWR)
    if is_write and not _takes():
        if node.disk.mishap.write % 2:
            raise _no_space()
        flags &= ~(os.O_WRONLY | os.O_RDWR | os.O_TRUNC)
    descriptor = _OPEN(path, flags, mode, dir_fd=dir_fd)
    if node and not is_write:
        node.descriptors[descriptor] = str(path)
    return descriptor


def _close(descriptor):
    if node := NODE.get():
        node.descriptors.pop(descriptor, None)
    _CLOSE(descriptor)


def _io_open(file, mode="r", *arguments, **options):
    if isinstance(file, Path) and "r" not in mode:
        options.setdefault("opener", partial(_open, mode=0o666))
    return _IO_OPEN(file, mode, *arguments, **options)


def _fsync(descriptor):
    if not _takes():
        raise _no_space()
    size, node = os.fstat(descriptor).st_size, NODE.get()
    if node and node.descriptors.get(descriptor) in node.disk.synced_bytes:
        node.disk.synced_bytes[node.descriptors[descriptor]] = size


def _unlink(*arguments, **options):
    if (node := NODE.get()) and node.is_dead:
        raise Killed
    _UNLINK(*arguments, **options)


def _guarded(real):
    def write(path, *arguments, **options):
        if "__pycache__" not in str(path) and not _takes():  # pytest writes there at a first import.
            raise _no_space()
        return real(path, *arguments, **options)

    return write


@contextmanager
def mounted():
    with ExitStack() as stack:
        for owner, name, stand_in in (
            (os, "open", _open),
            (os, "close", _close),
            (io, "open", _io_open),
            (os, "fsync", _fsync),
            (os, "unlink", _unlink),
            (sqlite3, "connect", partial(sqlite3.connect, factory=_Connection)),
            *((os, name, _guarded(getattr(os, name))) for name in ("mkdir", "rename", "replace")),
        ):
            stack.enter_context(patch.object(owner, name, stand_in))
        yield
