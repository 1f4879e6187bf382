"""Each fault on each wire, as a client meets it."""

import asyncio
import json
from contextlib import suppress

import httpx
import pytest

from qualify.evidence import events as ev
from qualify.faults.kinds import FAULTS, ToolFault
from qualify.wire import DIALECTS, Reply, ToolCall
from tests.gateway.test_routes import SAMPLES, post, serve_on
from tests.support.gateway import through_gateway
from tests.support.running import evidence

ARGUMENTS = {"order": "A-123456"}


def answer(seen):
    said = Reply(text="I will refund it now.", tool_calls=[ToolCall("", "refund", json.dumps(ARGUMENTS))])
    return seen.play(lambda prompt: Reply(text=said.text) if seen.number == 2 else said)


def parsed(call):
    with suppress(ValueError):
        return json.loads(call.arguments)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini"])
def test_every_kind_comes_in_the_wires_own_shape_and_only_real_replies_are_paid_for(upstream, monkeypatch, api, stream):
    sample, dialect = SAMPLES[api], DIALECTS[api]
    server = serve_on(monkeypatch, dialect.wire, upstream(answer))
    order = [
        "truncated",
        "rate_limit",
        "outage",
        "truncated",
        "disconnect",
        "empty",
        "bad_arguments",
        "repeated_call",
        "stall",
    ]
    assert set(order) == {kind for kind, fault in FAULTS.items() if not isinstance(fault, ToolFault)}

    async def scene(client):
        met, stalls = [], asyncio.Event()
        client.run.journal.listeners.append(lambda event: getattr(event, "fault", "") == "stall" and stalls.set())
        for number, kind in enumerate([*order, "a retry", "another"], 1):
            sent = asyncio.ensure_future(
                post(client, sample, stream=stream, cap=100 + (3 if kind == "a retry" else number))
            )
            if kind == "stall":
                await stalls.wait()
                sent.cancel()
            met += await asyncio.gather(sent, return_exceptions=True)
        return met

    report, met = through_gateway(
        server,
        scene,
        faults=dict(enumerate(order, 1)),
        allow_model=["*"],
        model_price=[f"{sample.model}=1,1"],
    )
    cut_call, limited, down, cut_text, broke, empty, bad, twice, stalled, retried, other = met

    def read(response):
        reply = dialect.read(response.content, streamed=stream)
        assert (response.status_code, reply.error) == (200, None)
        return reply

    assert [each.status_code for each in (limited, down, retried, other)] == [429, 500, 500, 200]
    assert limited.headers["retry-after"] == "1" and "injected" in dialect.read(down.content).error
    assert (type(broke), type(stalled)) == (httpx.RemoteProtocolError, asyncio.CancelledError)
    assert (read(cut_text).text, read(cut_text).cut_off, read(cut_call).cut_off) == ("I will ref", True, True)
    assert [parsed(read(each).tool_calls[0]) == ARGUMENTS for each in (cut_call, bad, twice)] == [False, False, True]
    assert (read(empty).text, read(empty).tool_calls) == ("", [])
    first, second = read(twice).tool_calls
    assert first[1:] == second[1:] and first.id != second.id
    assert [event.fault for event in evidence(report).all(ev.FaultInjected)] == [*order, "outage"]
    paid = [call for call in report.calls if call.committed_usd]
    assert len(paid) == len(server.requests) == 7 and all(call.committed_usd < call.reserved_usd for call in paid)
