"""Carrying one reply from the upstream to the client, and reading it on the way."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from starlette.types import Send

from qualify.base import jsonio
from qualify.base.errors import CONNECTION_LOST, REDIRECT, TOO_LARGE, UNREACHABLE, HttpError
from qualify.base.http import retry_after_s
from qualify.base.redaction import Redactor
from qualify.base.web import hang_up
from qualify.gateway.route import PreparedRequest
from qualify.gateway.standin import ValueSwap
from qualify.upstreams.protocol import DISCONNECT, Incoming, Outgoing, Upstream
from qualify.wire import Dialect, Reply
from qualify.wire.roles import Stream
from qualify.wire.sse import EventSplitter

MAX_STREAM_BYTES = 64 * 2**20
REHEARSAL_HEADER = "x-qualify-rehearsal"


async def read_reply(incoming: Incoming, into: bytearray, most_bytes: int = Dialect.most_reply_bytes) -> bytes:
    """Read a whole reply into a buffer, and return it. Raises HttpError if it is too large."""
    async for chunk in incoming.chunks:
        into += chunk
        if len(into) > most_bytes:
            into.clear()
            raise _too_large(most_bytes)
    return bytes(into)


def _too_large(limit: int) -> HttpError:
    return HttpError(502, TOO_LARGE, f"the upstream's reply is larger than {limit // 2**20} MiB")


def check_status(status: int) -> None:
    """Raise HttpError for a redirect, or for a status that no final HTTP reply has."""
    if 300 <= status < 400:
        raise HttpError(502, REDIRECT, f"the upstream answered with a redirect ({status}), which is never followed")
    if not 200 <= status < 600:
        raise HttpError(502, "bad_status", f"the status {status} is not HTTP")


@dataclass
class Relay:
    """Sends one request upstream, passes its reply on to the client, and keeps what the reply said.

    `on_end` is called before the client can see the reply's end, so the evidence is never behind the client.
    """

    dialect: Dialect
    prepared: PreparedRequest
    redactor: Redactor
    send: Send
    headers: dict[str, str]
    on_event: Callable[[Reply], None]  # Given a stream's reply so far.
    on_end: Callable[["Relay"], None]
    swaps: Sequence[ValueSwap] = ()

    reply: Reply = field(default_factory=Reply)
    status: int | None = None
    received_headers: Mapping[str, str] = field(default_factory=dict)
    received: bytearray = field(default_factory=bytearray)  # Up to the reply's end.
    stream: Stream | None = None
    _splitter: EventSplitter = field(default_factory=EventSplitter)
    _rest: bytes = b""  # What followed the last whole event.
    was_sent: bool = False  # The request may have reached the upstream.
    ended: bool = False
    cancelled: bool = False
    _started: bool = False  # The client has been sent a status.
    _finished: bool = False  # The client has been sent all that it will get.

    async def run(self, upstream: Upstream, request: Outgoing, after: Awaitable[None]) -> None:
        """Wait for `after`, then send the request and relay its reply. The client is told of any failure."""
        try:
            await after
            self.was_sent = True
            async with upstream.open(request) as incoming:
                self.status, self.received_headers = incoming.status, incoming.headers
                check_status(incoming.status)
                if self.prepared.streamed and incoming.status < 300:  # Clients don't look at the content type.
                    await self._relay_stream(incoming)
                else:
                    await self._relay_whole(incoming)
        except HttpError as error:
            if error.code == UNREACHABLE:
                self.was_sent = False
            if error.code == DISCONNECT:
                await self._disconnect(error)
            else:
                await self.abort(error)

    def asked_wait_s(self, now_unix: float) -> float | None:
        """Return how long the upstream asked to wait before a retry, in a header or in the body of a 429."""
        asked_s = retry_after_s(self.received_headers, now_unix)
        is_in_body = asked_s is None and self.status == 429
        return self.dialect.wire.retry_after_s(bytes(self.received)) if is_in_body else asked_s

    def end(self, error: HttpError | None = None, *, cancelled: bool = False) -> None:
        """Complete `reply` and call `on_end`. Only the first call does anything."""
        if self.ended:
            return
        self.ended = True
        self.cancelled = cancelled
        if self.stream:
            if not self.stream.is_over and self._splitter.held_bytes <= self.dialect.most_reply_bytes:
                self._rest = self.dialect.read_rest(self.stream, self._splitter, self.received)
                self.received += self._rest
            self.reply = self.stream.finish()
        if error:
            self.reply.error, self.reply.error_code = error.message, error.code
        self.on_end(self)

    async def abort(self, error: HttpError) -> None:
        """End the attempt, and tell the client why in whatever way is still open."""
        was_whole = self.ended
        wire = self.dialect.wire
        self.end(error)
        body = self.redactor.data(wire.error_event(error) if self._started else jsonio.dumps(wire.error_body(error)))
        if not self._started:
            retry = {} if error.code in (UNREACHABLE, CONNECTION_LOST) else {"x-should-retry": "false"}
            await self._start(error.status, {"content-type": "application/json", **retry})
        await self._finish(b"" if was_whole and self.stream and not self.cancelled else body)

    async def _disconnect(self, error: HttpError) -> None:
        """End the attempt, and break the client's connection partway through the reply."""
        self.end(error)
        if not self._started:
            part = self._for_client(bytes(self.received))
            promised_bytes = 2 * len(part) + 1  # More than will come, so that the client sees the break.
            await self._start(self.status or 200, {**self.received_headers, "content-length": str(promised_bytes)})
            await self.send({"type": "http.response.body", "body": part, "more_body": True})
        self._finished = True
        await hang_up(self.send)

    async def _relay_whole(self, incoming: Incoming) -> None:
        data = await read_reply(incoming, self.received, self.dialect.most_reply_bytes)
        self.reply = self.dialect.read(data)
        if incoming.status >= 300:
            data = self.redactor.error_body(data)
            self.reply.error = f"HTTP {incoming.status}: {self.reply.error or 'no reason given'}"
        self.received[:] = data
        self.end()
        data = self._for_client(data)
        await self._start(incoming.status, {**incoming.headers, "content-length": str(len(data))})
        await self._finish(data)

    async def _relay_stream(self, incoming: Incoming) -> None:
        self.stream = self.dialect.stream()
        splitter = self._splitter
        total = 0
        self.stream.choices = self.prepared.choices
        await self._start(incoming.status, incoming.headers)
        async for chunk in incoming.chunks:
            passed = b"".join(self._read_event(self.stream, *event) for event in splitter.feed(chunk))
            total += len(chunk)
            if total > MAX_STREAM_BYTES:
                raise _too_large(MAX_STREAM_BYTES)
            if splitter.held_bytes > self.dialect.most_reply_bytes:
                raise _too_large(self.dialect.most_reply_bytes)
            if passed:
                await self.send({"type": "http.response.body", "body": passed, "more_body": True})
        self.end()
        await self._finish(self._for_client(self._rest or splitter.flush()[0]))

    def _read_event(self, stream: Stream, raw: bytes, data: str | None) -> bytes:
        """Fold one event into the reply, and return what the client gets of it."""
        if not self.ended:
            self.received += raw
        if data is not None and not self.ended:
            usage_only = stream.feed(data)
            self.on_event(stream.reply)
            if stream.is_over:
                self.end()
            elif usage_only and self.prepared.hide_usage:
                return b""
        return self._for_client(raw)

    def _for_client(self, data: bytes) -> bytes:
        """Return the data without the values that the client must not see."""
        for swap in self.swaps:
            data = swap.hide(data, self.dialect)
        return data

    async def _start(self, status: int, headers: Mapping[str, str]) -> None:
        self._started = True
        raw = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in {**headers, **self.headers}.items()]
        await self.send({"type": "http.response.start", "status": status, "headers": raw})

    async def _finish(self, data: bytes) -> None:
        if not self._finished:
            self._finished = True
            await self.send({"type": "http.response.body", "body": data})
