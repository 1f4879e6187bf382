"""A Python child's own connections. Nothing here leaves loopback: a provider's name is refused before it is looked up."""

import json
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from qualify.observer.bypass import BypassGuard
from qualify.observer.settings import ObserverSettings
from qualify.run.keys import PROVIDER_HOSTS
from tests.support.programs import PRELUDE
from tests.support.running import qualify
from tests.tools.crews import printed, rehearse

AROUND = """
ask()
try:
    post(sys.argv[1] + "/chat/completions", "from-a-file", {"model": "m", "messages": []})
except ConnectionRefusedError:
    pass
"""


@pytest.mark.parametrize("command", ["meter", "scenario", "gate", "handoff"])
def test_a_connection_to_the_runs_own_upstream_is_refused_and_the_run_says_where_it_was_going(upstream, command):
    server = upstream()
    Path("crew.py").write_text(PRELUDE + AROUND.replace("ask()", "" if command == "handoff" else "ask()"))
    argv = [sys.executable, "crew.py", server.url]
    Path("s.toml").write_text(f'run = "{" ".join(argv)}"\n[[rule]]\ncheck = "true"')
    Path("g.toml").write_text(f'version = 1\n[[step]]\nname = "it"\nlive = true\nrun = "{" ".join(argv)}"')
    given = ["--", *argv] if command in ("meter", "handoff") else [f"{command[0]}.toml"]
    given += ["--live"] if command == "gate" else []
    result = qualify(command, "--rehearse", "--base-url", server.url, "--price", "1,1", "--json", *given)
    report = json.loads(result.stdout)
    assert (report["verdict"], server.requests) == ("unknown", []), report["cause"]
    assert f"tried to connect to localhost:{urlsplit(server.url).port} by itself" in report["cause"]


def test_a_tls_handshake_with_a_provider_is_refused_as_through_a_proxy():
    crew = """
    import ssl
    ask()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="api.anthropic.com")
    except ConnectionRefusedError as error:
        print(error)
    """
    report = rehearse(crew, '[[rule]]\ncheck = "true"')
    assert (report.verdict, "connect to api.anthropic.com by itself" in report.cause) == ("unknown", True)
    assert "qualify refused a connection to api.anthropic.com" in printed(report) and ".env" in report.next_step


class Link(list):
    def post(self, path, report):
        self.append(report["address"])


@pytest.mark.parametrize(
    ("host", "port", "address"),
    [
        ("API.OpenAI.com.", 443, "api.openai.com"),
        (b"mine.openai.azure.com", None, "mine.openai.azure.com"),
        ("openrouter.ai", "https", "openrouter.ai"),
        ("::1", "8080", "localhost:8080"),
        ("llm.example", 443, "llm.example:443"),
        ("127.0.0.1", 8081, None),
        ("llm.example", 5432, None),
        ("notapi.openai.com.example", 443, None),
        (None, 0, None),
    ],
)
def test_only_providers_and_upstreams_are_refused(host, port, address):
    given = {"port": 1, "key": "", "gateway_variables": [], "upstreams": [["127.0.0.1", 8080], ["llm.example", 443]]}
    link = Link()
    guard = BypassGuard(ObserverSettings(json.loads(json.dumps(given | {"providers": PROVIDER_HOSTS}))), link)
    if address:
        with pytest.raises(ConnectionRefusedError):
            guard.on_lookup(host, port)
    else:
        guard.on_lookup(host, port)
    assert link == ([address] if address else [])
