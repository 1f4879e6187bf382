"""What frameworks send by default on OpenAI's wire: stored history, images, several choices and long-lived caches."""

import json

import pytest

from qualify.wire import DIALECTS, ApiRequest, Entry, Reply, RouteTerms
from qualify.wire.stored_conversations import StoredConversations
from tests.support.gateway import MODEL, through_gateway
from tests.support.running import evidence, outcomes
from tests.support.upstream import Raw
from tests.wire.samples import event
from tests.wire.samples.openai import ResponsesSample, asking

TOKEN = "0123456789abcdef01234567"
both_forms = pytest.mark.parametrize("stream", [False, True])


def tokens_reserved(report):
    """At a price of 1,0."""
    return [round(call.reserved_usd * 1e6) for call in report.calls]


@both_forms
def test_history_that_the_gateway_saw_is_reserved_from_what_it_saw(upstream, stream):
    sample = ResponsesSample()
    said = MODEL, sample.usage(900, 1500, 2400)
    server = upstream(lambda _: Raw(b"".join(sample.events(*said)) if stream else sample.reply(*said)))
    later = [
        ({"previous_response_id": "resp_67c"}, 2600),
        ({"input": [{"type": "item_reference", "id": "msg_67c"}]}, 1500),
        ({"input": [{"type": "reasoning", "id": "rs_67c", "summary": []}, {"id": "msg_67c"}]}, 3000),
    ]

    async def scene(client):
        for fields in (later[0][0], {"input": "x" * 1000}, *(fields for fields, _ in later)):
            await client.post("responses", stream, **fields)

    report, _ = through_gateway(server, scene, price="1,0")
    assert outcomes(report) == ["refused"] + ["completed"] * 4
    for reserved, (_, stored) in zip(tokens_reserved(report)[2:], later, strict=True):
        assert stored < reserved < stored + 600


@pytest.mark.parametrize("usage", [None, (1, 1, 2)], ids=["missing", "understated"])
def test_stored_history_is_bounded_whatever_its_usage_said_and_its_setup_does_not_pile_up(upstream, usage):
    sample = ResponsesSample()
    reply = sample.reply(MODEL, usage and sample.usage(*usage))
    reply["output"][-1]["content"][0]["text"] = "y" * 1500

    async def scene(client):
        await client.post("responses", input="x" * 5000, instructions="i" * 20_000)
        await client.post("responses")  # Some servers give every reply one id.
        await client.post("responses", previous_response_id="resp_67c")
        await client.post("responses", input=[{"id": "msg_67c"}])

    report, _ = through_gateway(upstream(lambda _: Raw(reply)), scene, price="1,0")
    *_, continued, quoting = tokens_reserved(report)
    assert 6500 < continued < 10_000 and 1500 < quoting < 5000


def test_a_twelve_hour_breakpoint_in_stored_history_still_doubles_the_input_rate(upstream):
    part = {"type": "input_text", "text": "x" * 2000, "prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}}

    async def scene(client):
        await client.post("responses", **asking("input", part))
        for number in (1, 2):
            await client.post("responses", previous_response_id=f"reply-{number}")

    server = upstream(lambda seen: seen.play(usage={"input_tokens": 2000, "output_tokens": 1}))
    report, _ = through_gateway(server, scene, price="1,0")
    assert (report.verdict, [call.committed_usd for call in report.calls]) == ("ok", [0.004] * 3)


def test_a_rehearsal_continues_stored_history_and_the_transcript_shows_it():
    async def scene(client):
        create = client.sdk.responses.create
        first = await create(model=MODEL, input=f"Keep {TOKEN}.")
        second = await create(model=MODEL, input="Again?", previous_response_id=first.id)
        third = await create(model=MODEL, input="Once more?", previous_response_id=second.id)
        item = await create(model=MODEL, input=[{"type": "item_reference", "id": third.output[0].id}])
        return [each.output_text for each in (second, third, item, await create(model=MODEL, input="And?"))]

    report, texts = through_gateway(None, scene)
    assert texts == [TOKEN, TOKEN, TOKEN, "This is a rehearsal."]
    calls = evidence(report).transcript.calls
    assert [TOKEN in call.shown for call in calls] == [True, True, True, True, False]
    assert [entry.text for entry in calls[2].messages] == [f"Keep {TOKEN}.", TOKEN, "Again?", TOKEN, "Once more?"]


def test_a_tools_result_is_joined_to_a_call_that_only_stored_history_holds():
    async def scene(client):
        create = client.sdk.responses.create
        asked = await create(model=MODEL, input="What is 2 + 2?", tools=[{"type": "function", "name": "answer"}])
        result = {"type": "function_call_output", "call_id": asked.output[0].call_id, "output": "Right."}
        return await create(model=MODEL, input=[result], previous_response_id=asked.id)

    report, last = through_gateway(None, scene)
    assert [(use.call.name, use.result) for use in evidence(report).transcript.tool_requests] == [("answer", "Right.")]
    assert last.output_text == "4"  # The tools were not offered again.


def test_a_stored_response_keeps_its_system_messages_but_not_its_instructions():
    threads, responses = StoredConversations(), DIALECTS["responses"]
    first = {"instructions": "Old.", "input": [{"role": "developer", "content": "Kept."}]}
    threads.remember(threads.expand(responses, first), Reply(id="a", text="Yes."))
    asked = threads.expand(responses, {"instructions": "New.", "input": "Go.", "previous_response_id": "a"})
    assert [entry.text for entry in asked.entries] == ["New.", "Kept.", "Yes.", "Go."]


def image_requests(url, **detail):
    part = {"type": "input_image", "image_url": url, **detail}
    shot = {"type": "computer_screenshot", "image_url": url, **detail}
    return [
        ("chat", asking("messages", {"type": "image_url", "image_url": {"url": url, **detail}})),
        ("responses", asking("input", part)),
        ("responses", {"input": [{"type": "function_call_output", "call_id": "a", "output": [part]}]}),
        ("responses", {"input": [{"type": "computer_call_output", "call_id": "a", "output": shot}]}),
    ]


@pytest.mark.parametrize("url", ["https://example.com/a.png", "data:image/png;base64," + "A" * 10**6], ids=len)
def test_an_image_is_reserved_at_its_ceiling_wherever_it_is_and_whatever_its_bytes(url):
    async def scene(client):
        for api, fields in image_requests(url):
            await client.post(api, **fields)

    report, _ = through_gateway(None, scene, price="1,0")
    assert (outcomes(report), report.verdict) == (["completed"] * 4, "ok")
    assert all(36_000 < reserved < 36_500 for reserved in tokens_reserved(report))
    assert not any("AAAA" in entry.text for call in evidence(report).transcript.calls for entry in call.messages)


@pytest.mark.parametrize(
    ("prefix", "model", "detail", "ceiling"),
    [
        ("", MODEL, "high", 4000),
        ("", MODEL, "original", 36_000),
        ("", "gpt-4o-mini", "high", 48_200),
        ("", "qwen-vl", "low", 48_200),
        ("azure-", MODEL, "low", 48_200),
    ],
)
def test_an_images_ceiling_is_lower_only_for_models_that_are_known(prefix, model, detail, ceiling):
    terms = RouteTerms(model, 100, "max_tokens", {}, (), own_host=True)
    for api, body in image_requests("https://example.com/a.png", detail=detail):
        assert DIALECTS[prefix + api].bound(ApiRequest("", body), terms).hidden_tokens == ceiling


@both_forms
def test_several_choices_are_reserved_each_and_the_scripted_model_gives_them(stream):
    async def scene(client):
        await client.post()
        result = await client.sdk.chat.completions.create(model=MODEL, messages=[], n=3, stream=stream)
        return [c.index for part in ([p async for p in result] if stream else [result]) for c in part.choices]

    report, indexes = through_gateway(None, scene, price="0,1")
    one, three = report.calls
    assert (set(indexes), three.reserved_usd) == ({0, 1, 2}, pytest.approx(3 * one.reserved_usd))
    assert three.usage["output_tokens"] == 3 * one.usage["output_tokens"]
    assert evidence(report).transcript.calls[1].reply.text.splitlines() == ["This is a rehearsal."] * 3


def two_choices(stream, second_ends):
    def tool(name):
        return {"tool_calls": [{"index": 0, "id": name, "function": {"name": name, "arguments": "{}"}}]}

    if not stream:
        choices = [
            {"index": 0, "message": {"content": "ab", **tool("f")}, "finish_reason": "tool_calls"},
            {"index": 1, "message": {"content": "cd", **tool("g")}, "finish_reason": second_ends},
        ]
        return DIALECTS["chat"].read(json.dumps({"choices": choices}).encode())
    steps = [(index, {"content": text}, None) for index, text in zip((1, 0, 1, 0), "cadb", strict=True)]
    steps += [(1, tool("g"), second_ends), (0, tool("f"), "tool_calls")]
    chunks = ({"choices": [{"index": index, "delta": delta, "finish_reason": why}]} for index, delta, why in steps)
    return DIALECTS["chat"].read(b"".join(map(event, chunks)), streamed=True)


@both_forms
def test_a_reply_holds_what_every_choice_said_and_how_the_worst_ended(stream):
    reply = two_choices(stream, "length")
    assert (reply.text, [call.name for call in reply.tool_calls]) == ("ab\ncd", ["f", "g"])
    assert (reply.error, reply.cut_off) == (None, True)
    assert "gave up" in two_choices(stream, "network_error").error


@pytest.mark.parametrize("indexes", [(0, 1, 2, 3), (0, 1, 2, 0), (1, 1, 1, 0)])
def test_a_chunks_index_names_a_choice_only_if_several_were_asked_for(upstream, indexes):
    deltas = [{"content": "a"}, {"content": "b"}, {"content": "c"}, {}]
    choices = [
        {"index": n, "delta": d, "finish_reason": None if d else "stop"} for n, d in zip(indexes, deltas, strict=True)
    ]
    server = upstream(lambda _: Raw(b"".join(event({"choices": [choice]}) for choice in choices)))

    async def scene(client):
        for n in (1, 4):
            await client.post(stream=True, n=n)

    report, _ = through_gateway(server, scene)
    assert (outcomes(report), evidence(report).transcript.calls[0].reply.text) == (["completed", "failed"], "abc")


def test_reasoning_that_is_sent_back_is_among_the_entries():
    item = {"type": "reasoning", "id": "a", "encrypted_content": "x", "summary": [{"text": "Hm."}]}
    assert DIALECTS["responses"].entries({"input": [item]}) == [Entry("assistant", "Hm.")]


def test_a_twelve_hour_cache_write_in_a_tools_result_settles_at_twice_the_listed_input_rate(upstream):
    usages = [{"input_tokens": 1000, "input_tokens_details": {"cache_write_tokens": 1000}}, {"input_tokens": 2000}]
    part = {"type": "input_text", "text": "x" * 2000, "prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}}

    async def scene(client):
        await client.post("responses", input=[{"type": "function_call_output", "call_id": "a", "output": [part]}])
        await client.post("responses", input=part["text"])

    server = upstream(lambda seen: seen.play(usage=usages[seen.number - 1] | {"output_tokens": 10}))
    report, _ = through_gateway(server, scene, price=None)
    cached, twice_as_long = report.calls
    assert (report.verdict, cached.committed_usd) == ("ok", twice_as_long.committed_usd)
