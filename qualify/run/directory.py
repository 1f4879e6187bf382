"""A run's private directory."""

import fcntl
import json
import os
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from qualify.errors import UsageError
from qualify.evidence import FILE_NAME

EARLIER = "earlier"  # Where a resumed campaign keeps the evidence and reports of its earlier sittings.


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"


def open_private(path: Path | str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, so that a reader never finds half a report."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(partial, "w", encoding="utf-8", opener=open_private) as file:
            file.write(text)
        partial.replace(path)
    except OSError:
        partial.unlink(missing_ok=True)
        raise


def write_json(path: Path, value: object) -> None:
    write_private(path, json.dumps(value, indent=2) + "\n")


class RunDirectory:
    """Claimed by creating the evidence file, which only one of two racing runs can do.

    The lock lasts as long as the process, so a reader can tell a run that is going from one that was killed.
    """

    def __init__(self, path: Path | str | None, run_id: str, *, resume: bool = False) -> None:
        self.path = Path(path) if path is not None else Path("reports", run_id)
        used = UsageError(f"{self.path} is already in use: give a new or empty --directory")
        try:
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(f"{self.path} is a file: give a new or empty --directory")
            if path is None and not self.path.parent.exists():
                self.path.parent.mkdir(exist_ok=True)
                (self.path.parent / ".gitignore").write_text("*\n")  # Evidence holds prompts.
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY)
            try:
                self._claim(resume)
            except OSError:
                self.release()
                raise
        except (FileExistsError, BlockingIOError):
            raise used from None
        except OSError as error:
            raise UsageError(f"can't use {self.path} as the run's directory: {error.strerror}") from None

    def _claim(self, resume: bool) -> None:
        if resume:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._put_last_sitting_away()
        elif any(self.path.iterdir()):
            raise FileExistsError
        os.close(open_private(self.path / FILE_NAME, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
        self.path.chmod(0o700)
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def _put_last_sitting_away(self) -> None:
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.path / FILE_NAME)) as db:
            db.execute("PRAGMA journal_mode = DELETE")  # A killed run's log becomes one file, which one rename moves.
        (self.path / EARLIER).mkdir(mode=0o700, exist_ok=True)
        folder = self.path / EARLIER / f"{len(os.listdir(self.path / EARLIER)) + 1:03}"
        folder.mkdir(mode=0o700)
        for file in sorted(filter(Path.is_file, self.path.iterdir()), key=lambda file: file.name == FILE_NAME):
            file.rename(folder / file.name)

    def private(self, name: str) -> Path:
        (self.path / "private").mkdir(mode=0o700, exist_ok=True)
        return self.path / "private" / name

    def release(self) -> None:
        os.close(self._lock)


def is_being_written(path: Path) -> bool:
    descriptor = os.open(path if path.is_dir() else path.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
