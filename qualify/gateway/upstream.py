"""The connection to the provider: the only code that touches the real key."""

import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from http.cookiejar import CookieJar

import anyio
import httpx2

from qualify.gateway.route import is_loopback
from qualify.text import Redactor

# Other request headers can choose another route or price at a proxy, so they stop here.
_FORWARDED = (
    "accept",
    "user-agent",
    "openai-organization",
    "openai-project",
    "idempotency-key",
    "x-client-request-id",
    "traceparent",
    "http-referer",
    "x-title",
)
_NOT_RELAYED = {
    b"connection",
    b"keep-alive",
    b"transfer-encoding",
    b"content-length",
    b"content-encoding",
    b"trailer",
    b"upgrade",
    b"location",
    b"set-cookie",
    b"alt-svc",
}

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")

# Errors that prove that no byte of the request left.
NEVER_LEFT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


_url = lru_cache(maxsize=16)(httpx2.URL)


class NoCookies(CookieJar):
    """One caller's reply must not shape another's request."""

    def extract_cookies(self, response: object, request: object) -> None:
        pass


def http_client(*, loopback: bool, tls: bool = False) -> httpx2.AsyncClient:
    """No redirects and no read timeout: a trickle defeats one, so the run's deadline does that job."""
    return httpx2.AsyncClient(
        trust_env=not loopback,
        verify=httpx2.create_ssl_context() if tls or not loopback else False,  # Loading CAs for plain HTTP is waste.
        follow_redirects=False,
        cookies=NoCookies(),
        timeout=httpx2.Timeout(None, connect=10),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=2),
    )


class Upstream:
    def __init__(self, base_url: str, key: str, redactor: Redactor) -> None:
        self.redactor = redactor
        self.tap: Callable[[bytes], None] = lambda _: None  # Sees each request body as it leaves.
        self._base_url = base_url.rstrip("/")
        self._headers = {"content-type": "application/json", "accept-encoding": "identity"}
        if key:
            self._headers["authorization"] = f"Bearer {key}"
        self._client = http_client(loopback=is_loopback(base_url), tls=base_url.startswith("https:"))

    @asynccontextmanager
    async def open(
        self, method: str, path: str, data: bytes | None, client_headers: Mapping[str, str]
    ) -> AsyncIterator[httpx2.Response]:
        passed = {name: value for name, value in client_headers.items() if name in _FORWARDED and value.isascii()}
        request = httpx2.Request(
            method,
            _url(self._base_url + path),
            content=data,
            headers={**passed, **self._headers},
            extensions={"timeout": self._client.timeout.as_dict()},
        )
        if data:
            self.tap(data)
        response = await self._client.send(request, stream=True)
        try:
            yield response
        finally:
            with anyio.move_on_after(0.5, shield=True):
                await response.aclose()

    def relayed_headers(self, response: httpx2.Response) -> list[tuple[bytes, bytes]]:
        lowered = ((name.lower(), value) for name, value in response.headers.raw)
        legal = ((name, value) for name, value in lowered if not _CONTROL_BYTE.search(value))
        return [(name, self.redactor.data(value)) for name, value in legal if name not in _NOT_RELAYED]

    async def close(self) -> None:
        await self._client.aclose()
