"""Carrying one reply from the upstream to the client, and reading it on the way."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

import httpx2
from starlette.requests import Request
from starlette.types import Send

from qualify import jsonio
from qualify.gateway.route import Prepared
from qualify.gateway.standin import Swap
from qualify.gateway.upstream import NEVER_LEFT, Upstream
from qualify.web import HttpError, sse
from qualify.wire import Api, Reply
from qualify.wire.common import Stream
from qualify.wire.sse import Splitter

MAX_REPLY_BYTES = 16 * 2**20  # A plain reply, or one event of a stream.
MAX_STREAM_BYTES = 64 * 2**20

REHEARSAL_HEADER = "x-qualify-rehearsal"


async def read_reply(response: httpx2.Response) -> bytes:
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            raise _too_large(MAX_REPLY_BYTES)
    return bytes(data)


def _too_large(limit: int) -> HttpError:
    return HttpError(502, "reply_too_large", f"the upstream's reply is larger than {limit // 2**20} MiB")


def check_status(response: httpx2.Response) -> None:
    if 300 <= response.status_code < 400:
        message = f"the upstream answered with a redirect ({response.status_code}), which is never followed"
        raise HttpError(502, "redirect", message)
    if not 200 <= response.status_code < 600:
        raise HttpError(502, "bad_status", f"the status {response.status_code} is not HTTP")


def broken(error: httpx2.HTTPError) -> HttpError:
    detail = str(error) or type(error).__name__
    if isinstance(error, NEVER_LEFT):
        return HttpError(502, "unreachable", f"the upstream is unreachable: {detail}")
    return HttpError(502, "connection_lost", f"the connection to the upstream broke: {detail}")


@dataclass
class Relay:
    """`on_end` is called before the client can see the reply's end, so the evidence is never behind the client."""

    upstream: Upstream
    api: Api
    prepared: Prepared
    request: Request
    send: Send
    headers: dict[str, str]
    on_model: Callable[[list[str]], None]
    on_end: Callable[["Relay"], None]
    swap: Swap | None = None

    reply: Reply = field(default_factory=Reply)
    status: int | None = None
    received_headers: Mapping[str, str] = field(default_factory=dict)
    left: bool = False
    ended: bool = False
    cancelled: bool = False
    _stream: Stream | None = None
    _started: bool = False
    _finished: bool = False

    async def run(self, after: Awaitable[None]) -> None:
        try:
            await after
            self.left = True
            async with self.upstream.open("POST", self.api.path, self.prepared.data, self.request.headers) as response:
                self.status, self.received_headers = response.status_code, dict(response.headers.items())
                check_status(response)
                kind = self.received_headers.get("content-type", "")
                if self.prepared.streamed and response.is_success and "json" not in kind and "html" not in kind:
                    await self._streamed(response)
                else:
                    await self._plain(response)
        except httpx2.HTTPError as error:
            self.left = not isinstance(error, NEVER_LEFT)
            await self.abort(broken(error))
        except HttpError as error:
            await self.abort(error)

    def end(self, error: HttpError | None = None, *, cancelled: bool = False) -> None:
        if self.ended:
            return
        self.ended, self.cancelled = True, cancelled
        if self._stream:
            self.reply = self._stream.finish()
        if error:
            self.reply.error, self.reply.error_code = error.message, error.code
        self.on_end(self)

    async def abort(self, error: HttpError) -> None:
        """End the attempt, and tell the client why in whatever way is still open."""
        was_whole = self.ended
        self.end(error)
        body = self.upstream.redactor.data(sse(error.body) if self._started else jsonio.dumps(error.body))
        if not self._started:
            retry = [] if error.code in ("unreachable", "connection_lost") else [(b"x-should-retry", b"false")]
            await self._start(error.status, [(b"content-type", b"application/json"), *retry])
        await self._finish(b"" if was_whole and self._stream and not self.cancelled else body)

    async def _plain(self, response: httpx2.Response) -> None:
        data = self.upstream.redactor.data(await read_reply(response))
        self.reply = self.api.read(data)
        if not response.is_success:
            data = self.upstream.redactor.error(data.decode("latin-1")).encode("latin-1")
            self.reply.error = f"HTTP {response.status_code}: {self.reply.error or 'no reason given'}"
        self.end()
        data = self.swap.hide(data) if self.swap else data
        length = (b"content-length", str(len(data)).encode())
        await self._start(response.status_code, [*self.upstream.relayed_headers(response), length])
        await self._finish(data)

    async def _streamed(self, response: httpx2.Response) -> None:
        self._stream, splitter, total = self.api.stream(), Splitter(), 0
        await self._start(response.status_code, self.upstream.relayed_headers(response))
        async for chunk in response.aiter_bytes():
            passed = b"".join(self._read(self._stream, *event) for event in splitter.feed(chunk))
            total += len(chunk)
            if total > MAX_STREAM_BYTES or splitter.held_bytes > MAX_REPLY_BYTES:
                raise _too_large(MAX_STREAM_BYTES if total > MAX_STREAM_BYTES else MAX_REPLY_BYTES)
            if passed:
                await self.send({"type": "http.response.body", "body": passed, "more_body": True})
        rest = self._read(self._stream, *splitter.flush())
        self.end()
        await self._finish(rest)

    def _read(self, stream: Stream, raw: bytes, data: str | None) -> bytes:
        """Fold one event into the reply, and return what the client gets of it."""
        if data is not None and not self.ended:
            usage_only = stream.feed(self.upstream.redactor.text(data))
            self.on_model(stream.reply.models)
            if stream.done or stream.reply.error is not None:
                self.end()
            elif usage_only and self.prepared.hide_usage:
                return b""
        return self.upstream.redactor.data(self.swap.hide(raw) if self.swap else raw)

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self._started = True
        ours = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        theirs = [(name, value) for name, value in headers if name.decode("latin-1") not in self.headers]
        await self.send({"type": "http.response.start", "status": status, "headers": theirs + ours})

    async def _finish(self, data: bytes) -> None:
        if not self._finished:
            self._finished = True
            await self.send({"type": "http.response.body", "body": data})
