"""A run's private directory."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.files import open_private, write_private
from qualify.evidence import FILE_NAME

EARLIER = "earlier"  # Where a resumed campaign keeps the evidence and reports of its earlier sittings.
IGNORE_FILE = ".gitignore"


class RunDirectory:
    """A directory that one run has claimed and locked.

    It is claimed by creating the evidence file, which only one of two racing runs can do. The lock ends with the
    process, so a reader can tell a run that is going from one that was killed.
    """

    def __init__(self, path: Path | str | None, run_id: str, make_room: Callable[[Path], None] | None = None) -> None:
        """Claim `path`, or a new folder in reports/. With `make_room`, a used one that no live run holds will do."""
        self.path = Path(path) if path is not None else Path("reports", run_id)
        try:
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(f"{self.path} is a file: give a new or empty --directory")
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY)
            try:
                self._claim(make_room)
            except OSError:
                self.release()
                raise
        except (FileExistsError, BlockingIOError):
            raise UsageError(f"{self.path} is already in use: give a new or empty --directory") from None
        except OSError as error:
            raise UsageError(f"can't use {self.path} as the run's directory: {error.strerror}") from None

    def _claim(self, make_room: Callable[[Path], None] | None) -> None:
        if make_room:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            make_room(self.path)
        elif any(self.path.iterdir()):
            raise FileExistsError
        os.close(open_private(self.path / FILE_NAME, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
        self.path.chmod(0o700)
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def hide_from_git(self) -> None:
        """Make `git add -A` pass over the whole directory, since evidence holds prompts."""
        if not (self.path / IGNORE_FILE).exists():
            write_private(self.path / IGNORE_FILE, "*\n")

    def private(self, name: str) -> Path:
        """Return the path for a file in the private/ folder, which is made if need be."""
        with suppress(OSError):  # Whoever writes there finds out, and knows whether it matters.
            (self.path / "private").mkdir(mode=0o700, exist_ok=True)
        return self.path / "private" / name

    def release(self) -> None:
        os.close(self._lock)


def is_being_written(path: Path) -> bool:
    """Whether a live run holds this directory, or the directory of this file."""
    return is_locked(path if path.is_dir() else path.parent, fcntl.LOCK_SH)


def is_locked(folder: Path, against: int) -> bool:
    """Whether someone holds a lock on the folder that rules out a lock of the kind `against`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, against | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
