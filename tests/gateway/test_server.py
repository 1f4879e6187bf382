"""What providers and clients get wrong, on both APIs, plain and streamed."""

import asyncio
import json
import random
import re
import threading
from collections import Counter
from contextlib import suppress

import openai
import pytest

from qualify.base.web import MAX_REQUEST_BYTES
from qualify.evidence import events as ev
from qualify.wire import DIALECTS, Dialect, Reply, Usage
from qualify.wire.sse import sse_event
from tests.support.clock import WarpLoop
from tests.support.gateway import MODEL, question, through_gateway
from tests.support.running import KEY, evidence, outcomes, verdicts
from tests.support.upstream import SSE, Raw, error, events

every_api = pytest.mark.parametrize("api", DIALECTS)
every_form = pytest.mark.parametrize(("api", "stream"), [(api, stream) for api in DIALECTS for stream in (False, True)])


def replying(seen, *, usage=None, model=MODEL):
    """A good reply in the request's form, with `usage` (input, output, total) exactly as given."""
    names = ("prompt_tokens", "completion_tokens") if seen.api.name == "chat" else ("input_tokens", "output_tokens")
    reply = Reply(id="r", text="Hello, whoever you are.", models=[model], usage=Usage(1, 1))

    def edit(body):
        target = body.get("response", body) if isinstance(body, dict) else {}
        if target.get("usage"):
            target["usage"] = usage and dict(zip((*names, "total_tokens"), usage, strict=False))
        return body

    if seen.body.get("stream"):
        return events(
            *(
                re.sub(rb"{.*", lambda data: json.dumps(edit(json.loads(data[0]))).encode(), event)
                for event in seen.mock.write_stream(reply, seen.body)
            )
        )
    return Raw(edit(seen.mock.write(reply)))


def first_event(seen):
    return next(seen.play().body)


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


@every_form
def test_status_body_and_headers_reach_the_client_unchanged(upstream, api, stream):
    reply = error(429, "slow down", 7, retry_after="12", x_request_id="req_1", x_odd="a\x01b")
    _, response = through_gateway(upstream(lambda _: reply), lambda client: client.post(api, stream))
    assert (response.status_code, response.content) == (429, json.dumps(reply.body).encode())
    assert (response.headers["retry-after"], response.headers["x-request-id"]) == ("12", "req_1")


@every_api
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_stream_arrives_byte_for_byte_before_its_end_is_sent(upstream, api, newline):
    first_seen, sent = threading.Event(), []

    def respond(seen):
        first, *rest = (event.replace(b"\n", newline) for event in seen.play().body)
        sent.extend([first, b": ping" + newline, *rest])

        def chunks():
            yield first
            assert first_seen.wait(30)
            later = b"".join(sent[1:])
            yield from (later[n : n + 7] for n in range(0, len(later), 7))

        return Raw(chunks(), headers=SSE)

    async def scene(client):
        body, received = question(api, True, stream_options={"include_usage": True}), b""
        async with client.http.stream("POST", DIALECTS[api].path, json=body) as response:
            async for chunk in response.aiter_bytes():
                first_seen.set()
                received += chunk
        return received

    report, received = through_gateway(upstream(respond), scene)
    assert (received, outcomes(report)) == (b"".join(sent), ["completed"])


@every_form
def test_of_eight_calls_with_budget_for_one_seven_get_402(upstream, api, stream):
    server = upstream(replying)
    report, responses = through_gateway(
        server, lambda client: asyncio.gather(*(client.post(api, stream) for _ in range(8))), budget_usd=0.003
    )
    assert (Counter(response.status_code for response in responses), len(server.requests)) == ({200: 1, 402: 7}, 1)
    refused = next(response for response in responses if response.status_code == 402)
    assert (refused.headers["x-should-retry"], refused.json()["error"]["code"]) == ("false", "budget")
    assert report.budget.committed_usd <= 0.003


def test_calls_that_fit_once_others_settle_wait_and_are_all_served(upstream):
    report, _ = through_gateway(
        upstream(), lambda client: asyncio.gather(*(client.post() for _ in range(8))), budget_usd=0.003
    )
    assert outcomes(report) == ["completed"] * 8


@every_form
def test_a_client_that_hangs_up_cancels_the_call_and_keeps_its_reservation(upstream, api, stream):
    server = upstream(lambda seen: seen.trickle(b": wait\n\n", first_event(seen) if stream else b""))

    async def scene(client):
        call = asyncio.ensure_future(client.post(api, stream))
        await asyncio.to_thread(server.asked.wait, 30)
        call.cancel()
        return await asyncio.to_thread(server.hung_up.wait, 30)

    report, closed_before_shutdown = through_gateway(server, scene)
    assert (closed_before_shutdown, outcomes(report)) == (True, ["cancelled"])
    assert report.budget.committed_usd == report.calls[0].reserved_usd
    assert verdicts(report)["shutdown.clean"] == "ok"


@every_form
@pytest.mark.parametrize("usage", [None, (0, 0, 0), (-5, 3, -2), ("21", "3", "24"), (True, 1.5), (21, 0)])
def test_implausible_usage_completes_and_keeps_the_reservation(upstream, api, stream, usage):
    report, _ = through_gateway(upstream(lambda seen: replying(seen, usage=usage)), lambda c: c.post(api, stream))
    (call,) = report.calls
    assert (call.outcome, call.usage, call.committed_usd) == ("completed", None, call.reserved_usd)


@every_form
def test_tokens_that_only_the_total_shows_are_charged_as_output(upstream, api, stream):
    server = upstream(lambda seen: replying(seen, usage=(21, 0, 81)))
    report, _ = through_gateway(server, lambda client: client.post(api, stream), price="0,1")
    assert (report.calls[0].usage, report.budget.committed_usd) == ({"input_tokens": 21, "output_tokens": 60}, 0.00006)


@every_form
@pytest.mark.parametrize(
    ("fault", "check"), [({"usage": (1, 50_000)}, "limits.held"), ({"model": "other"}, "upstream.route")]
)
def test_an_upstream_that_breaks_the_deal_gets_no_more_calls(upstream, api, stream, fault, check):
    async def scene(client):
        return [(await client.post(api, stream)).status_code for _ in range(2)]

    report, statuses = through_gateway(upstream(lambda seen: replying(seen, **fault)), scene)
    assert (statuses, verdicts(report)[check]) == ([200, 402], "fail")


@pytest.mark.parametrize(
    ("api", "asked", "cap_field", "sent", "rewrites"),
    [
        ("chat", {}, None, {"max_completion_tokens": 2000}, ["max_completion_tokens"]),
        ("chat", {"max_completion_tokens": 50}, None, {"max_completion_tokens": 50}, []),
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


@every_form
def test_a_redirect_is_followed_by_neither_the_gateway_nor_its_client(upstream, api, stream):
    elsewhere = upstream()
    server = upstream(lambda seen: Raw(b"", 307, {"location": elsewhere.url + seen.api.path}))
    report, response = through_gateway(server, lambda client: client.post(api, stream))
    assert (response.status_code, outcomes(report), elsewhere.requests) == (502, ["failed"], [])
    assert "location" not in response.headers


@every_form
def test_an_upstream_that_lists_models_but_never_answers_is_not_alive(upstream, api, stream):
    listed = []

    async def scene(client):
        listed.extend([model.id async for model in client.sdk.models.list()])
        await client.post(api, stream)

    loop = WarpLoop()
    report, _ = through_gateway(upstream(lambda seen: loop.skip(60) or seen.trickle()), scene, loop=loop, deadline=60)
    assert (listed, report.verdict, outcomes(report)) == ([MODEL], "unknown", ["cancelled"])


@every_form
def test_the_key_is_redacted_from_what_is_relayed(upstream, monkeypatch, api, stream):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    body = {"error": {"message": f"bad {KEY}"}}
    server = upstream(lambda _: events(body) if stream else Raw(body, 401, {"x-echo": KEY}))
    report, response = through_gateway(server, lambda client: client.post(api, stream))
    assert "bad [redacted]" in response.text
    assert KEY not in response.text + str(response.headers) + report.to_json()


@every_form
@pytest.mark.parametrize(
    "fault",
    [
        lambda seen: Raw({"error": {"message": "no", "code": 500}}),
        lambda seen: Raw(b"<html>hello</html>", headers={"content-type": "text/html"}),
        lambda seen: Raw(b"[" * 100_000),
        lambda seen: Raw(b""),
        lambda seen: Raw(iter([b'{"id": ', None])),
        lambda seen: Raw(b"not gzip", headers={"content-encoding": "gzip"}),
        lambda seen: Raw(iter([b"x" * (Dialect.most_reply_bytes + 1)]), headers=SSE),
    ],
)
def test_garbage_with_status_200_is_a_failed_attempt(upstream, api, stream, fault):
    report, _ = through_gateway(upstream(fault), lambda client: client.post(api, stream))
    assert (outcomes(report), report.budget.committed_usd) == (["failed"], report.calls[0].reserved_usd)


@every_api
@pytest.mark.parametrize("ending", [[], [None], ["[DONE]"], [{"error": {"message": "no"}}], [b"data: {oops\n\n"]])
def test_a_stream_that_ends_early_is_a_failed_attempt(upstream, api, ending):
    server = upstream(lambda seen: events(first_event(seen), *ending))
    report, _ = through_gateway(server, lambda client: client.post(api, True))
    assert outcomes(report) == ["failed"]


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


@every_api
def test_built_in_residents_understand_tool_calls_with_no_id_and_object_arguments(handoff, upstream, api):
    def sloppy(seen):
        raw = seen.play()
        (call,) = raw.body["choices"][0]["message"]["tool_calls"] if api == "chat" else raw.body["output"]
        del call["id" if api == "chat" else "call_id"]
        function = call.get("function", call)
        function["arguments"] = json.loads(function["arguments"])
        return raw

    server = upstream(sloppy)
    assert handoff(server, api=api).ok
    assert {seen.api.name for seen in server.requests} == {api}


def part(api, kind):
    return {"messages" if api == "chat" else "input": [{"role": "user", "content": [{"type": kind}]}]}


@pytest.mark.parametrize(
    ("api", "fields", "named"),
    [
        *(("chat", part("chat", kind), kind) for kind in ("image_url", "input_audio", "file")),
        *(("responses", part("responses", kind), kind) for kind in ("input_image", "input_file")),
        *(("chat", {name: "x"}, name) for name in ("fallbacks", "models", "prediction", "web_search_options")),
        *(
            ("responses", {name: "x"}, name)
            for name in ("previous_response_id", "conversation", "prompt", "background")
        ),
        *((api, {"service_tier": "priority"}, "service_tier") for api in DIALECTS),
        *((api, {"tools": [{"type": "web_search"}]}, "web_search") for api in DIALECTS),
        *((api, {"model": "gpt-6-sol"}, "model") for api in DIALECTS),
        ("chat", {"n": 2}, "n"),
        ("responses", {"input": [{"id": "msg_1"}]}, "item_reference"),
        ("responses", {"input": [{"type": "reasoning", "id": "rs_1"}]}, "stored_reasoning"),
        (
            "responses",
            {"input": [{"type": "function_call_output", "output": [{"type": "input_image"}]}]},
            "input_image",
        ),
    ],
)
def test_a_request_whose_bytes_do_not_bound_its_cost_is_refused_by_name(upstream, api, fields, named):
    server = upstream()
    report, response = through_gateway(server, lambda client: client.post(api, **fields))
    assert (response.status_code, response.json()["error"]["param"]) == (400, named)
    assert (server.requests, outcomes(report), report.budget.attempts) == ([], ["refused"], 0)


def test_encrypted_content_and_fields_that_the_user_allows_pass(upstream):
    server = upstream()
    fields = {"input": [{"type": "reasoning", "id": "rs_1", "encrypted_content": "abc"}], "mine": 1}
    through_gateway(server, lambda client: client.post("responses", **fields), allow_field=["mine"])
    assert fields.items() <= server.requests[0].body.items()


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b'{"seed": NaN}', b'{"a":' * 200 + b"1" + b"}" * 200, b"[" * 10**6, b" " * (MAX_REQUEST_BYTES + 1)],
    ids=["cut", "list", "nan", "deep", "deeper", "large"],
)
def test_an_unreadable_or_oversized_request_is_refused(body):
    report, response = through_gateway(None, lambda client: client.http.post("/chat/completions", content=body))
    assert (response.status_code, outcomes(report)) == (400, ["refused"])


def test_a_caller_without_this_runs_key_gets_401_and_costs_nothing(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server, headers = upstream(), {"authorization": f"Bearer {KEY}"}
    report, response = through_gateway(server, lambda c: c.http.post("/responses", json=question(), headers=headers))
    assert (response.status_code, outcomes(report), server.requests) == (401, ["refused"], [])


@pytest.mark.parametrize("budget_usd", [0.05, 1])
def test_200_concurrent_calls_with_faults_and_disconnects_keep_the_books(upstream, budget_usd):
    chance = random.Random(7)
    faults = {
        "fine": lambda seen: seen.play(),
        "also fine": lambda seen: seen.play(),
        "no usage": replying,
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
        (chance.choice([*DIALECTS]), chance.random() < 0.5, chance.choice([*faults]), chance.random() * 2)
        for _ in range(200)
    ]
    report, _ = through_gateway(
        server,
        lambda c: asyncio.gather(*(call(c.sdk, *plan) for plan in plans)),
        budget_usd=budget_usd,
        max_attempts=200,
    )
    run, ended = evidence(report), Counter(outcomes(report))
    assert 0 < ended["completed"] <= len(server.requests) <= report.budget.attempts
    assert ended["failed"] and (ended["refused"] if budget_usd < 1 else ended["cancelled"] or ended["completed"])
    assert sorted(end.call for end in run.all(ev.CallEnded)) == sorted(call.call for call in run.all(ev.CallAdmitted))
    assert report.budget.committed_usd <= budget_usd
    assert verdicts(report)["limits.held"] == verdicts(report)["shutdown.clean"] == "ok"
