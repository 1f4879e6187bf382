"""Refusing a connection that would go around the gateway: to a known provider, or to the run's own upstream."""

import sys
from contextlib import suppress
from functools import wraps
from typing import Any

from .link import GatewayLink, StoppedByQualify
from .settings import BYPASS_PATH, ObserverSettings

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::ffff:127.0.0.1")
# The OpenAI Agents SDK uploads its traces to the provider's host by default. That is no model call.
_TRACE_UPLOADER = "agents.tracing."


class BypassGuard:
    """Is told of each name that the process looks up and each connection that it opens, and raises for a bypass."""

    def __init__(self, settings: ObserverSettings, link: GatewayLink) -> None:
        self._link = link
        self._hosts = {host for host in settings.providers if not host.startswith(".")}
        self._domains = tuple(host for host in settings.providers if host.startswith("."))
        self._upstreams = {(_plain(host), str(port)) for host, port in settings.upstreams}
        self._remote_upstreams = {host for host, _ in self._upstreams} - {"localhost"}

    def on_lookup(self, host: object, port: object = None, *_: object) -> None:
        name = _plain(host)
        port = port.decode() if isinstance(port, bytes) else port
        if name in self._hosts or name.endswith(self._domains):
            self._refuse(name)
        if (name, str(port)) in self._upstreams:
            self._refuse(f"{name}:{port}")

    def on_connect(self, connection: object, address: object) -> None:
        if isinstance(address, tuple):
            self.on_lookup(*address[:2])

    def watch_tls(self, ssl: Any) -> None:
        """Check the server's name in each TLS handshake too. With a proxy or uvloop, nothing else shows it."""
        for name in ("wrap_socket", "wrap_bio"):
            setattr(ssl.SSLContext, name, self._checking_the_server(getattr(ssl.SSLContext, name)))

    def _checking_the_server(self, wrap: Any) -> Any:
        @wraps(wrap)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            server = _plain(keywords.get("server_hostname"))
            self.on_lookup(server)
            if server in self._remote_upstreams and (server, "443") in self._upstreams:
                self._refuse(server)
            return wrap(*arguments, **keywords)

        return checked

    def _refuse(self, address: str) -> None:
        if not _is_uploading_traces():
            with suppress(StoppedByQualify):
                self._link.post(BYPASS_PATH, {"address": address})
        raise ConnectionRefusedError(f"qualify refused a connection to {address}, which would go around its gateway")


def _plain(host: object) -> str:
    """Return a host's name in one spelling. Every name for this machine is `localhost`."""
    name = (host.decode(errors="replace") if isinstance(host, bytes) else str(host)).lower().rstrip(".")
    return "localhost" if name in _THIS_MACHINE else name


def _is_uploading_traces() -> bool:
    frame: Any = sys._getframe()
    while frame and not str(frame.f_globals.get("__name__")).startswith(_TRACE_UPLOADER):
        frame = frame.f_back
    return frame is not None
