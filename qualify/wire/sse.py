"""Server-sent events: writing one, and cutting a stream into them without changing a byte of it."""

import re
from collections.abc import Iterator

from qualify.base import jsonio

_LINE_END = re.compile(rb"\r\n|\n|\r(?=[^\n])")  # A last \r is not yet a line's end: \n may follow.
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class EventSplitter:
    """Cuts a stream of bytes into server-sent events, however the bytes are chunked."""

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
        """Whether the bytes that are held make a whole event if the stream ends here.

        A last carriage return is held, since a line feed may follow. At the stream's end it is the blank line.
        """
        return self._buffer[self._line_start :] == b"\r"

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, str | None]]:
        """Yield each finished event's bytes with its data, which is None for a comment or a blank line."""
        self._buffer += chunk
        while found := _LINE_END.search(self._buffer, self._searched):
            end = found.end()
            line = bytes(self._buffer[self._line_start : found.start()]).removeprefix(_BYTE_ORDER_MARK)
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            if not line or (line.startswith(b":") and self._line_start == 0):
                yield self._take(end)
            else:
                self._line_start = self._searched = end
        self._searched = max(self._line_start, len(self._buffer) - 1)

    def flush(self) -> tuple[bytes, str | None]:
        """Return the bytes and the data that are left when the stream ends.

        The data counts as an event only if `ends_an_event` held.
        """
        line = bytes(self._buffer[self._line_start :])
        if line.startswith(b"data:"):
            self._data.append(line[5:].strip())
        return self._take(len(self._buffer))

    def _take(self, end: int) -> tuple[bytes, str | None]:
        """Remove one event from the buffer, and return its bytes and its data."""
        # A client raises on bytes that are not UTF-8, and written this way they are not JSON either.
        data = b"\n".join(self._data).decode(errors="backslashreplace")
        raw = bytes(self._buffer[:end])
        del self._buffer[:end]
        self._line_start = self._searched = 0
        self._data = []
        return raw, data if data.strip() else None


def sse_event(data: jsonio.Json | str, name: str = "") -> bytes:
    """Return the bytes of one server-sent event."""
    payload = data.encode() if isinstance(data, str) else jsonio.dumps(data)
    name_line = f"event: {name}\n".encode() if name else b""
    return name_line + b"data: " + payload + b"\n\n"
