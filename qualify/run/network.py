"""How a run's own parts reach its servers: over loopback sockets, or by calling the same apps directly."""

import itertools
import socket
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import anyio
import httpx2
from starlette.types import ASGIApp, Message

from qualify.gateway.upstream import NoCookies, http_client
from qualify.web import DIRECT, Server


class Received(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


class Listening(Protocol):
    url: str

    async def close(self) -> int: ...


class Network:
    def __init__(self) -> None:
        self.http = self._client()

    def _client(self) -> httpx2.AsyncClient:
        return http_client(loopback=True)

    async def serve(self, app: ASGIApp, listener: socket.socket | None = None) -> Listening:
        server = Server(app, listener)
        with anyio.CancelScope(shield=True):
            await server.start()
        return server

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Received:
        response = await self.http.post(url, content=body, headers=headers)
        return Received(response.status_code, response.headers.raw, response.content)


class DirectNetwork(Network, httpx2.AsyncBaseTransport):
    """For trials with no child process, where sockets between our own parts would be most of the cost.

    Every request still goes through the app's routing, keys and limits. The upstream is always reached by socket.
    """

    def __init__(self) -> None:
        self._apps: dict[str, ASGIApp] = {}
        self._numbers = itertools.count()
        super().__init__()

    def _client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=self, trust_env=False, cookies=NoCookies())

    async def serve(self, app: ASGIApp, listener: socket.socket | None = None) -> Listening:
        host = f"app-{next(self._numbers)}.invalid"
        self._apps[host] = app
        return _Registered(f"http://{host}", host, self._apps)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        received = await self._call(request.url.host, request.url.path, request.headers.raw, request.content)
        return httpx2.Response(received.status, headers=received.headers, stream=httpx2.ByteStream(received.body))

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Received:
        _, _, host, path = url.split("/", 3)
        return await self._call(host, f"/{path}", [(k.encode(), v.encode()) for k, v in headers.items()], body)

    async def _call(self, host: str, path: str, headers: list[tuple[bytes, bytes]], body: bytes) -> Received:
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
            raise httpx2.ReadError("the app gave no response")
        return Received(sent[0]["status"], sent[0]["headers"], b"".join(part.get("body", b"") for part in sent[1:]))


class _Registered:
    def __init__(self, url: str, host: str, apps: dict[str, Any]) -> None:
        self.url, self._host, self._apps = url, host, apps

    async def close(self) -> int:
        del self._apps[self._host]
        return 0
