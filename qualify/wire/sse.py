"""Server-sent events: writing one, and cutting a stream into them without changing a byte of it."""

import re
from collections.abc import Iterator

from qualify.base import jsonio

_LINE_END = re.compile(rb"\r\n|\n|\r(?=[^\n])")


class Splitter:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._line_start = 0
        self._searched = 0
        self._data: list[bytes] = []

    @property
    def held_bytes(self) -> int:
        return len(self._buffer)

    @property
    def ends_an_event(self) -> bool:
        """A last carriage return is held, since a line feed may follow. At the stream's end it is the blank line."""
        return self._buffer[self._line_start :] == b"\r"

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, str | None]]:
        """Yield each finished event's bytes with its data, which is None for a comment or a blank line."""
        self._buffer += chunk
        while found := _LINE_END.search(self._buffer, self._searched):
            end = found.end()
            line = bytes(self._buffer[self._line_start : found.start()]).removeprefix(b"\xef\xbb\xbf")
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            if not line or (line.startswith(b":") and self._line_start == 0):
                yield self._take(end)
            else:
                self._line_start = self._searched = end
        self._searched = max(self._line_start, len(self._buffer) - 1)

    def flush(self) -> tuple[bytes, str | None]:
        """What is left when the stream ends. Its data counts as an event only if `ends_an_event` held."""
        line = bytes(self._buffer[self._line_start :])
        if line.startswith(b"data:"):
            self._data.append(line[5:].strip())
        return self._take(len(self._buffer))

    def _take(self, end: int) -> tuple[bytes, str | None]:
        # A client raises on bytes that are not UTF-8, and written this way they are not JSON either.
        raw, data = bytes(self._buffer[:end]), b"\n".join(self._data).decode(errors="backslashreplace")
        del self._buffer[:end]
        self._line_start = self._searched = 0
        self._data = []
        return raw, data if data.strip() else None


def sse_event(data: jsonio.Json | str, name: str = "") -> bytes:
    payload = data.encode() if isinstance(data, str) else jsonio.dumps(data)
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + payload + b"\n\n"
