"""Making HTTP requests."""

import email.utils
import ipaddress
import math
import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx

from qualify.base.connections import ConnectionStack
from qualify.base.errors import UsageError
from qualify.base.proxies import SocksTransport, proxy_for

LONGEST_RETRY_WAIT_S = 120


def checked_url(url: str, what: str = "the base URL") -> str:
    """Return an HTTP base URL without its trailing slash, or raise UsageError. `what` names it in the message."""
    if any(mark in url for mark in "@?#"):  # Not echoed, since these are where a credential would be.
        raise UsageError(f"{what} may not hold credentials, a query or a fragment; a key goes in the environment")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and httpx.URL(url).host
    except (ValueError, httpx.InvalidURL):
        valid = False
    if not valid or any(char.isspace() for char in url):
        raise UsageError(f"{what} must look like https://host/v1; got {url!r}")
    return url.rstrip("/")


def is_loopback(url: str) -> bool:
    return is_loopback_host(urlsplit(url).hostname or "")


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class NoCookies(httpx.Cookies):
    """A cookie jar that keeps nothing, so that one caller's reply can't shape another's request."""

    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class _CookielessClient(httpx.AsyncClient):
    cookies: Any = NoCookies()  # The `cookies` argument is copied into a jar that parses every reply.


def trust_store() -> ssl.SSLContext:
    """Return the certificates to trust: those that the environment names, or else the system's.

    The system's store is where a company's own authority is.
    """
    if variable := next(filter(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")), None):
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise UsageError(f"{variable} names {os.environ[variable]!r}, which can't be used: {why}") from None
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def connection_settings(url: str) -> tuple[httpx.Proxy | None, ssl.SSLContext | bool]:
    """Return the proxy for an address, and what to verify its certificate with.

    Raises UsageError if the environment names a proxy or certificates that it needs and that can't be used.
    """
    verify = trust_store() if urlsplit(url).scheme == "https" else False  # Loading CAs for plain HTTP is waste.
    if is_loopback(url) or (proxy := proxy_for(url)) is None:
        return None, verify
    return httpx.Proxy(proxy, ssl_context=trust_store() if urlsplit(proxy).scheme == "https" else None), verify


def http_client(
    url: str = "http://127.0.0.1", mounts: Mapping[str, httpx.AsyncBaseTransport] | None = None
) -> httpx.AsyncClient:
    """Make a client for an address.

    It follows no redirects. It has no read timeout either: a reply that trickles defeats one, so callers use deadlines.
    """
    proxy, verify = connection_settings(url)
    transport = SocksTransport if proxy and proxy.url.scheme.startswith("socks") else httpx.AsyncHTTPTransport
    limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
    return _CookielessClient(
        transport=ConnectionStack(partial(transport, proxy=proxy, verify=verify, limits=limits)),
        trust_env=False,
        follow_redirects=False,
        timeout=httpx.Timeout(None, connect=10),
        mounts=mounts,
    )


def retry_after_s(headers: Mapping[str, str], now_unix: float) -> float | None:
    """Return how many seconds a reply's headers ask a client to wait, or None if they don't say."""
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit_s
            if not math.isnan(seconds):
                return max(0, seconds)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - now_unix)
    return None
