"""Anthropic's wire, with Anthropic's own client and with replies that the product did not write."""

import json
import math
import sys
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qualify
from qualify.base import jsonio
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.wire import CLIENTS, ApiRequest, Entry, Reply, RouteTerms, Tool, ToolCall, UnboundedCost, Usage
from qualify.wire.anthropic.messages import MESSAGES
from qualify.wire.shapes import rewritten
from qualify.wire.stored_conversations import StoredConversations
from tests.support.gateway import through_gateway
from tests.support.running import KEY, evidence, outcomes
from tests.support.upstream import Raw, events
from tests.wire.samples.anthropic import SAMPLES, asking, named

pytestmark = pytest.mark.xdist_group("anthropic")
(SAMPLE,) = SAMPLES
ASK = {"model": SAMPLE.model, "max_tokens": 100, "messages": [{"role": "user", "content": "What is 2+3?"}]}
THOUGHT = {"type": "thinking", "thinking": "Look it up.", "signature": "EqQBCg=="}
USE = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Tromsø"}}
SCRIPT = """
reply = [
    {when = "Oslo", role = "user", tool = "weather", arguments = {city = "Oslo"}},
    {when = "sun over Oslo", role = "tool", text = "It is sunny."},
]
"""
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def run(anthropic, upstream, monkeypatch):
    """Run `scene(sdk)` against a provider that gives these replies in turn, or else as a rehearsal."""

    def start(scene, *replies, **options):
        server = start.server = upstream(lambda seen: replies[seen.number - 1]) if replies else None
        if server:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
            monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)

        async def with_sdk(client):
            url, key = client.variables["ANTHROPIC_BASE_URL"], client.variables["ANTHROPIC_API_KEY"]
            async with anthropic.AsyncAnthropic(base_url=url, api_key=key) as sdk:
                return await scene(sdk)

        return through_gateway(server, with_sdk, **options)

    return start


async def ask(sdk, stream=False, **fields):
    if not stream:
        return await sdk.beta.messages.create(**ASK | fields)
    async with sdk.beta.messages.stream(**ASK | fields) as opened:
        return await opened.get_final_message()


def message(usage=None, **fields):
    return SAMPLE.reply(SAMPLE.model, usage or {"input_tokens": 20, "output_tokens": 5}) | fields


def bound(cap=2000, built_in=False, extra_body=None, own_host=True, **fields):
    body = ASK | fields
    terms = RouteTerms(body["model"], cap, "", extra_body or {}, (), own_host, built_in)
    return MESSAGES.bound(ApiRequest(MESSAGES.path, body), terms)


@streamed_or_not
def test_the_sdk_rehearses_and_counting_is_free(run, stream):
    async def scene(sdk):
        counted = await sdk.messages.count_tokens(model=SAMPLE.model, messages=ASK["messages"])
        return await ask(sdk, stream), counted.input_tokens, await sdk.models.retrieve(SAMPLE.model)

    report, (reply, counted, model) = run(scene)
    assert (reply.content[0].text, reply.stop_reason, model.id) == ("5", "end_turn", SAMPLE.model)
    assert (counted > 0, report.verdict, report.budget.attempts) == (True, "ok", 1)
    assert report.calls[0].usage == reply.usage.model_dump(include={"input_tokens", "output_tokens"})


@streamed_or_not
def test_the_sdks_tool_runner_continues_a_thread(anthropic, run, stream):
    @anthropic.beta_async_tool
    async def weather(city: str) -> str:
        """Today's weather."""
        return f"sun over {city}"

    async def scene(sdk):
        asked = [{"role": "user", "content": "How is Oslo?"}]
        return await sdk.beta.messages.tool_runner(
            **ASK | {"messages": asked}, tools=[weather], stream=stream
        ).until_done()

    Path("script.toml").write_text(SCRIPT)
    report, reply = run(scene, script="script.toml")
    assert (reply.content[0].text, report.verdict) == ("It is sunny.", "ok")
    assert [each.admitted.request["thread"]["type"] for each in evidence(report).attempts] == ["create", "continue"]


def test_a_request_like_claude_codes_is_admitted_and_scripted_by_the_users_words(run):
    cached = {"type": "text", "text": "You are an agent.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    fields = {
        "max_tokens": 128_000,
        "system": [cached],
        "messages": [{"role": "user", "content": "How is Oslo?"}, {"role": "system", "content": [cached]}],
        "tools": [{"name": "weather", "input_schema": {"type": "object"}}],
        "thinking": {"type": "adaptive", "display": "updates"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "output_config": {"effort": "medium"},
        "metadata": {"user_id": "someone"},
    }
    Path("script.toml").write_text(SCRIPT)
    report, reply = run(lambda sdk: ask(sdk, True, **fields), script="script.toml")
    assert (report.verdict, reply.content[0].input) == ("ok", {"city": "Oslo"})


@pytest.mark.parametrize("is_old", [False, True])
def test_each_version_of_the_api_gets_the_real_key_in_its_own_header(anthropic, run, is_old):
    async def scene(sdk):
        old = {"x-api-key": sdk.api_key, "authorization": anthropic.omit, "anthropic-version": "2023-06-01"}
        sent = {"extra_headers": old, "extra_query": {"beta": "true", "other": "1"}} if is_old else {}
        await ask(sdk, betas=["a", "b"], **sent)
        return await sdk.messages.count_tokens(model=SAMPLE.model, messages=ASK["messages"], **sent)

    _, counted = run(scene, Raw(message()), Raw({"input_tokens": 14}))
    first, second = run.server.requests
    expected = ("2023-06-01", KEY, None) if is_old else ("2026-10-21", None, f"Bearer {KEY}")
    for seen in (first, second):
        assert tuple(map(seen.headers.get, ("anthropic-version", "x-api-key", "authorization"))) == expected
    assert (first.path, first.headers["anthropic-beta"]) == ("/v1/messages" + "?beta=true" * is_old, "a,b")
    assert counted.input_tokens == 14


def test_the_sdk_does_not_retry_a_refusal_and_sees_a_stream_break(anthropic, run):
    async def scene(sdk):
        with pytest.raises(anthropic.APIStatusError) as broken:
            await ask(sdk, True)
        with pytest.raises(anthropic.APIStatusError) as refused:
            await ask(sdk)
        return broken.value.body["error"]["type"], refused.value.body["error"]["type"]

    report, kinds = run(scene, events(*SAMPLE.events(SAMPLE.model, None)[:2], None), max_attempts=1)
    assert (kinds, outcomes(report)) == (("api_error", "billing_error"), ["failed", "refused"])


@streamed_or_not
@pytest.mark.parametrize(("more", "times"), [({}, "1"), ({"inference_geo": "us"}, "1.1"), ({"speed": "fast"}, "1")])
def test_a_call_settles_to_the_nanodollar_with_cache_writes_region_and_speed(run, stream, more, times):
    model, split = "claude-opus-5", {"ephemeral_5m_input_tokens": 11, "ephemeral_1h_input_tokens": 37}
    cached = {"cache_read_input_tokens": 53, "cache_creation_input_tokens": 48, "cache_creation": split}
    usage = {"input_tokens": 7, "output_tokens": 100, **cached, **more}
    reply = events(*SAMPLE.events(model, usage)) if stream else Raw(SAMPLE.reply(model, usage))
    report, _ = run(lambda sdk: ask(sdk, stream, model=model, **more), reply, allow_field=["speed"], price=None)
    call = evidence(report).attempts[0]
    # The host is not Anthropic's, so the dearest offer counts.
    offers = [p for p in genai_prices.data_snapshot.get_snapshot().providers if p.find_model(model)]
    units = genai_prices.extract_usage(SAMPLE.reply(model, usage), provider_id="anthropic").usage
    context = {"speed": more["speed"]} if "speed" in more else {}
    usd = max(
        genai_prices.calc_price(units, model, provider_id=p.id, price_context=context).total_price for p in offers
    )
    assert call.ended.charged_nanousd == math.ceil(usd * Decimal(times) * 10**9) <= call.admitted.reserved_nanousd
    assert call.ended.usage == {"input_tokens": 108, "output_tokens": 100}


@pytest.mark.parametrize(
    "later",
    [
        {"thread": {"type": "continue", "previous_message_id": "msg_01"}},
        {"messages": [{"role": "assistant", "content": [THOUGHT]}]},
    ],
)
def test_history_that_the_request_does_not_show_is_reserved_as_it_was_billed(run, later):
    async def scene(sdk):
        await ask(sdk, max_tokens=2000)
        await ask(sdk, **later)

    first = message({"input_tokens": 20, "output_tokens": 1900}, content=[THOUGHT])
    second = message({"input_tokens": 1930, "output_tokens": 100}, id="msg_02")
    report, _ = run(scene, Raw(first), Raw(second), model_price=[f"{SAMPLE.model}=1,1"])
    assert (report.verdict, outcomes(report)) == ("ok", ["completed"] * 2)


def test_images_count_at_a_ceiling_in_place_of_their_bytes_and_tools_add_hidden_input():
    linked = {"type": "image", "source": {"type": "url", "url": "https://example.invalid/a.png"}}
    inline = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 100_000}}
    assert bound(**asking(linked, {"type": "tool_result", "content": [inline]})).hidden_tokens == 2 * 4784 - 100_000
    assert bound().hidden_tokens == 0
    assert bound(tools=[{"name": "a"}]).hidden_tokens >= 800
    assert bound(tools=[{"type": "browser_toolset_20260801"}]).hidden_tokens >= 800 + 6600
    loads = asking({"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "a"}] * 3})
    assert bound(tools=[{"name": "a", "description": "x" * 5000}], **loads).hidden_tokens > 15_000
    with pytest.raises(UnboundedCost, match="tool_reference"):
        bound(thread={"type": "continue", "previous_message_id": "msg_01"}, **loads)


@pytest.mark.parametrize(
    ("cap", "budget", "sent"), [(2000, 8000, 1999), (2000, 1500, 1500), (1024, 8000, None), (9000, 20_000, 20_000)]
)
def test_a_thinking_budget_is_lowered_with_the_cap(cap, budget, sent):
    edits = {"edits": [{"type": "clear_thinking_20251015"}]}
    asked = {"max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": budget}, "context_management": edits}
    body = asked | bound(cap, **asked).changes
    assert (body["max_tokens"], body["thinking"].get("budget_tokens")) == (cap, sent)
    assert body["context_management"] == (edits if sent else {"edits": []})


def test_a_cap_of_zero_only_fills_the_cache_at_anthropic_and_may_be_no_cap_elsewhere():
    assert [bound(max_tokens=0, own_host=own).changes["max_tokens"] for own in (True, False)] == [0, 2000]


@pytest.mark.parametrize(
    ("model", "temperature", "choice"),
    [
        ("claude-3-5-haiku-latest", 0, "any"),
        ("claude-sonnet-4-20250514", 0, "any"),
        ("claude-haiku-4-5-20251001", 0, "any"),
        ("claude-opus-4-7", None, "any"),
        ("claude-haiku-5-5", None, "any"),
        ("anthropic/claude-sonnet-5.5", None, "auto"),
        ("claude-fable-5-1", None, "auto"),
        ("qwen3", 0, "any"),
    ],
)
def test_only_a_built_in_residents_sampling_is_suited_to_the_model(model, temperature, choice):
    sampling = {"temperature": 0, "tool_choice": "required"}
    asked = CLIENTS["anthropic"].request(model, "", [], [Tool("a", "", {})], sampling)
    body = rewritten(asked, [{"field": n, "to": to} for n, to in bound(built_in=True, **asked).changes.items()])
    assert (body.get("temperature"), body["tool_choice"]["type"]) == (temperature, choice)
    assert bound(**asked).changes.keys() == {"max_tokens"}


def thinking_stream(ending):
    def delta(index, kind, **piece):
        return named("content_block_delta", index=index, delta={"type": f"{kind}_delta", **piece})

    start = message(
        {"input_tokens": 4, "cache_read_input_tokens": 30, "output_tokens": 1}, content=[], stop_reason=None
    )
    return b"".join(
        [
            named("message_start", message=start),
            named("content_block_start", index=0, content_block={"type": "thinking", "thinking": ""}),
            *(delta(0, "thinking", thinking=piece) for piece in ("Look ", "it up.")),
            delta(0, "signature", signature=THOUGHT["signature"]),
            named(
                "content_block_start", index=1, content_block={"type": "tool_use", "id": "toolu_1", "name": "weather"}
            ),
            *(delta(1, "input_json", partial_json=piece) for piece in ("", '{"city": "Troms\\u00', 'f8"}')),
            *ending,
        ]
    )


def stop(reason="tool_use", **usage):
    return named("message_delta", delta={"stop_reason": reason}, usage=usage)


def test_a_stream_is_put_together_with_its_last_counts():
    ending = [stop(None, output_tokens=5), stop(output_tokens=9, input_tokens=None), named("message_stop")]
    reply = MESSAGES.read(thinking_stream(ending), streamed=True)
    assert (reply.error, reply.items, reply.usage) == (None, [THOUGHT, USE], Usage(34, 9))
    assert (reply.reasoning, json.loads(reply.tool_calls[0].arguments)) == (THOUGHT["thinking"], USE["input"])
    assert MESSAGES.read(thinking_stream([stop(), named("message_stop")]), streamed=True).usage is None


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ([stop(output_tokens=9)], "ended before"),
        ([named("message_stop")], "no finish reason"),
        ([stop("server_timeout"), named("message_stop")], "gave up"),
        ([b'event: error\ndata: {"code":500,"message":"no slot","type":"server_error"}\n\n'], "no slot"),
    ],
)
def test_a_stream_that_is_cut_or_given_up_is_an_error(ending, cause):
    assert cause in MESSAGES.read(thinking_stream(ending), streamed=True).error


def test_a_refusal_is_the_models_answer_and_no_outage(upstream, handoff):
    report = handoff(upstream(lambda seen: seen.play(content=[], stop_reason="refusal")), api="anthropic")
    assert (report.verdict, outcomes(report)) == ("fail", ["completed"])
    assert MESSAGES.read(thinking_stream([stop("refusal"), named("message_stop")]), streamed=True).error is None


def test_a_compaction_is_billed_beside_the_message():
    counts = {"input_tokens": 20, "output_tokens": 5}
    iterations = [{"type": "compaction", "input_tokens": 900, "output_tokens": 70}, {"type": "message", **counts}]
    assert MESSAGES.read_body(message(counts | {"iterations": iterations})).usage == Usage(920, 75)


def test_entries_lose_nothing_that_the_model_is_shown():
    def text(words):
        return {"type": "text", "text": words, "cache_control": {"type": "ephemeral"}}

    document = {"type": "document", "title": "title", "source": {"type": "text", "data": "page"}}
    found = {"type": "search_result", "source": "link", "content": [text("hit")]}
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    results = [
        {"type": "tool_result", "tool_use_id": "toolu_1", "content": [found, image, document]},
        {"type": "tool_result", "tool_use_id": "toolu_2", "content": {"card": 4242}},
    ]
    said = [{"role": "assistant", "content": [THOUGHT, text("Wait."), USE]}, *asking(*results, document)["messages"]]
    assert MESSAGES.entries({"system": [text("one"), text("two")], "messages": said}) == [
        Entry("system", "one\ntwo"),
        Entry("assistant", "Look it up."),
        Entry("assistant", "Wait.", (ToolCall("toolu_1", "weather", '{"city": "Tromsø"}'),)),
        Entry("tool", "link\nhit\ntitle\npage", answers="toolu_1"),
        Entry("tool", "4242", answers="toolu_2"),
        Entry("user", "title\npage"),
    ]


def test_a_thread_keeps_its_instructions_beside_a_later_system_message():
    threads, later = (
        StoredConversations(),
        [{"role": "user", "content": "And?"}, {"role": "system", "content": "Be brief."}],
    )
    threads.remember(threads.expand(MESSAGES, ASK | {"system": "Add."}), Reply(id="msg_01", text="5"))
    whole = threads.expand(
        MESSAGES, {"thread": {"type": "continue", "previous_message_id": "msg_01"}, "messages": later}
    )
    assert [entry.text for entry in whole.entries] == ["Add.", "What is 2+3?", "5", "And?", "Be brief."]


NAMES = st.sampled_from(
    [
        *sorted(MESSAGES.fields),
        "type",
        "content",
        "source",
        "usage",
        "delta",
        "message",
        "content_block",
        "error",
        "tool",
    ]
)
KINDS = st.sampled_from(
    ["image", "document", "tool_use", "tool_result", "tool_addition", "message_start", "content_block_delta"]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | KINDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
)


@given(st.dictionaries(NAMES, ANYTHING, max_size=4))
def test_any_json_is_read_without_a_crash(value):
    assert MESSAGES.read(jsonio.dumps(value) + b"\n\n", streamed=True).error
    assert MESSAGES.read(b"data: " + jsonio.dumps(value) + b"\n\n", streamed=True).error
    assert not MESSAGES.read_body(value).cut_off
    for body in (value, asking(value), {"tools": [value]}):
        MESSAGES.entries(body), MESSAGES.tools(body), MESSAGES.references(body)
        with suppress(UnboundedCost):
            assert 0 <= bound(**body | {"model": SAMPLE.model}).output_tokens <= 2000


def test_built_in_residents_send_thinking_back_unchanged_with_one_message_of_results(handoff, upstream):
    sealed = [THOUGHT, {"type": "redacted_thinking", "data": "EmwK"}]

    def respond(seen):
        reply = seen.play()
        if seen.number == 1:
            reply.body["content"] = [USE, USE | {"id": "toolu_2"}]
        reply.body["content"][:0] = [*sealed, {"type": "text", "text": "\n"}]
        return reply

    server = upstream(respond)
    assert handoff(server.url.removesuffix("/v1"), api="anthropic").verdict == "ok"
    _, said, results = server.requests[1].body["messages"]
    assert said["content"] == [*sealed, USE, USE | {"id": "toolu_2"}]
    assert [block["tool_use_id"] for block in results["content"]] == ["toolu_1", "toolu_2"]
    assert {(seen.path, seen.headers["anthropic-version"]) for seen in server.requests} == {
        ("/v1/messages", "2023-06-01")
    }


CREW = """
import anthropic, os

def say(agent, system, *messages, **fields):
    client = anthropic.Anthropic(api_key=os.environ[f"QUALIFY_{agent}_KEY"])
    asked = {"model": os.environ["QUALIFY_MODEL"], "max_tokens": 200, "system": system, "messages": messages}
    with client.messages.stream(**asked, **fields) as stream:
        return stream.get_final_message().content

request = {"role": "user", "content": os.environ["QUALIFY_REQUEST"]}
tools = [{"name": "ask_holder", "input_schema": {"type": "object"}}]
asked = say("SEEKER", "You seek.", request, tools=tools)
told = say("HOLDER", "The token is " + os.environ["QUALIFY_TOKEN"], {"role": "user", "content": "Token?"})
result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": asked[0].id, "content": told[0].text}]}
print(say("SEEKER", "You seek.", request, {"role": "assistant", "content": asked}, result, tools=tools)[0].text)
"""


def test_a_crew_on_the_sdk_hands_off():
    report = qualify.handoff(command=[sys.executable, "-c", CREW], api="anthropic", rehearse=True)
    assert (report.verdict, report.shape) == ("ok", "returned")


def test_with_only_anthropics_key_the_missing_key_message_says_how(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with pytest.raises(qualify.UsageError, match="--api anthropic"):
        resolve(Options(), needs_home=True)
