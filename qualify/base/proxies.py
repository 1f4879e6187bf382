"""Which proxy the environment names for an address.

httpx's own reading of the environment sets up every proxy and every exception in it, and raises on any that it does not
understand, such as an IPv6 range. So only the one that an address needs is looked at.
"""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx

from qualify.base.errors import UsageError

_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(url: str) -> str | None:
    """Return the proxy's URL, or None to connect directly. Raise UsageError for a proxy that can't be used."""
    parts = urlsplit(url)
    proxies = getproxies()
    kind = parts.scheme if parts.scheme in proxies else "all"
    host = parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    exceptions = re.split(r"[,\s]+", proxies.get("no", "").lower())
    if kind not in proxies or any(_covers(entry, host, port) for entry in exceptions if entry):
        return None
    proxy = proxies[kind].strip()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError, httpx.InvalidURL):
        parsed = urlsplit(proxy)
        if parsed.scheme in _SCHEMES and parsed.port != 0 and httpx.URL(proxy).host:
            return proxy
    # The value is not echoed, since it may hold a password.
    raise UsageError(f"{kind.upper()}_PROXY must look like SCHEME://HOST:PORT, with one of {', '.join(_SCHEMES)}")


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY is for this host: `*`, an address or a range, or a domain with or without a port."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    name = entry.rpartition("://")[2].removesuffix("/").removesuffix(f":{port}").strip("[]").lstrip("*.")
    return entry == "*" or f".{host}".endswith(f".{name}")


class SocksTransport(httpx.AsyncHTTPTransport):
    """A transport that reports a failed SOCKS handshake as httpx's ProxyError.

    httpx itself lets the SOCKS library's error through. No byte of the request has left at that point.
    """

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        from socksio import SOCKSError

        try:
            return await super().handle_async_request(request)
        except SOCKSError as error:
            raise httpx.ProxyError(f"the proxy did not answer in SOCKS5 ({error})") from None
