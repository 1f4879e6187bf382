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
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UsageError)

_CLOSE_S = 0.5  # How long closing a response may take.

_url = lru_cache(maxsize=16)(httpx.URL)


class HttpUpstream:
    """Sends calls to a provider over HTTP with the real key, and redacts what comes back."""

    def __init__(self, base_url: str, key: str, redactor: Redactor) -> None:
        self._base_url = base_url.rstrip("/")
        self._key = key
        self._redactor = redactor
        self._client: httpx.AsyncClient | None = None

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[Incoming]:
        with _as_our_error():
            client = self._client = self._client or http_client(self._base_url)
        query = f"?{request.address.query}" if request.address.query else ""
        sent = httpx.Request(
            request.method,
            _url(self._base_url + request.address.path + query),
            content=request.data,
            headers=self._headers(request),
            extensions={"timeout": client.timeout.as_dict()},
        )
        with _as_our_error():
            response = await client.send(sent, stream=True)
        try:
            yield Incoming(
                response.status_code, self._reply_headers(response), _redacted_chunks(response, self._redactor)
            )
        finally:
            with anyio.move_on_after(_CLOSE_S, shield=True):
                await response.aclose()

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _headers(self, request: Outgoing) -> dict[str, str]:
        """Return the client's headers that may be forwarded, with the real key in place of its own."""
        wire = request.address.wire
        allowed = _FORWARDED | wire.forwarded_headers
        passed = {name: value for name, value in request.client_headers.items() if name in allowed and value.isascii()}
        ours = {"content-type": "application/json", "accept-encoding": "identity"}
        return passed | ours | (wire.authorization(self._key, request.client_headers) if self._key else {})

    def _reply_headers(self, response: httpx.Response) -> dict[str, str]:
        """Return the reply's headers that may be passed on to the client, redacted."""
        headers: dict[str, str] = {}
        for raw_name, raw in response.headers.raw:
            name, value = raw_name.decode("latin-1").lower(), self._redactor.data(raw).decode("latin-1")
            if name not in _NOT_RELAYED and not _CONTROL_BYTE.search(raw):
                headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return headers


async def _redacted_chunks(response: httpx.Response, redactor: Redactor) -> AsyncIterator[bytes]:
    redact = redactor.stream()
    with _as_our_error():
        async for chunk in response.aiter_bytes():
            if chunk and (clean := redact(chunk)):
                yield clean
    if rest := redact(b""):
        yield rest


@contextmanager
def _as_our_error() -> Iterator[None]:
    """Turn a transport's error into an HttpError that says whether the request may have been sent."""
    try:
        yield
    except (httpx.HTTPError, ssl.SSLError, UsageError) as error:  # httpx lets a TLS alert through as it is.
        detail = str(error) or type(error).__name__
        if isinstance(error, _NEVER_SENT):
            raise HttpError(502, UNREACHABLE, f"the upstream is unreachable: {detail}") from None
        raise HttpError(502, CONNECTION_LOST, f"the connection to the upstream broke: {detail}") from None
