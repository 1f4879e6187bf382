"""The raw arm's only intermediary: it holds the key and records, and has no budget and no rules."""

from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from qualify.base.clock import Clock
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.base.web import authenticate, error_response, read_body
from qualify.gateway.relay import MAX_STREAM_BYTES
from qualify.gateway.routes import Routes
from qualify.upstreams.protocol import Incoming, Outgoing
from qualify.wire import locate


class ByteRelay:
    def __init__(self, routes: Routes, key: str, clock: Clock) -> None:
        self.calls: list[Json] = []
        self._routes, self._names, self._clock = routes, {key: "raw"}, clock

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        address = locate(request.method, scope["path"], request.headers, request.query_params)
        try:
            authenticate(address.wire.client_key(request.headers, request.query_params), self._names)
            outgoing = Outgoing(request.method, address, await read_body(request), request.headers, self._clock.unix())
            await self._relay(outgoing, request, send)
        except HttpError as error:
            await error_response(error, address.wire.error_body(error))(scope, receive, send)

    async def _relay(self, outgoing: Outgoing, request: Request, send: Send) -> None:
        seen, incoming = bytearray(), None

        async def body(incoming: Incoming) -> AsyncIterator[bytes]:
            with suppress(HttpError):  # The client sees the reply stop short, as it would without us.
                async for chunk in incoming.chunks:
                    seen.extend(chunk if len(seen) < MAX_STREAM_BYTES else b"")
                    yield chunk

        try:
            async with self._routes.source(outgoing.address.wire).upstream.open(outgoing) as incoming:
                await StreamingResponse(body(incoming), incoming.status, incoming.headers)(
                    request.scope, request.receive, send
                )
        finally:
            if dialect := outgoing.address.dialect:
                reply = dialect.read(bytes(seen), streamed=not seen.lstrip().startswith(b"{"))
                completed = incoming is not None and 200 <= incoming.status < 300 and reply.error is None
                usage = reply.usage._asdict() if reply.usage else None
                self.calls.append({"completed": completed, "usage": usage, "tools": [c.name for c in reply.tool_calls]})
