import asyncio
import gzip
import json
import socket
import time
import zlib
from contextlib import closing

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import StatusCode

from qualify.traces.liveness import Liveness
from qualify.traces.liveness.receiver import Receiver
from tests.support.running import assert_usage_error, qualify
from tests.support.served import receiving, samples

PROTOBUF, JSON = "application/x-protobuf", "application/json"
KEY = "monitor-0123456789"


@pytest.fixture(scope="module")
def receiver():
    with receiving("--window", "10m") as url, httpx.Client(base_url=url, verify=False, timeout=60) as client:
        yield client


def states(client):
    return {each["name"]: each["state"] for each in client.get("/v1/liveness").json()["residents"]}


def span(trace, number, parent=0, **attributes):
    now = time.time_ns()
    ids = {"traceId": f"{trace:032x}", "spanId": f"{number:016x}", "parentSpanId": f"{parent:016x}" if parent else ""}
    listed = [{"key": f"gen_ai.{key.replace('_', '.')}", "value": {"stringValue": v}} for key, v in attributes.items()]
    return ids | {"startTimeUnixNano": str(now - 1000), "endTimeUnixNano": now, "attributes": listed}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


@pytest.mark.parametrize("compression", Compression)
def test_a_stock_exporter_shows_an_agent_fail_and_recover(receiver, compression):
    name, provider = f"agent-{compression.value}", TracerProvider(shutdown_on_exit=False)
    exporter = OTLPSpanExporter(str(receiver.base_url.join("/v1/traces")), compression=compression)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    traced = provider.get_tracer("app").start_as_current_span

    def after(status):
        with (
            traced("turn", attributes={"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}),
            traced("call", attributes={"gen_ai.operation.name": "chat", "gen_ai.response.model": "m"}) as call,
        ):
            call.set_status(status)
        scraped = samples(receiver.get("/metrics"))
        return [key[2] for key, value in scraped.items() if key[:2] == ("qualify_resident_state", name) and value]

    seen = [after(status) for status in (StatusCode.UNSET, StatusCode.ERROR, StatusCode.UNSET)]
    provider.shutdown()
    assert seen == [["working"], ["failing"], ["working"]]


def test_late_and_repeated_spans_count_once_and_a_name_stays_text(receiver):
    name = 'x",state="working"} 1\\ é\ud800'
    call = span(1, 2, 1, operation_name="chat", response_model="m")
    for each in (call, call, span(1, 1, operation_name="invoke_agent", agent_name=name), call):
        response = receiver.post("/v1/traces", content=json.dumps(export(each)), headers={"content-type": JSON})
        assert (response.status_code, response.json()) == (200, {})
        scraped = samples(receiver.get("/metrics"))
    assert scraped["qualify_resident_calls_completed", name.replace("\ud800", "\\ud800")] == 1
    result = Liveness(url=str(receiver.base_url), expect=["critic"]).ask()
    assert (result["window_s"], result["residents"][-1]["state"]) == (600, "unknown")


def test_unreadable_spans_are_a_partial_success(receiver):
    response = receiver.post("/v1/traces", json=export({"spanId": 7}, span(2, 1)))
    assert (response.status_code, response.json()["partialSuccess"]["rejectedSpans"]) == (200, "1")
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [{"name": "no id"}] * 200}]}])
    response = receiver.post("/v1/traces", content=request.SerializeToString(), headers={"content-type": PROTOBUF})
    assert ExportTraceServiceResponse.FromString(response.content).partial_success.rejected_spans == 200


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
@pytest.mark.parametrize(
    ("body", "encoding", "status"),
    [
        (lambda: b"\xff nonsense", "", 400),
        (lambda: b"[1]", "", 400),
        (lambda: b"plain", "gzip", 400),
        (lambda: gzip.compress(b"{}")[:-4], "gzip", 400),
        (lambda: zlib.compress(b"{}")[:-4], "deflate", 400),
        (lambda: b"{}", "br", 415),
        (lambda: gzip.compress(bytes(2**20)) * 65, "gzip", 413),
        (lambda: (bytes(2**20) for _ in range(65)), "", 413),
    ],
)
def test_a_bad_body_gets_the_protocols_own_error(receiver, media_type, body, encoding, status):
    refused = samples(receiver.get("/metrics"))["qualify_exports_refused_total",]
    headers = {"content-type": media_type, "content-encoding": encoding}
    response = receiver.post("/v1/traces", content=body(), headers=headers)
    assert (response.status_code, response.headers["content-type"]) == (status, media_type)
    said = Status(**response.json()) if media_type == JSON else Status.FromString(response.content)
    assert said.code and said.message
    assert samples(receiver.get("/metrics"))["qualify_exports_refused_total",] == refused + 1


def test_a_refused_export_keeps_it_from_health_and_another_route_does_not():
    with receiving() as url, httpx.Client(base_url=url, verify=False, timeout=60) as client:
        client.post("/v1/traces", json=export(span(1, 1, operation_name="chat", response_model="m", agent_name="a")))
        client.post("/v1/logs", json={})
        assert states(client) == {"a": "working"}
        client.post("/v1/traces", content=b"{", headers={"content-type": JSON})
        assert (states(client), client.get("/healthz").status_code) == ({"a": "unknown"}, 503)


def test_what_it_does_not_serve_is_refused(receiver):
    assert receiver.post("/v1/traces", content=b"{}", headers={"content-type": "text/plain"}).status_code == 415
    paths = ("/v1/traces", "/v1/logs", "/metrics?window=x", "/healthz?at=2026-01-01", "/v1/liveness?loop_after=x")
    assert [receiver.get(path).status_code for path in paths] == [405, 404, 400, 400, 400]


def test_a_key_guards_every_route_and_health_needs_every_expected_agent(monkeypatch):
    monkeypatch.setenv("QUALIFY_MONITOR_KEY", KEY)
    with receiving("--expect", "b") as url, httpx.Client(base_url=url, verify=False, timeout=60) as client:
        assert {client.get(path).status_code for path in ("/metrics", "/healthz", "/v1/liveness")} == {401}
        assert client.post("/v1/traces", json=export()).status_code == 401
        client.headers["authorization"] = f"Bearer {KEY}"
        health = [client.get("/healthz").status_code]
        for trace, name in enumerate("ab", 1):
            call = span(trace, 1, operation_name="chat", response_model="m", agent_name=name)
            client.post("/v1/traces", json=export(call))
            health.append(client.get("/healthz").status_code)
        assert (health, Liveness(url=url).ask()["verdict"]) == ([503, 503, 200], "ok")


def test_it_does_not_start_where_it_should_not():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_usage_error(qualify("liveness", "--listen", port), "can't listen")
        assert_usage_error(qualify("liveness", "--listen", port, "--host", "0.0.0.0"), "QUALIFY_MONITOR_KEY")
        assert_usage_error(qualify("liveness", "--listen", port, "--otlp", "f"), "--listen")


def test_too_much_at_once_is_to_be_retried_and_leaves_no_debt(monkeypatch):
    monkeypatch.setattr("qualify.traces.liveness.receiver.MOST_HELD_BYTES", 10)

    async def send_all(app):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
            return [await client.post("/v1/traces", json=body) for body in (export(), {}, {})]

    with closing(Receiver("15m", "2m", 10, (), "")) as app:
        busy, *later = asyncio.run(send_all(app))
    assert (busy.status_code, busy.headers["retry-after"]) == (429, "1")
    assert [each.status_code for each in later] == [200, 200]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"", {"content-type": PROTOBUF}, 200),
        (b"", {"content-type": PROTOBUF, "content-length": "300"}, 503),
        (b"", {"content-type": PROTOBUF, "transfer-encoding": "chunked", "upgrade": "h2c"}, 503),
        (b"\x12\x03abc", {"content-type": PROTOBUF}, 400),
        ({"batches": [{"scopeSpans": [{"spans": [{}]}]}]}, {}, 400),
        ({"resourceSpans": [{"spans": [{}]}]}, {}, 400),
        ({"resourceSpans": [{"scopeSpans": {"spans": [{}]}}]}, {}, 400),
        ({"resourceSpans": [{"scopeSpans": [{"spans": [[{}]]}]}]}, {}, 400),
    ],
)
def test_an_export_whose_spans_were_not_read_is_no_success(body, headers, status):
    async def send(app):
        content = {"content" if isinstance(body, bytes) else "json": body}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
            return await client.post("/v1/traces", headers=headers, **content)

    with closing(Receiver("15m", "2m", 10, (), "")) as app:
        assert asyncio.run(send(app)).status_code == status
