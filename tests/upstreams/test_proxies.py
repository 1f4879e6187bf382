"""An upstream that is not on loopback. Its name does not exist, and only a proxy on loopback leads to it."""

import gc
import os
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import trustme

from qualify import UsageError
from qualify.base.proxies import proxy_for
from tests.gateway.test_routes import SAMPLES, post
from tests.support.gateway import through_gateway
from tests.support.running import KEY, outcomes
from tests.support.upstream import error
from tests.workloads.test_gate import gate

HOST = "provider.invalid"
PROXY = "http://proxy.invalid"  # For tests that connect to nothing.


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def call(scheme="http"):
    url = f"{scheme}://{HOST}/v1"
    return through_gateway(None, lambda client: client.post(), rehearse=False, base_url=url)[0]


def pipe(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@pytest.fixture
def socks():
    """Start a SOCKS5 proxy that leads every name to one loopback server. With no server, it answers in HTTP."""
    started = []

    def start(server=None):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                self.request.recv(512)
                if server is None:
                    self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                    return
                self.request.sendall(b"\x05\x00")
                assert HOST.encode() in self.request.recv(512)
                with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as onward:
                    self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
                    threading.Thread(target=pipe, args=(onward, self.request), daemon=True).start()
                    pipe(self.request, onward)

        started.append(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=started[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"socks5://127.0.0.1:{started[-1].server_address[1]}"

    yield start
    for proxy in started:
        proxy.shutdown()
        proxy.server_close()


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("fc00::/7", f"https://{HOST}", False),
        ("fc00::/7", "https://[fd00::1]", True),
        ("[::2], 192.0.2.0/24", "https://192.0.2.7", True),
        ("[::2]", "https://[::2]", True),
        ("a.test *.invalid", f"https://{HOST}", True),
        ("vider.invalid,.", f"https://{HOST}", False),
        (f"{HOST}:443", f"https://{HOST}", True),
        (f"{HOST}:8443", f"https://{HOST}", False),
        ("a.test,*", f"https://{HOST}", True),
    ],
)
def test_no_proxy_takes_names_ports_and_ranges(monkeypatch, no_proxy, url, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(url) == (None if is_direct else PROXY)


def test_settings_that_the_upstream_does_not_need_do_no_harm(upstream, monkeypatch):
    server = upstream()
    monkeypatch.setenv("HTTP_PROXY", server.url.removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "localhost,fc00::/7")
    monkeypatch.setenv("ALL_PROXY", f"socks4://{urlsplit(server.url).netloc}")
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    assert (call().verdict, server.requests[0].path) == ("ok", f"http://{HOST}/v1/chat/completions")


def test_tls_goes_through_a_socks_proxy(upstream, socks, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST).configure_cert(context)
    authority.cert_pem.write_to_path("authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    monkeypatch.setenv("ALL_PROXY", socks(upstream(tls=context)))
    assert call("https").verdict == "ok"


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("speaks_socks", [True, False])
def test_a_proxy_that_turns_the_call_away_costs_nothing(upstream, socks, monkeypatch, speaks_socks):
    monkeypatch.setenv("ALL_PROXY", socks() if speaks_socks else upstream(lambda _: error(407)).url.removesuffix("/v1"))
    report = call()
    gc.collect()  # httpcore leaves the socket of a failed SOCKS handshake to the collector.
    assert (report.verdict, outcomes(report), report.budget.committed_usd) == ("unknown", ["failed"], 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SSL_CERT_FILE", "missing.pem"),
        ("SSL_CERT_FILE", __file__),
        ("HTTPS_PROXY", "socks4://me:hunter2@{proxy}"),
        ("HTTPS_PROXY", "http://me:hunter2@{proxy}9999"),
    ],
    ids=["missing", "no certificate", "scheme", "port"],
)
def test_a_setting_that_can_not_work_is_named_and_nothing_is_committed(upstream, monkeypatch, name, value):
    proxy = urlsplit(upstream().url).netloc
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    monkeypatch.setenv(name, value.format(proxy=proxy))
    with pytest.raises(UsageError, match=name) as raised:
        call("https")
    assert "hunter2" not in str(raised.value)

    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"https://{HOST}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_API_KEY")
    other_wire = SAMPLES["anthropic"]
    report, _ = through_gateway(
        None, lambda client: post(client, other_wire), rehearse=False, base_url=f"https://{HOST}"
    )
    assert (report.verdict, report.budget.committed_usd) == ("unknown", 0) and name in report.cause


def test_a_gate_that_is_not_live_needs_no_proxy_that_works(upstream, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"socks4://{urlsplit(upstream().url).netloc}")
    assert gate({"run": "true"}, base_url=f"https://{HOST}").verdict == "ok"
