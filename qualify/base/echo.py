"""Writing to stdout and stderr without ever waiting for their reader, who must not be able to hold up a deadline."""

import os
import threading
from collections import deque
from contextlib import suppress

MOST_QUEUED_BYTES = 2**24

_queue: deque[tuple[int, bytes]] = deque()
_changed = threading.Condition()
_queued_bytes = 0
_writer: threading.Thread | None = None


def echo(descriptor: int, data: bytes) -> None:
    """Queue data for a background thread to write. It is dropped if a stalled reader has let the queue fill."""
    global _queued_bytes, _writer
    with _changed:
        if _queued_bytes < MOST_QUEUED_BYTES:
            _queue.append((descriptor, data))
            _queued_bytes += len(data)
            _changed.notify_all()
        if _writer is None:
            _writer = threading.Thread(target=_write_forever, daemon=True)
            _writer.start()


def flush(timeout_s: float | None = None) -> None:
    """Wait until everything that is queued has been written."""
    with _changed:
        _changed.wait_for(lambda: not _queue, timeout_s)


def _write_forever() -> None:
    global _queued_bytes
    while True:
        with _changed:
            _changed.wait_for(lambda: _queue)
            descriptor, data = _queue[0]
        with suppress(OSError):
            while data:
                data = data[os.write(descriptor, data) :]
        with _changed:
            _queued_bytes -= len(_queue.popleft()[1])
            _changed.notify_all()
