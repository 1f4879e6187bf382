"""The gateway with OpenAI's own client. What holds on every dialect is in tests/wire/test_cases.py."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress

import openai
import pytest

from qualify.base.web import MAX_REQUEST_BYTES
from qualify.evidence import events as ev
from qualify.wire import DIALECTS, Dialect
from qualify.wire.sse import sse_event
from tests.support.clock import WarpLoop
from tests.support.gateway import MODEL, question, through_gateway
from tests.support.running import evidence, outcomes, verdicts
from tests.support.upstream import SSE, Raw, error, events
from tests.wire import samples

SAMPLES = samples.load()
APIS = ("chat", "responses")
every_api = pytest.mark.parametrize("api", APIS)
every_form = pytest.mark.parametrize(("api", "stream"), [(api, stream) for api in APIS for stream in (False, True)])


@every_form
def test_the_sdk_gets_replies_that_its_own_types_accept(api, stream):
    async def scene(client):
        sdk = client.sdk.with_options(_extra_kwargs={"_strict_response_validation": True})
        create = sdk.chat.completions.create if api == "chat" else sdk.responses.create
        result = await create(**question(api, stream))
        if not stream:
            return result.choices[0].message.content if api == "chat" else result.output_text
        chunks = [chunk async for chunk in result]
        if api == "chat":  # No chunk without choices, since this client did not ask for usage.
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        return chunks[-1].response.output_text

    report, text = through_gateway(None, scene)
    assert (text, report.verdict) == ("This is a rehearsal.", "ok")
    assert report.budget.committed_usd == pytest.approx(sum(report.calls[0].usage.values()) / 1e6)


@every_api
def test_the_allowlist_holds_only_fields_that_the_sdk_knows(api):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    known = (CompletionCreateParamsStreaming if api == "chat" else ResponseCreateParamsStreaming).__annotations__
    assert DIALECTS[api].fields - known.keys() <= {"top_k", "min_p"}  # Sampling settings of local servers.


def test_calls_that_fit_once_others_settle_wait_and_are_all_served(upstream):
    report, _ = through_gateway(
        upstream(), lambda client: asyncio.gather(*(client.post() for _ in range(8))), budget_usd=0.003
    )
    assert outcomes(report) == ["completed"] * 8


@pytest.mark.parametrize(
    ("api", "asked", "cap_field", "sent", "rewrites"),
    [
        ("chat", {"max_tokens": 16000}, None, {"max_completion_tokens": 2000}, ["max_completion_tokens", "max_tokens"]),
        (
            "chat",
            {"max_completion_tokens": 5},
            "max_tokens",
            {"max_tokens": 5},
            ["max_completion_tokens", "max_tokens"],
        ),
        ("chat", {"max_tokens": -1}, "max_tokens", {"max_tokens": 2000}, ["max_tokens"]),
        ("responses", {"max_output_tokens": 9000}, "max_tokens", {"max_output_tokens": 2000}, ["max_output_tokens"]),
    ],
)
def test_one_cap_is_sent_and_a_rewrite_is_recorded(upstream, api, asked, cap_field, sent, rewrites):
    server = upstream()
    report, _ = through_gateway(server, lambda client: client.post(api, **asked), cap_field=cap_field)
    assert (server.requests[0].body, report.calls[0].rewrites) == (question(api) | sent, rewrites)


def test_an_upstream_that_lists_models_but_never_answers_is_not_alive(upstream):
    listed = []

    async def scene(client):
        listed.extend([model.id async for model in client.sdk.models.list()])
        await client.post()

    loop = WarpLoop()
    report, _ = through_gateway(upstream(lambda seen: loop.skip(60) or seen.trickle()), scene, loop=loop, deadline=60)
    assert (listed, report.verdict, outcomes(report)) == ([MODEL], "unknown", ["cancelled"])


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_or_an_event_that_is_too_large_is_a_failed_attempt(upstream, stream):
    server = upstream(lambda _: Raw(iter([b"x" * (Dialect.most_reply_bytes + 1)]), headers=SSE))
    report, _ = through_gateway(server, lambda client: client.post(stream=stream))
    assert (outcomes(report), evidence(report).attempts[0].ended.code) == (["failed"], "reply_too_large")


def test_another_model_is_refused():
    report, response = through_gateway(None, lambda client: client.post(model="gpt-6-sol"))
    assert (response.status_code, response.json()["error"]["param"], outcomes(report)) == (400, "model", ["refused"])


@pytest.mark.parametrize(
    ("status", "outcome"), [("failed", "failed"), ("queued", "failed"), ("incomplete", "completed")]
)
def test_a_responses_status_decides_whether_it_completed(upstream, status, outcome):
    report, _ = through_gateway(
        upstream(lambda seen: seen.play(status=status)), lambda client: client.post("responses")
    )
    assert outcomes(report) == [outcome]


def test_odd_but_usable_chunks_are_accepted_and_passed_on(upstream):
    calls = [{"function": {"name": "a", "arguments": {"x": 1}}}, {"function": {"name": "b", "arguments": '{"y"'}}]
    chunks = [
        {"choices": []},
        {"choices": [{"delta": {"content": "", "tool_calls": calls}}]},
        {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": ": 2}"}}]}, "finish_reason": "tool_calls"}]},
    ]
    report, response = through_gateway(upstream(lambda _: events(*chunks)), lambda client: client.post(stream=True))
    assert (outcomes(report), response.content) == (["completed"], b"".join(map(sse_event, chunks)))
    read = evidence(report).transcript.calls[0].reply.tool_calls
    assert [(call.name, json.loads(call.arguments)) for call in read] == [("a", {"x": 1}), ("b", {"y": 2})]


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b'{"seed": NaN}', b'{"a":' * 200 + b"1" + b"}" * 200, b"[" * 10**6, b" " * (MAX_REQUEST_BYTES + 1)],
    ids=["cut", "list", "nan", "deep", "deeper", "large"],
)
def test_an_unreadable_or_oversized_request_is_refused(body):
    report, response = through_gateway(None, lambda client: client.http.post("/chat/completions", content=body))
    assert (response.status_code, outcomes(report)) == (400, ["refused"])


@pytest.mark.parametrize("budget_usd", [0.02, 1])
def test_many_concurrent_calls_with_faults_and_disconnects_keep_the_books(upstream, budget_usd):
    chance = random.Random(7)
    faults = {
        "fine": lambda seen: seen.play(),
        "also fine": lambda seen: seen.play(),
        "no usage": lambda seen: (
            events(*SAMPLES[seen.api.name].events(MODEL, None)) if seen.streamed else seen.play(usage=None)
        ),
        "500": lambda seen: error(500),
        "reset": lambda seen: Raw(iter([b"{", None])),
        "hang": lambda seen: seen.trickle(),
    }
    server = upstream(lambda seen: faults[seen.body["user"]](seen))

    async def call(sdk, api, stream, fault, patience_s):
        create = sdk.chat.completions.create if api == "chat" else sdk.responses.create
        with suppress(openai.APIError, TimeoutError):
            async with asyncio.timeout(patience_s if fault == "hang" else None):
                result = await create(**question(api, stream, user=fault))
                if stream:
                    async with result:
                        await result.response.aread()

    plans = [
        (chance.choice(APIS), chance.random() < 0.5, chance.choice([*faults]), chance.random() / 2) for _ in range(60)
    ]
    report, _ = through_gateway(
        server,
        lambda c: asyncio.gather(*(call(c.sdk, *plan) for plan in plans)),
        budget_usd=budget_usd,
        max_attempts=len(plans),
    )
    run, ended = evidence(report), Counter(outcomes(report))
    assert 0 < ended["completed"] <= len(server.requests) <= report.budget.attempts
    assert ended["failed"] and (ended["refused"] if budget_usd < 1 else ended["cancelled"] or ended["completed"])
    assert sorted(end.call for end in run.all(ev.CallEnded)) == sorted(call.call for call in run.all(ev.CallAdmitted))
    assert report.budget.committed_usd <= budget_usd
    assert verdicts(report)["limits.held"] == verdicts(report)["shutdown.clean"] == "ok"
