"""The gateway reads a reply as the client does, and lets ordinary requests through."""

import pytest

from qualify.wire import Reply, Usage
from tests.support.gateway import MODEL, question, through_gateway
from tests.support.running import evidence, outcomes, verdicts
from tests.support.upstream import SSE, Raw

every_api = pytest.mark.parametrize("api", ["chat", "responses"])


def stream_of(seen):
    return b"".join(seen.play().body)


def until_the_finish(seen):
    return b"".join(list(seen.play().body)[: -2 if seen.api.name == "chat" else None])


@every_api
@pytest.mark.parametrize(
    ("write", "kind", "whole"),
    [
        (lambda seen: until_the_finish(seen)[:-1], "text/event-stream", False),
        (lambda seen: until_the_finish(seen)[:-2], "text/event-stream", False),
        (lambda seen: until_the_finish(seen) + b"data: [DONE]", "text/event-stream", True),
        (lambda seen: until_the_finish(seen).replace(b"\n", b"\r"), "text/event-stream", True),
        (stream_of, "application/x-ndjson", True),
        (stream_of, "text/html", True),
        (lambda seen: seen.mock.write(Reply(text="Hi.")), "application/json", False),
    ],
)
def test_a_stream_completes_only_if_the_sdk_saw_it_finish(upstream, api, write, kind, whole):
    async def scene(client):
        create = client.sdk.chat.completions.create if api == "chat" else client.sdk.responses.create
        chunks = [chunk async for chunk in await create(**question(api, True))]
        return any(c.choices[0].finish_reason if api == "chat" else c.type == "response.completed" for c in chunks)

    report, finished = through_gateway(upstream(lambda seen: Raw(write(seen), headers={"content-type": kind})), scene)
    read_later = evidence(report).transcript.calls[0].reply
    assert (finished, outcomes(report) == ["completed"], read_later.error is None) == (whole,) * 3


@every_api
def test_a_bill_in_an_event_that_was_never_delivered_still_counts(upstream, api):
    def respond(seen):
        sent = b"".join(seen.mock.write_stream(Reply(text="Hi.", models=[MODEL], usage=Usage(1, 50_000)), seen.body))
        return Raw(sent.removesuffix(b"data: [DONE]\n\n").rstrip(), headers=SSE)

    report, _ = through_gateway(upstream(respond), lambda client: client.post(api, True))
    assert verdicts(report)["limits.held"] == "fail"


@pytest.mark.parametrize("options", [None, {"include_usage": False}])
def test_the_users_extra_body_outranks_the_request_for_usage(upstream, options):
    server = upstream()
    through_gateway(server, lambda client: client.post(stream=True), extra_body={"stream_options": options})
    assert server.requests[0].body.get("stream_options") == options


@every_api
def test_a_long_lived_cache_is_reserved_and_settled_at_twice_the_input_rate(upstream, api):
    def marked(ttl):
        part = {"type": "text", "text": "Hi.", "prompt_cache_breakpoint": {"mode": "explicit", "ttl": ttl}}
        return {"messages" if api == "chat" else "input": [{"role": "user", "content": [part]}]}

    async def scene(client):
        for ttl in ("30m", "12h"):
            await client.post(api, prompt_cache_options={"ttl": ttl}, moderation={"model": "omni-moderation-latest"})
            await client.post(api, **marked(ttl))

    report, _ = through_gateway(upstream(), scene, price="1,0")
    assert outcomes(report) == ["completed"] * 4
    for short, long in zip(report.calls[:2], report.calls[2:], strict=True):
        assert (long.reserved_usd, long.committed_usd) == (2 * short.reserved_usd, 2 * short.committed_usd)


def test_tools_that_the_client_runs_pass_and_hosted_ones_do_not():
    history = [
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "a", "output": [{"stdout": "a.py", "stderr": ""}]},
        {"type": "apply_patch_call", "call_id": "b", "operation": {"type": "delete_file", "path": "a.py"}},
        {"type": "apply_patch_call_output", "call_id": "b", "status": "completed"},
    ]
    requests = [
        {"tools": [{"type": "apply_patch"}, {"type": "shell", "environment": {"type": "local"}}], "input": history},
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"tools": [{"type": "tool_search"}]},
        {"input": [{"type": "additional_tools", "role": "developer", "tools": [{"type": "web_search"}]}]},
    ]

    async def scene(client):
        return [(await client.post("responses", **fields)).status_code for fields in requests]

    report, statuses = through_gateway(None, scene, price="1,0")
    assert (statuses, report.calls[0].reserved_usd > 0.008) == ([200, 400, 400, 400], True)


@pytest.mark.parametrize("rehearsed", [False, True])
def test_counting_input_tokens_is_no_attempt(upstream, rehearsed):
    server = None if rehearsed else upstream(lambda seen: Raw({"input_tokens": len(seen.body["input"])}))
    report, counted = through_gateway(server, lambda c: c.sdk.responses.input_tokens.count(model=MODEL, input="Hello"))
    assert (counted.input_tokens, report.calls) == (5, [])


def test_a_cookie_from_one_reply_goes_with_no_later_request(upstream):
    async def scene(client):
        return [await client.post() for _ in range(2)]

    server = upstream(lambda seen: Raw(seen.play().body, headers={"set-cookie": "user=a; Path=/"}))
    _, replies = through_gateway(server, scene)
    assert [reply.headers.get("set-cookie") for reply in replies] == [None, None]
    assert [seen.headers.get("cookie") for seen in server.requests] == [None, None]
