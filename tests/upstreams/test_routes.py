import asyncio
import ssl
from dataclasses import replace

import trustme

from qualify.base.redaction import Redactor
from qualify.run.execution import execute_run
from qualify.run.options import Options
from qualify.upstreams.http import HttpUpstream
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from tests.support.running import KEY


def test_each_route_is_answered_by_its_own_upstream(upstream):
    server, (setup, job) = upstream(), plan_handoff(Options(rehearse=True, price="1,1"), Handoff())
    remote = replace(setup.route, upstream=HttpUpstream(server.url, KEY, Redactor()))
    report = asyncio.run(execute_run(replace(setup, agents={"holder": remote}), job))
    assert (report.verdict, [bool(seen.token) for seen in server.requests]) == ("ok", [True])


def test_an_upstream_over_tls_is_trusted_only_if_its_authority_is(handoff, upstream, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = upstream(tls=context)
    assert "CERTIFICATE_VERIFY_FAILED" in handoff(server, max_attempts=1).cause
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert handoff(server).ok
