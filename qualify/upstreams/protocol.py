"""What the gateway needs of anything that answers calls."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from qualify.wire import Address

UNREACHABLE, CONNECTION_LOST = "unreachable", "connection_lost"


@dataclass(frozen=True)
class Outgoing:
    method: str
    address: Address
    data: bytes | None
    client_headers: Mapping[str, str]
    sent_at: float  # Unix time.


class Incoming(NamedTuple):
    status: int
    headers: Mapping[str, str]  # In lower case, and only those that may be passed on to a client.
    chunks: AsyncIterator[bytes]


class Upstream(Protocol):
    """Opening and reading raise HttpError. Only the code UNREACHABLE says that no byte of the request left."""

    def open(self, request: Outgoing) -> AbstractAsyncContextManager[Incoming]: ...

    async def close(self) -> None:
        """Give up idle connections. It may be opened again."""


class Wrapper:
    """An upstream that sees or changes each request on its way to another."""

    def __init__(self, inner: Upstream, change: Callable[[Outgoing], Outgoing]) -> None:
        self._inner, self._change = inner, change

    def open(self, request: Outgoing) -> AbstractAsyncContextManager[Incoming]:
        return self._inner.open(self._change(request))

    async def close(self) -> None:
        await self._inner.close()
