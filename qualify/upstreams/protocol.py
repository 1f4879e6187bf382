"""What the gateway needs of anything that answers calls."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import anyio

from qualify.base.errors import HttpError
from qualify.wire import Address

DISCONNECT = "disconnect"  # The client's own connection is to break, where the reply does.
KEPT_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")  # They change what a client does.


@dataclass(frozen=True)
class Outgoing:
    """A request on its way to an upstream."""

    method: str
    address: Address
    data: bytes | None
    client_headers: Mapping[str, str]
    sent_at: float  # Unix time.


class Incoming(NamedTuple):
    """An upstream's reply, whose body is still to be read."""

    status: int
    headers: Mapping[str, str]  # In lower case, and only those that may be passed on to a client.
    chunks: AsyncIterator[bytes]


class Upstream(Protocol):
    """Anything that answers calls: a provider, the scripted model, a recorded reply or a fault.

    Opening and reading raise HttpError. Only the code UNREACHABLE says that no byte of the request left.
    """

    def open(self, request: Outgoing) -> AbstractAsyncContextManager[Incoming]:
        """Send a request. Its reply can be read inside the context."""

    async def close(self) -> None:
        """Give up idle connections. It may be opened again."""


class FixedReply:
    """An upstream that has its reply already. After the body it ends, breaks with an error, or says no more."""

    def __init__(
        self,
        status: int | None,
        headers: Mapping[str, str],
        body: bytes,
        error: HttpError | None = None,
        *,
        hangs: bool = False,
    ) -> None:
        self._status = status  # None if no reply begins.
        self._headers = headers
        self._body = body
        self._error = error
        self._hangs = hangs

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[Incoming]:
        if self._status is None:
            await self._end()
        yield Incoming(self._status or 502, self._headers, self._chunks())

    async def _chunks(self) -> AsyncIterator[bytes]:
        yield self._body
        await self._end()

    async def _end(self) -> None:
        if self._hangs:
            await anyio.sleep_forever()
        if self._error:
            raise self._error

    async def close(self) -> None:
        pass


class RequestChangingUpstream:
    """An upstream that sees or changes each request on its way to another."""

    def __init__(self, inner: Upstream, change: Callable[[Outgoing], Outgoing]) -> None:
        self._inner = inner
        self._change = change

    def open(self, request: Outgoing) -> AbstractAsyncContextManager[Incoming]:
        return self._inner.open(self._change(request))

    async def close(self) -> None:
        await self._inner.close()
