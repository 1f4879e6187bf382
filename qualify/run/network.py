"""How a run's own parts reach its servers: over loopback sockets, or by calling the same apps directly."""

import itertools
import socket
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import anyio
import httpx
from starlette.types import ASGIApp, Message

from qualify.base.http import http_client
from qualify.base.web import DIRECT, Server


class WholeResponse(NamedTuple):
    """A whole HTTP response."""

    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


class Listening(Protocol):
    """An app that is being served at a URL."""

    url: str

    async def close(self) -> int:
        """Stop serving, and return how many handlers were still running."""


async def listen_on_socket(app: ASGIApp, listener: socket.socket | None = None) -> Listening:
    server = Server(app, listener)
    with anyio.CancelScope(shield=True):
        await server.start()
    return server


class Network:
    """How a run's own parts send requests. This kind sends them all over sockets."""

    is_direct = False

    def __init__(self, mounts: Mapping[str, httpx.AsyncBaseTransport] | None = None) -> None:
        self.http = http_client(mounts=mounts)

    def serve_directly(self, app: ASGIApp) -> Listening | None:
        """Serve an app that no other process needs without a socket. Return None if this network can't."""
        return None

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> WholeResponse:
        response = await self.http.post(url, content=body, headers=headers)
        return WholeResponse(response.status_code, response.headers.raw, response.content)


class DirectNetwork(Network, httpx.AsyncBaseTransport):
    """A network that calls the run's own apps directly, since sockets would be most of a trial's cost.

    Every request still goes through the app's routing, keys and limits. Child processes still get sockets.
    """

    is_direct = True

    def __init__(self) -> None:
        self._apps: dict[str, ASGIApp] = {}
        self._numbers = itertools.count()
        super().__init__({"http://*.invalid": self})

    def serve_directly(self, app: ASGIApp) -> Listening:
        host = f"app-{next(self._numbers)}.invalid"
        self._apps[host] = app
        return _DirectApp(f"http://{host}", host, self._apps)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        received = await self._call(request.url.host, request.url.path, request.headers.raw, request.content)
        return httpx.Response(received.status, headers=received.headers, stream=httpx.ByteStream(received.body))

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> WholeResponse:
        _, _, host, path = url.split("/", 3)
        if not host.endswith(".invalid"):
            return await super().post(url, headers, body)
        return await self._call(host, f"/{path}", [(k.encode(), v.encode()) for k, v in headers.items()], body)

    async def _call(self, host: str, path: str, headers: list[tuple[bytes, bytes]], body: bytes) -> WholeResponse:
        """Give an app one POST as an ASGI server would, and collect its response."""
        lowered = [(name.lower(), value) for name, value in headers]
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": lowered, DIRECT: True}
        unread: list[Message] = [{"type": "http.request", "body": body}]
        sent: list[Message] = []

        async def receive() -> Message:
            return unread.pop()

        async def send(message: Message) -> None:
            sent.append(message)

        await self._apps[host](scope, receive, send)
        if not sent:
            raise httpx.ReadError("the app gave no response")
        return WholeResponse(
            sent[0]["status"], sent[0]["headers"], b"".join(part.get("body", b"") for part in sent[1:])
        )


class _DirectApp:
    """An app that a DirectNetwork serves, until it is closed."""

    def __init__(self, url: str, host: str, apps: dict[str, Any]) -> None:
        self.url = url
        self._host = host
        self._apps = apps

    async def close(self) -> int:
        del self._apps[self._host]
        return 0
