"""A provider at a URL: the only code that touches the real key. Nothing that comes back out of it holds the key."""

import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache

import anyio
import httpx

from qualify.base.errors import CONNECTION_LOST, UNREACHABLE, HttpError, UsageError
from qualify.base.http import http_client
from qualify.base.redaction import Redactor
from qualify.upstreams.protocol import Incoming, Outgoing

_FORWARDED = frozenset({"accept", "user-agent", "idempotency-key", "traceparent"})
_NOT_RELAYED = frozenset(
    {
        "connection",
        "keep-alive",
        "transfer-encoding",
        "content-length",
        "content-encoding",
        "trailer",
        "upgrade",
        "location",
        "set-cookie",
        "alt-svc",
    }
)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UsageError)

_url = lru_cache(maxsize=16)(httpx.URL)


class HttpUpstream:
    def __init__(self, base_url: str, key: str, redactor: Redactor) -> None:
        self._base_url, self._key, self._redactor = base_url.rstrip("/"), key, redactor
        self._client: httpx.AsyncClient | None = None

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[Incoming]:
        with _as_our_error():
            client = self._client = self._client or http_client(self._base_url)
        sent = httpx.Request(
            request.method,
            _url(self._base_url + request.address.path + "?" * bool(request.address.query) + request.address.query),
            content=request.data,
            headers=self._headers(request),
            extensions={"timeout": client.timeout.as_dict()},
        )
        with _as_our_error():
            response = await client.send(sent, stream=True)
        try:
            yield Incoming(response.status_code, self._relayed(response), _chunks(response, self._redactor))
        finally:
            with anyio.move_on_after(0.5, shield=True):
                await response.aclose()

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _headers(self, request: Outgoing) -> dict[str, str]:
        wire = request.address.wire
        allowed = _FORWARDED | wire.forwarded_headers
        passed = {name: value for name, value in request.client_headers.items() if name in allowed and value.isascii()}
        ours = {"content-type": "application/json", "accept-encoding": "identity"}
        return passed | ours | (wire.authorization(self._key, request.client_headers) if self._key else {})

    def _relayed(self, response: httpx.Response) -> dict[str, str]:
        headers: dict[str, str] = {}
        for raw_name, raw in response.headers.raw:
            name, value = raw_name.decode("latin-1").lower(), self._redactor.data(raw).decode("latin-1")
            if name not in _NOT_RELAYED and not _CONTROL_BYTE.search(raw):
                headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return headers


async def _chunks(response: httpx.Response, redactor: Redactor) -> AsyncIterator[bytes]:
    redact = redactor.stream()
    with _as_our_error():
        async for chunk in response.aiter_bytes():
            if chunk and (clean := redact(chunk)):
                yield clean
    if rest := redact(b""):
        yield rest


@contextmanager
def _as_our_error() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, ssl.SSLError, UsageError) as error:  # httpx lets a TLS alert through as it is.
        detail = str(error) or type(error).__name__
        if isinstance(error, _NEVER_LEFT):
            raise HttpError(502, UNREACHABLE, f"the upstream is unreachable: {detail}") from None
        raise HttpError(502, CONNECTION_LOST, f"the connection to the upstream broke: {detail}") from None
