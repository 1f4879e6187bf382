"""The raw arm's only intermediary: it holds the key and records, and has no budget and no rules."""

from collections.abc import AsyncIterator
from contextlib import suppress

import httpx2
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from qualify.gateway.relay import MAX_STREAM_BYTES, broken
from qualify.gateway.upstream import Upstream
from qualify.jsonio import Json
from qualify.web import HttpError, authenticate, read_body
from qualify.wire import APIS_BY_PATH, Api, Reply
from qualify.wire.sse import Splitter


class ByteRelay:
    def __init__(self, upstream: Upstream, key: str) -> None:
        self.calls: list[Json] = []
        self._upstream, self._names = upstream, {key: "raw"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            authenticate(request, self._names)
            await self._relay(request, await read_body(request), send)
        except HttpError as error:
            await error.response()(scope, receive, send)

    async def _relay(self, request: Request, data: bytes, send: Send) -> None:
        path, seen, response = request.scope["path"], bytearray(), None

        async def body(response: httpx2.Response) -> AsyncIterator[bytes]:
            with suppress(httpx2.HTTPError):  # The client sees the reply stop short, as it would without us.
                async for chunk in response.aiter_bytes():
                    seen.extend(chunk if len(seen) < MAX_STREAM_BYTES else b"")
                    yield self._upstream.redactor.data(chunk)

        try:
            async with self._upstream.open(request.method, path.removeprefix("/v1"), data, request.headers) as response:
                relayed = StreamingResponse(body(response), response.status_code)
                relayed.raw_headers += self._upstream.relayed_headers(response)
                await relayed(request.scope, request.receive, send)
        except httpx2.HTTPError as error:
            raise broken(error) from None
        finally:
            if path in APIS_BY_PATH:
                reply = _read(APIS_BY_PATH[path], bytes(seen))
                completed = response is not None and response.is_success and reply.error is None
                usage = reply.usage._asdict() if reply.usage else None
                self.calls.append({"completed": completed, "usage": usage, "tools": [c.name for c in reply.tool_calls]})


def _read(api: Api, data: bytes) -> Reply:
    if data.lstrip().startswith(b"{"):
        return api.read(data)
    stream, splitter = api.stream(), Splitter()
    for _, event in [*splitter.feed(data), splitter.flush()]:
        if event is not None:
            stream.feed(event)
    return stream.finish()
