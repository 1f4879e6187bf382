"""The raw arm's only intermediary. It changes no byte of a request or a reply, and yet each call is counted and paid.

The gateway admits, reserves and records each of its calls. But the upstream gets the client's own request, and not the
gateway's version of it, and the client gets the upstream's reply directly, while the gateway only reads a copy.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from qualify.base.jsonio import Json
from qualify.base.web import read_body
from qualify.gateway.callers import Caller
from qualify.gateway.relay import MAX_STREAM_BYTES
from qualify.gateway.server import Gateway
from qualify.run.setup import Setup
from qualify.upstreams.protocol import Incoming, Outgoing, Upstream
from qualify.wire import Dialect

LONGEST_REPLY_TOKENS = 2**17  # Taken to be the most that a model writes in one reply.


@dataclass
class _Exchange:
    """One request of the client's, and the reply to it."""

    scope: Scope
    receive_from_client: Receive
    send_to_client: Send
    request: list[Message] = field(default_factory=list)
    reply: bytearray = field(default_factory=bytearray)
    status: int | None = None  # The upstream's, once it has answered.

    async def receive(self) -> Message:
        """Read from the client for the gateway, and keep a copy."""
        message = await self.receive_from_client()
        self.request.append(message)
        return message

    async def send(self, message: Message) -> None:
        """Pass on the gateway's own reply, such as a refusal, but only if the upstream has not answered."""
        if self.status is None:
            await self.send_to_client(message)

    async def request_body(self) -> bytes:
        """Return the body as the client sent it."""
        messages = iter(self.request)

        async def receive_again() -> Message:
            return next(messages)

        return await read_body(Request(self.scope, receive_again))

    async def start_reply(self, incoming: Incoming) -> None:
        self.status = incoming.status
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in incoming.headers.items()]
        await self.send_to_client({"type": "http.response.start", "status": incoming.status, "headers": headers})

    async def share(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Pass each chunk of a reply to the gateway and then to the client.

        In that order, a call has ended in the gateway before its client can hang up.
        """
        async for chunk in chunks:
            if len(self.reply) < MAX_STREAM_BYTES:
                self.reply += chunk
            yield chunk
            await self.send_to_client({"type": "http.response.body", "body": chunk, "more_body": True})


_exchange: ContextVar[_Exchange] = ContextVar("exchange")  # The one that the current task is serving.


class _VerbatimUpstream:
    """Stands between the gateway and an upstream, and connects that upstream with the client itself."""

    def __init__(self, inner: Upstream, on_end: Callable[[Dialect, _Exchange], None]) -> None:
        self._inner, self._on_end = inner, on_end

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[Incoming]:
        exchange = _exchange.get()
        if request.data is not None:
            request = replace(request, data=await exchange.request_body())
        try:
            async with self._inner.open(request) as incoming:
                await exchange.start_reply(incoming)
                yield incoming._replace(chunks=exchange.share(incoming.chunks))
        finally:
            if request.address.dialect:
                self._on_end(request.address.dialect, exchange)

    async def close(self) -> None:
        await self._inner.close()


class ByteRelay:
    """An ASGI app for one raw arm. The gateway records its calls under the arm's name."""

    def __init__(self, gateway: Gateway, setup: Setup, arm: str, shared_key: str) -> None:
        self.calls: list[Json] = []
        verbatim = setup.wrapped(lambda upstream: _VerbatimUpstream(upstream, self._note_call))
        self._gateway = gateway
        self._shared_key = shared_key.encode()
        longest = 0 if setup.rehearsal else LONGEST_REPLY_TOKENS
        caller = Caller(arm, verbatim.route, verbatim.routes, verbatim_reply_tokens=longest)
        self._own_key = gateway.issue_key(caller).encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = _Exchange(scope, receive, send)
        _exchange.set(exchange)
        await self._gateway(self._with_own_key(scope), exchange.receive, exchange.send)
        if exchange.status is not None:
            await send({"type": "http.response.body", "body": b""})

    def _with_own_key(self, scope: Scope) -> Scope:
        """Swap the key that all arms share for this arm's own, since the gateway tells callers apart by key."""
        headers = [(name, value.replace(self._shared_key, self._own_key)) for name, value in scope["headers"]]
        query = scope["query_string"].replace(self._shared_key, self._own_key)
        return {**scope, "headers": headers, "query_string": query}

    def _note_call(self, dialect: Dialect, exchange: _Exchange) -> None:
        reply = dialect.read(bytes(exchange.reply), streamed=not exchange.reply.lstrip().startswith(b"{"))
        completed = exchange.status is not None and 200 <= exchange.status < 300 and reply.error is None
        usage = reply.usage._asdict() if reply.usage else None
        self.calls.append({"completed": completed, "usage": usage, "tools": [call.name for call in reply.tool_calls]})
