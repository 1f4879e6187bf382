"""Noting the user's files that libraries read while they are imported, since a fork would have their old content."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..wanted import is_users_own

_OF_THE_SYSTEM = ("/proc/", "/sys/", "/dev/", "/usr/lib/", "/usr/share/")
_MOST_COMPARED_BYTES = 2**20


class FileWatch:
    """Keeps the content of each file that is read, and the name of each temporary folder that is made."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes | None] = {}
        self._folders: list[str] = []
        self._is_watching = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.addaudithook(self._audit)  # It can't be taken away again.
        self._is_watching = True
        try:
            yield
        finally:
            self._is_watching = False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching:
            return
        if event == "tempfile.mkdtemp":
            self._folders.append(arguments[0])
        elif event == "open" and not isinstance(arguments[0], int) and arguments[2] & os.O_ACCMODE == os.O_RDONLY:
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if is_users_own(path) and not path.startswith(_OF_THE_SYSTEM) and path not in self._contents:
                self._contents[path] = None  # First, since to read it comes here again.
                self._contents[path] = _content_of(path)

    def keeps_a_temporary_folder(self) -> bool:
        """Whether one is still there. All forks would share it, and the first to end would remove it."""
        return any(map(os.path.exists, self._folders))

    def changed(self) -> str | None:
        """Return a file that no longer has what was read."""
        return next((path for path, content in self._contents.items() if _content_of(path) != content), None)


def _content_of(path: str) -> bytes | None:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(_MOST_COMPARED_BYTES)
    return None
