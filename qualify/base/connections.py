"""Reusing HTTP connections at a cost that does not grow with their number."""

from collections.abc import AsyncIterator, Callable
from functools import partial

import httpx


class ConnectionStack(httpx.AsyncBaseTransport):
    """Gives each request in flight a pool of its own, and reuses the one that was freed last.

    One pool for all would poll every idle connection at the start and the end of each request.
    """

    def __init__(self, make_pool: Callable[[], httpx.AsyncBaseTransport]) -> None:
        self._make_pool = make_pool
        self._pools = [make_pool()]
        self._idle = list(self._pools)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._idle:
            pool = self._idle.pop()
        else:
            pool = self._make_pool()
            self._pools.append(pool)
        try:
            response = await pool.handle_async_request(request)
        except BaseException:
            self._idle.append(pool)
            raise
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _WatchedStream(response.stream, partial(self._idle.append, pool))
        return response

    async def aclose(self) -> None:
        for pool in self._pools:
            await pool.aclose()


class _WatchedStream(httpx.AsyncByteStream):
    """A response's body, which says when it has been closed."""

    def __init__(self, stream: httpx.AsyncByteStream, on_close: Callable[[], None]) -> None:
        self._stream = stream
        self._on_close = on_close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            self._on_close()
