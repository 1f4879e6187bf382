"""What stock HTTP clients send beside a plain request."""

import gzip
import json
import sys
import zlib

import pytest

from qualify.base.web import MAX_REQUEST_BYTES
from tests.support.gateway import question, through_gateway
from tests.support.running import outcomes, qualify

BODY = json.dumps(question()).encode()
H2C = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAEAAEAAAAIAAAAA"}
WEBSOCKET = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}


def send(body, headers):
    return through_gateway(None, lambda client: client.http.post("/chat/completions", content=body, headers=headers))


def test_an_offer_of_http_2_is_declined_quietly_and_the_call_is_served(caplog):
    report, response = send(BODY, H2C)
    assert (response.status_code, report.verdict, caplog.messages) == (200, "ok", [])


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("Deflate", zlib.compress)])
def test_a_compressed_body_is_served(encoding, compress):
    assert send(compress(BODY), {"content-encoding": encoding})[0].verdict == "ok"


@pytest.mark.parametrize(
    ("encoding", "body", "status", "words"),
    [
        ("zstd", b"\x28\xb5\x2f\xfd", 415, "encoded as zstd"),
        ("gzip", BODY, 400, "can't be decompressed"),
        ("gzip", gzip.compress(BODY)[:-4], 400, "not one whole"),
        ("gzip", gzip.compress(b" " * (MAX_REQUEST_BYTES + 1), 1), 400, "larger than 16 MiB"),
    ],
    ids=["zstd", "plain", "cut", "bomb"],
)
def test_a_body_that_can_not_be_decompressed_is_refused_with_the_cause(encoding, body, status, words):
    report, response = send(body, {"content-encoding": encoding})
    assert (response.status_code, outcomes(report)) == (status, ["refused"]) and words in report.cause


@pytest.mark.parametrize(
    ("path", "then", "status", "verdict"),
    [
        ("/responses", "responses", 426, "ok"),
        ("/responses", "chat", 426, "unknown"),
        ("/realtime", "chat", 400, "unknown"),
    ],
)
def test_a_websocket_handshake_is_a_refusal_unless_the_client_turns_to_http(path, then, status, verdict):
    async def scene(client):
        handshake = await client.http.get(path, headers=WEBSOCKET)
        return handshake.status_code, (await client.post(then)).status_code

    report, statuses = through_gateway(None, scene)
    assert (statuses, report.verdict) == ((status, 200), verdict)


def test_a_program_that_dies_of_the_426_is_not_blamed():
    code = "import openai; openai.OpenAI().responses.connect().enter()"
    result = qualify("meter", "--rehearse", "--", sys.executable, "-c", code)
    assert result.returncode == 2 and "from WebSocket to HTTP" in result.stdout + result.stderr
