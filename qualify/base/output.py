"""A child's output: redacted as one stream, shown as it comes, and kept within a cap."""

import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import anyio

from qualify.base import echo
from qualify.base.files import open_private
from qualify.base.redaction import Redactor

OUTPUT_CAP_BYTES = 2**20
_LONGEST_LINE = 2**16


class Output:
    """Drains a pipe into a private file, keeping the start and the end of it."""

    def __init__(
        self, path: Path, redactor: Redactor, *, echo_fd: int | None = None, cap: int = OUTPUT_CAP_BYTES
    ) -> None:
        self.path = path
        self.readers: list[Callable[[bytes], object]] = []  # Each is given all of it, in the pump's thread.
        self.problem = ""  # Why some of it could not be read or kept.
        self.dropped_bytes = 0  # Left out of the file's middle, for the cap.
        self._redactor, self._echo_fd, self._room, self._tail_cap = redactor, echo_fd, cap // 2, cap // 2
        self.ended = False  # The readers have had all of it.
        self._size: int | None = None
        self._tail = bytearray()
        self._end = b""
        self._thread: threading.Thread | None = None

    @property
    def last_line(self) -> str:
        return self._end.rstrip().rpartition(b"\n")[2].decode(errors="replace")

    def start(self, pipe: IO[bytes]) -> None:
        self._thread = threading.Thread(target=self._pump, args=(pipe,), daemon=True)
        self._thread.start()

    async def finished(self) -> None:
        if self._thread:
            self._thread.join(0.002)
            if self._thread.is_alive():
                await anyio.to_thread.run_sync(self._thread.join, 0.5)
            if self._thread.is_alive():
                self.problem = self.problem or "its end was not read in time"
        if self._echo_fd is not None:
            echo.flush(0.05)

    def text(self) -> str:
        """The copy that was kept. It is all of the output only if there is no `loss`."""
        try:
            return self.path.read_text(errors="replace")
        except OSError as error:
            self.problem = self.problem or f"it could not be read back ({error.strerror})"
            return ""

    @property
    def loss(self) -> str:
        return self.problem or ("it is longer than can be kept" if self.dropped_bytes else "")

    def _pump(self, pipe: IO[bytes]) -> None:
        with pipe:
            self.drain(iter(lambda: os.read(pipe.fileno(), _LONGEST_LINE), b""))

    def drain(self, chunks: Iterable[bytes]) -> None:
        """All of the output, in chunks that are not empty."""
        redact = self._redactor.stream()
        self._write(b"")
        for chunk in chunks:
            self._take(redact(chunk))
        self._take(redact(b""))
        self.ended = True
        self._write(b"\n[%d bytes left out]\n" % self.dropped_bytes * bool(self.dropped_bytes) + self._tail)

    def _take(self, data: bytes) -> None:
        said = (self._end + data).rstrip()
        self._end = said[-_LONGEST_LINE:] + (self._end + data)[len(said) :][:_LONGEST_LINE]
        if self._echo_fd is not None:
            echo.echo(self._echo_fd, data)
        for reader in self.readers:
            reader(data)
        if head := data[: self._room]:
            self._room -= len(head)
            self._write(head)
        self._tail += data[len(head) :]
        if (extra := len(self._tail) - self._tail_cap) > 0:
            self.dropped_bytes += extra
            del self._tail[:extra]

    def _write(self, data: bytes) -> None:
        try:
            with open(self.path, "ab", opener=open_private) as file:
                if self._size not in (None, file.tell()):
                    self.problem = self.problem or "its file was removed or changed"
                file.write(data)
                self._size = file.tell()
        except OSError as error:  # A full disk must not block the child.
            self.problem = self.problem or f"it could not be written ({error.strerror})"
