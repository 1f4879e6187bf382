"""Sending a report to the run's gateway, and waiting for its answer."""

import _socket  # Not `socket`, which some libraries patch, and which takes longer to import than all of the observer.
import atexit
import json
import os
from contextlib import suppress
from typing import Any

from .settings import ObserverSettings


class StoppedByQualify(RuntimeError):
    """Raised in the crew in place of something that the run could not allow, or could not record."""


class GatewayLink:
    """Posts JSON to the gateway. Each report has a connection to itself while it waits, so any thread may send one."""

    def __init__(self, settings: ObserverSettings) -> None:
        self._settings = settings
        self._idle: list[tuple[_socket.socket, int]] = []  # Each with its inode.
        atexit.register(self._close)
        os.register_at_fork(after_in_child=self._close)

    def post(self, path: str, report: dict[str, Any]) -> dict[str, Any]:
        """Return the gateway's answer. Raises StoppedByQualify if it refuses the report, or is gone."""
        body = json.dumps(report).encode()
        head = (
            f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {self._settings.key}\r\n"
            f"content-length: {len(body)}\r\n\r\n"
        )
        try:
            status, answer = self._exchange(head.encode() + body)
        except ConnectionError as error:
            raise StoppedByQualify(f"qualify's gateway can't be reached: {error}") from None
        if status != 200:
            raise StoppedByQualify(f"qualify: {answer['error']['message']}")
        return answer

    def _exchange(self, request: bytes) -> tuple[int, dict[str, Any]]:
        connection = self._take_idle() or self._connect()
        try:
            connection.sendall(request)
            reply = _read_reply(connection)
        except BaseException:
            connection.close()
            raise
        self._idle.append((connection, os.fstat(connection.fileno()).st_ino))
        return reply

    def _take_idle(self) -> _socket.socket | None:
        """Return an idle connection, if one is left. The crew may have closed its descriptor, and reused the number."""
        with suppress(IndexError):
            while True:
                connection, inode = self._idle.pop()
                with suppress(OSError):
                    if os.fstat(connection.fileno()).st_ino == inode:
                        return connection
                connection.detach()
        return None

    def _connect(self) -> _socket.socket:
        connection = _socket.socket(_socket.AF_INET, _socket.SOCK_STREAM)
        try:
            connection.settimeout(None)  # Whatever default the crew has set. The run has a deadline of its own.
            connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            connection.connect(("127.0.0.1", self._settings.port))
        except OSError:
            connection.close()
            raise
        return connection

    def _close(self) -> None:
        while connection := self._take_idle():
            connection.close()


def _read_reply(connection: _socket.socket) -> tuple[int, dict[str, Any]]:
    """Read one HTTP reply of the gateway's, which always has a content-length. Return its status and its JSON."""
    received = bytearray()

    def receive() -> None:
        chunk = connection.recv(2**16)
        if not chunk:
            raise ConnectionError("it hung up")
        received.extend(chunk)

    while b"\r\n\r\n" not in received:
        receive()
    head = received.partition(b"\r\n\r\n")[0]
    length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
    while len(received) < len(head) + 4 + length:
        receive()
    return int(head.split()[1]), json.loads(received[-length:])
