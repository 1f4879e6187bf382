"""Serving HTTP."""

import asyncio
import socket
import zlib
from collections.abc import Mapping
from typing import Any, TypeVar, cast

import anyio
import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.text import one_line

MAX_REQUEST_BYTES = 16 * 2**20
_ZLIB_ENCODINGS = ("gzip", "x-gzip", "deflate")

DIRECT = "qualify.direct"  # In the scope of a request that came by no socket, so its client can't hang up.

T = TypeVar("T")


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(jsonio.dumps(body), status, headers, "application/json")


def error_response(error: HttpError, body: jsonio.Json, headers: Mapping[str, str] | None = None) -> Response:
    """Return an error as JSON, with a header that tells SDKs not to try again."""
    return json_response(body, error.status, {"x-should-retry": "false", **(headers or {})})


def authenticate(key: str, names_by_key: Mapping[str, T]) -> T:
    """Return whom a key was issued to, or raise a 401."""
    if key not in names_by_key:
        raise HttpError(401, "invalid_api_key", "send a key of this run as 'Authorization: Bearer KEY'")
    return names_by_key[key]


async def read_body(request: Request, limit: int = MAX_REQUEST_BYTES) -> bytes:
    """Return a request's body, decompressed. The limit holds both before and after decompressing."""
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", *_ZLIB_ENCODINGS):
        message = f"the request body is encoded as {one_line(encoding, 40)}: send it as gzip, deflate or uncompressed"
        raise HttpError(415, "invalid_json", message)
    body = await _receive_body(request, limit)
    return _inflated(body, limit) if encoding in _ZLIB_ENCODINGS else body


def _too_large(limit: int) -> HttpError:
    return HttpError(400, "too_large", f"the request is larger than {limit // 2**20} MiB")


def _inflated(body: bytes, limit: int) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # It takes either header.
    try:
        inflated = inflater.decompress(body, limit + 1)
    except zlib.error as error:
        raise HttpError(400, "invalid_json", f"the request body can't be decompressed: {error}") from None
    if len(inflated) > limit:
        raise _too_large(limit)
    if not inflater.eof or inflater.unused_data:
        raise HttpError(400, "invalid_json", "the request body is not one whole compressed stream")
    return inflated


async def _receive_body(request: Request, limit: int) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    body = bytearray()
    while True:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HttpError(400, "client_gone", "the client left before its request was read")
        body += message.get("body", b"")
        if len(body) > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return bytes(body)


async def read_json(request: Request, limit: int = MAX_REQUEST_BYTES) -> jsonio.Json:
    return parse_json(await read_body(request, limit))


def parse_json(body: bytes) -> jsonio.Json:
    """Parse a request's body as a JSON object, or raise a 400. An empty body is an empty object."""
    try:
        return jsonio.load_object(body or b"{}", strict=True)
    except ValueError as error:
        raise HttpError(400, "invalid_json", f"the request body can't be read: {error}") from None


class ClientWatch:
    """Cancels its block when the client hangs up. Enter it after the request's body has been read."""

    def __init__(self, request: Request) -> None:
        self.gone = False
        self.scope = anyio.CancelScope()
        self._request = request

    def __enter__(self) -> "ClientWatch":
        self._task = None if DIRECT in self._request.scope else asyncio.ensure_future(self._watch())
        self.scope.__enter__()
        return self

    def __exit__(self, *exception: Any) -> bool:
        if self._task:
            self._task.cancel()
        return bool(self.scope.__exit__(*exception))

    async def _watch(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self.gone = True
        self.scope.cancel()


async def hang_up(send: Send) -> None:
    """Close the connection in the middle of a reply, for which ASGI has no message. A ClientWatch ends the wait."""
    cast(Any, send).__self__.transport.close()
    await anyio.sleep_forever()


class _Http1(H11Protocol):
    """Serves a request that offers an upgrade as plain HTTP/1.1. Uvicorn's faster parser would drop its body."""

    def _unsupported_upgrade_warning(self) -> None:
        """Java's client offers one with every request, and declining it is nothing to warn about."""


class Server:
    """Uvicorn on a socket of ours, without its signal handlers and polling loops."""

    def __init__(self, app: ASGIApp, listener: socket.socket | None = None) -> None:
        self._socket = listener or listen()
        host, port = self._socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=_Http1,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=3600,  # Closing an idle connection races with a client that is reusing it.
        )
        config.load()
        self._uvicorn = uvicorn.Server(config)
        self._uvicorn.lifespan = config.lifespan_class(config)

    async def start(self) -> None:
        await self._uvicorn.startup(sockets=[self._socket])

    async def close(self) -> int:
        """Stop listening and hang up. Returns how many handlers were still running after that."""
        state = self._uvicorn.server_state
        for server in self._uvicorn.servers:
            server.close()
        for grace_s in (0.05, 0.3):  # First let replies that are ready go out.
            if state.tasks:
                await asyncio.wait(state.tasks, timeout=grace_s)
            for connection in list(state.connections):
                connection.transport.abort()
        await asyncio.sleep(0)  # Sockets close on the loop's next pass.
        stuck = [task for task in state.tasks if not task.done()]
        for task in stuck:
            task.cancel()
        return len(stuck)


def listen(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    """Return a listening socket. With port 0, the system picks a free one."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Accepted sockets inherit this. Without it a reply's head and body are 40 ms apart.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
