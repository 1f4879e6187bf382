"""Reading a whole reply before the client gets any of it, so that it can be changed or kept back."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

from qualify.base.errors import TOO_LARGE, HttpError
from qualify.upstreams.protocol import FixedReply, Incoming, Outgoing, Upstream
from qualify.wire import Dialect, Reply


class WholeReply(NamedTuple):
    """All that the upstream sent for one call."""

    dialect: Dialect
    request: Outgoing
    is_streamed: bool
    headers: Mapping[str, str]
    body: bytes
    reply: Reply
    is_sound: bool  # It came to its end, and is no error.


class VettingUpstream:
    """Shows one call's whole reply to `vet`, which returns another or None, or raises HttpError to give none."""

    def __init__(
        self, inner: Upstream, dialect: Dialect, vet: Callable[[WholeReply], FixedReply | None], *, is_streamed: bool
    ) -> None:
        self._inner = inner
        self._dialect = dialect
        self._vet = vet
        self._is_streamed = is_streamed
        self.kept_back: Reply | None = None  # What is billed, if the client gets something else.

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[Incoming]:
        received = bytearray()
        broke = None
        async with self._inner.open(request) as incoming:
            try:
                async for chunk in incoming.chunks:
                    received += chunk
                    if len(received) > 4 * self._dialect.most_reply_bytes:
                        raise HttpError(502, TOO_LARGE, "the upstream's reply is too large")
            except HttpError as error:
                broke = error
        body = bytes(received)
        reply = self._dialect.read(body, streamed=self._is_streamed)
        is_sound = incoming.status < 300 and not (broke or reply.error)
        self.kept_back = reply
        other = self._vet(
            WholeReply(self._dialect, request, self._is_streamed, incoming.headers, body, reply, is_sound)
        )
        if other is None:
            self.kept_back = None
        async with (other or FixedReply(incoming.status, incoming.headers, body, broke)).open(request) as given:
            yield given

    async def close(self) -> None:
        pass
