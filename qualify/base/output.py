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
        self.ended = False  # The readers have had all of it.
        self._redactor = redactor
        self._echo_fd = echo_fd
        self._head_room = cap // 2  # How much more of the start may be written.
        self._tail_cap = cap // 2
        self._tail = bytearray()  # What came after the start. It is written when the output ends.
        self._file_size: int | None = None
        self._recent = b""  # Enough of the latest output to find its last line.
        self._thread: threading.Thread | None = None

    @property
    def last_line(self) -> str:
        return self._recent.rstrip().rpartition(b"\n")[2].decode(errors="replace")

    def start(self, pipe: IO[bytes]) -> None:
        """Begin to drain the pipe, in a thread."""
        self._thread = threading.Thread(target=self._pump, args=(pipe,), daemon=True)
        self._thread.start()

    async def finished(self) -> None:
        """Wait briefly for the end of the output. If it does not come, that is noted as a `problem`."""
        if self._thread:
            self._thread.join(0.002)  # Usually enough, and cheaper than a worker thread.
            if self._thread.is_alive():
                await anyio.to_thread.run_sync(self._thread.join, 0.5)
            if self._thread.is_alive():
                self.problem = self.problem or "its end was not read in time"
        if self._echo_fd is not None:
            echo.flush(0.05)

    def text(self) -> str:
        """Return the copy that was kept. It is all of the output only if there is no `loss`."""
        try:
            return self.path.read_text(errors="replace")
        except OSError as error:
            self.problem = self.problem or f"it could not be read back ({error.strerror})"
            return ""

    @property
    def loss(self) -> str:
        """Why the kept copy is not all of the output, or nothing if it is."""
        return self.problem or ("it is longer than can be kept" if self.dropped_bytes else "")

    def _pump(self, pipe: IO[bytes]) -> None:
        with pipe:
            self.drain(iter(lambda: os.read(pipe.fileno(), _LONGEST_LINE), b""))

    def drain(self, chunks: Iterable[bytes]) -> None:
        """Take in all of the output. No chunk may be empty."""
        redact = self._redactor.stream()
        self._write(b"")
        for chunk in chunks:
            self._take(redact(chunk))
        self._take(redact(b""))
        self.ended = True
        gap = b"\n[%d bytes left out]\n" % self.dropped_bytes if self.dropped_bytes else b""
        self._write(gap + self._tail)

    def _take(self, data: bytes) -> None:
        """Show a redacted chunk, give it to the readers, and keep what fits."""
        recent = self._recent + data
        text = recent.rstrip()
        trailing_space = recent[len(text) :]
        self._recent = text[-_LONGEST_LINE:] + trailing_space[:_LONGEST_LINE]
        if self._echo_fd is not None:
            echo.echo(self._echo_fd, data)
        for reader in self.readers:
            reader(data)
        if head := data[: self._head_room]:
            self._head_room -= len(head)
            self._write(head)
        self._tail += data[len(head) :]
        if (extra := len(self._tail) - self._tail_cap) > 0:
            self.dropped_bytes += extra
            del self._tail[:extra]

    def _write(self, data: bytes) -> None:
        """Append to the file, and note a `problem` if that fails or if something else has changed the file."""
        try:
            with open(self.path, "ab", opener=open_private) as file:
                if self._file_size not in (None, file.tell()):
                    self.problem = self.problem or "its file was removed or changed"
                file.write(data)
                self._file_size = file.tell()
        except OSError as error:  # A full disk must not block the child.
            self.problem = self.problem or f"it could not be written ({error.strerror})"
