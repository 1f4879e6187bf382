"""The Gemini wire, with Google's SDK as the client and replies as Google writes them."""

import asyncio
import base64
import json
import math
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from genai_prices import calc_price, extract_usage
from google import genai
from google.genai import errors, types

from qualify.base.errors import HttpError
from qualify.gateway.prices import find_listing
from qualify.gateway.relay import Relay
from qualify.gateway.route import prepare
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.wire import CLIENTS, DIALECTS, ApiRequest, Entry, RouteTerms, ToolCall, UnboundedCost, locate
from tests.support.gateway import through_gateway
from tests.support.running import KEY, evidence, outcomes, qualify
from tests.support.upstream import Raw, events
from tests.wire.samples import event
from tests.wire.samples.gemini import Gemini, asking, chunk, quota_error

GEMINI, SAMPLE, MODEL = DIALECTS["gemini"], Gemini(), Gemini.model
USAGE = {"promptTokenCount": 21, "candidatesTokenCount": 7, "totalTokenCount": 28}
SIGNATURE = base64.b64encode(b"\xfb\xff\xfe sealed").decode()  # Each base64 alphabet writes it differently.


def calling(name, **args):
    return {"functionCall": {"name": name, "args": args}}


def answering(name, response, **more):
    return {"functionResponse": {"name": name, "response": response, **more}}


def done(*parts, usage=USAGE):
    return chunk(*parts, reason="STOP", usage=usage)


def streamed(*chunks):
    return GEMINI.read(b"".join(map(event, chunks)), streamed=True)


@pytest.fixture
def run(upstream, monkeypatch):
    """Runs `use(sdk)` against these replies, or with none as a rehearsal. Returns the report, its result and requests."""

    def start(use, *replies, **options):
        def respond(seen):
            reply = replies[seen.number - 1]
            return events(reply) if "alt=sse" in seen.path else Raw(reply)

        server = upstream(respond) if replies else None
        if server:
            monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url.removesuffix("/v1"))
            monkeypatch.setenv("GEMINI_API_KEY", KEY)

        async def scene(client):
            url, key = client.variables["GOOGLE_GEMINI_BASE_URL"], client.variables["GEMINI_API_KEY"]
            with genai.Client(api_key=key, http_options={"base_url": url, "retry_options": {"attempts": 3}}) as sdk:
                return await asyncio.to_thread(use, sdk)

        terms = {"price": None, "model_price": ["gpt-6-luna=1,1"], "allow_model": ["*"]}
        return *through_gateway(server, scene, **terms | options), server and server.requests

    return start


def ask(sdk, contents="What is 6 * 7?", stream=False, **config):
    if stream:
        chunks = sdk.models.generate_content_stream(model=MODEL, contents=contents, config=config)
        return "".join(each.text or "" for each in chunks)
    return sdk.models.generate_content(model=MODEL, contents=contents, config=config).text


def test_the_sdk_is_rehearsed_and_counting_and_listing_are_free(run):
    def use(sdk):
        counted = sdk.models.count_tokens(model=MODEL, contents="Hello there.").total_tokens
        names = [sdk.models.get(model=MODEL).name, next(iter(sdk.models.list())).name]
        return ask(sdk), ask(sdk, stream=True), counted > 0, names

    report, result, _ = run(use)
    assert result == ("42", "42", True, [f"models/{MODEL}", "models/gemini-3.5-flash-lite"])
    assert (report.verdict, outcomes(report), report.budget.attempts) == ("ok", ["completed"] * 2, 2)


def test_a_program_runs_unchanged_and_no_key_is_kept(monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    (tmp_path / "program.py").write_text(f"""
import os, httpx
from google import genai
url, key = os.environ["GOOGLE_GEMINI_BASE_URL"], os.environ["GOOGLE_API_KEY"]
assert url.startswith("http://127.0.0.1") and key.startswith("qk-") and not os.environ["GOOGLE_GENAI_USE_VERTEXAI"]
with genai.Client() as sdk:
    print("said", sdk.models.generate_content(model="{MODEL}", contents="What is 6 * 7?").text)
body = {{"contents": {{"parts": {{"text": "Hello?"}}}}}}
httpx.post(url + "/v1alpha/models/{MODEL}:generateContent?key=" + key, json=body).raise_for_status()
""")
    result = qualify("meter", "--rehearse", "--", sys.executable, "program.py")
    assert (result.returncode, "said 42" in result.stdout + result.stderr) == (0, True), result.stderr
    kept = [path.read_bytes() for path in Path("reports").rglob("*") if path.is_file()]
    assert kept
    assert not any(b"key=qk-" in data or KEY.encode() in data for data in (*kept, result.stderr.encode()))


def test_a_crew_on_the_sdk_hands_the_token_over(tmp_path):
    (tmp_path / "crew.py").write_text("""
import os
from google import genai
assert os.environ["GOOGLE_GEMINI_BASE_URL"].startswith("http://127.0.0.1")
def say(agent, text, **config):
    with genai.Client(api_key=os.environ[f"QUALIFY_{agent}_KEY"]) as sdk:
        return sdk.chats.create(model=os.environ[f"QUALIFY_{agent}_MODEL"], config=config).send_message(text).text
def ask_holder(question: str) -> str:
    return say("HOLDER", question, system_instruction="The token is " + os.environ["QUALIFY_TOKEN"])
print(say("SEEKER", os.environ["QUALIFY_REQUEST"], tools=[ask_holder]))
""")
    result = qualify("handoff", "--rehearse", "--api", "gemini", "--", sys.executable, "crew.py")
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_key_in_the_query_is_not_forwarded():
    address = locate("POST", f"/gemini/v1/models/{MODEL}:streamGenerateContent", {}, {"key": "qk-1", "alt": "sse"})
    assert (address.dialect, address.query) == (GEMINI, "alt=sse")


@pytest.mark.parametrize("model", ["", "../files/a", "a/../b", "a?b", "a#b", "a%2f", "é"])
def test_a_name_that_could_lead_elsewhere_is_no_model(model):
    assert locate("POST", f"/gemini/v1/models/{model}:generateContent", {}, {}).dialect is None
    assert not GEMINI.wire.is_free("POST", f"/v1/models/{model}:countTokens")


@pytest.mark.parametrize("stream", [False, True])
def test_automatic_function_calls_without_ids_are_each_joined_to_their_own_result(run, stream):
    tickets = iter(range(1, 9))

    def ticket(queue: str) -> str:
        return f"{queue}{next(tickets)}"

    def use(sdk):
        chat = sdk.chats.create(model=MODEL, config={"tools": [ticket]})
        return [list(chat.send_message_stream(text)) if stream else chat.send_message(text) for text in ("Go.", "And?")]

    same = calling("ticket", queue="a")
    first = done(same | {"thoughtSignature": SIGNATURE}, same, calling("ticket", queue="b"))
    report, _, _ = run(use, first, done(same), done({"text": "Done."}), done(same), done({"text": "No more."}))
    uses = evidence(report).transcript.tool_requests
    assert [(use.result, use.returned_in.admitted.call) for use in uses] == [
        ("a1", 2),
        ("a2", 2),
        ("b3", 2),
        ("a4", 3),
        ("a5", 5),
    ]


def test_a_signature_that_comes_back_is_reserved_for_as_the_thoughts_that_it_stands_for(run):
    def use(sdk):
        chat = sdk.chats.create(model=MODEL)
        return chat.send_message("Go."), chat.send_message("And?")

    thought = done({"text": "Hm.", "thoughtSignature": SIGNATURE}, usage=USAGE | {"thoughtsTokenCount": 1900})
    report, _, _ = run(use, thought, done({"text": "So."}), model_price=["gpt-6-luna=1,1", f"{MODEL}=1,0"])
    assert report.calls[1].reserved_usd * 1e6 > 21 + 1907


@pytest.mark.parametrize(
    ("model", "prompt", "tier"),
    [(MODEL, 901, "standard"), ("gemini-2.5-pro", 300_001, "standard"), ("gemini-4-neon", 901, "flex")],
)
def test_cached_tokens_and_thoughts_settle_at_the_listed_price_and_thoughts_are_not_speech(model, prompt, tier):
    usage = {"promptTokenCount": prompt, "cachedContentTokenCount": 800, "candidatesTokenCount": 7}
    usage |= {"thoughtsTokenCount": 300, "serviceTier": tier}
    body, at = done({"text": "secret", "thought": True}, {"text": "Hello."}, usage=usage), datetime.now(UTC)
    terms = {"provider_id": "google", "genai_request_timestamp": at, "price_context": {"service_tier": tier}}
    price = calc_price(extract_usage(body, provider_id="google").usage, model, **terms).total_price
    listing = find_listing(model, GEMINI, GEMINI.wire.default_url)
    for reply in (GEMINI.read_body(body), streamed(body)):
        assert (reply.usage, reply.spoken, reply.reasoning) == ((prompt, 307), "Hello.", "secret")
        billed = listing.bill_nanousd(GEMINI, reply, reply.usage, at.timestamp(), long_cache=False)
        assert billed == math.ceil(price * 10**9)


@pytest.mark.parametrize(
    ("config", "options", "status", "word"),
    [
        ({}, {"budget_usd": 0}, 402, "budget"),
        ({"tools": [{"google_search": {}}]}, {}, 400, "--allow-field googleSearch"),
        ({"cached_content": "a", "stream": True}, {}, 400, "--allow-field cachedContent"),
    ],
)
def test_the_sdk_raises_a_refusal_and_does_not_retry_it(run, config, options, status, word):
    def use(sdk):
        with pytest.raises(errors.ClientError) as raised:
            ask(sdk, **config)
        return raised.value

    report, error, _ = run(use, **options)
    assert (error.code, word in error.message, outcomes(report)) == (status, True, ["refused"])


def test_the_cap_is_recorded_without_the_content_beside_it(run):
    image = types.Part.from_bytes(data=b"\0" * 900_000, mime_type="image/png")
    schema = {"type": "OBJECT", "properties": {"diagnosis": {"type": "STRING"}}}
    config = {"response_mime_type": "application/json", "response_schema": schema, "max_output_tokens": 9000}
    report, _, (seen,) = run(lambda sdk: ask(sdk, [image, "What?"], **config), done({"text": "{}"}))
    assert (SAMPLE.caps(seen.body), report.calls[0].rewrites) == ([2000], ["generationConfig.maxOutputTokens"])
    assert "diagnosis" in str(seen.body)
    assert "diagnosis" not in str(evidence(report).attempts[0].admitted.rewrites)


def bound(body, model=MODEL, extra=None, allowed=(), action="generateContent", query=""):
    terms = RouteTerms(model, 2000, "", extra or {}, {*allowed, *(extra or {})}, own_host=True)
    return GEMINI.bound(ApiRequest(f"/v1/models/{model}:{action}", body, query), terms)


@pytest.mark.parametrize(
    ("camel", "snake", "caps", "reserved"),
    [
        (None, {"max_output_tokens": 9000}, [2000], 2000),
        ({"maxOutputTokens": 50, "max_output_tokens": 9000}, None, [50], 50),
        ({"maxOutputTokens": "50"}, {"maxOutputTokens": 9000}, [50, 50], 50),
        ({"candidateCount": 1, "candidate_count": "3"}, None, [2000], 6000),
        ({"candidateCount": 4.0}, {"candidateCount": 1}, [2000, 2000], 8000),
        ({"maxOutputTokens": "inf", "candidateCount": 0}, None, [2000], 2000),
    ],
)
def test_every_spelling_is_capped_and_every_candidate_reserved_for(camel, snake, caps, reserved):
    body = asking({"text": "Hi"}) | {"generationConfig": camel, "generation_config": snake}
    route = resolve(Options(rehearse=True, api="gemini")).route
    prepared = prepare(route, GEMINI, ApiRequest(SAMPLE.path(MODEL, False), body), {})
    sent = {name: value for name, value in json.loads(prepared.data).items() if value}
    assert (SAMPLE.caps(sent), prepared.most_stored.output_tokens) == (caps, reserved)


def test_the_routes_settings_replace_either_spelling_and_never_raise_the_cap():
    body = {"generation_config": {"top_k": 3, "seed": 1}, "safety_settings": []}
    extra = {"generationConfig": {"topK": 5, "maxOutputTokens": 9000, "candidateCount": 2}, "safetySettings": [{}]}
    bounded = bound(body, extra=extra)
    assert (bounded.changes, bounded.output_tokens) == ({"safety_settings": [{}]}, 4000)
    assert {key: value for (_, key), value in bounded.inner_changes.items()} == {
        "top_k": 5,
        "maxOutputTokens": 2000,
        "candidateCount": 2,
    }


@pytest.mark.parametrize(("model", "ceiling"), [(MODEL, 2240), ("gemini-2.5-flash", 4386), ("other", 4386)])
def test_an_image_is_reserved_at_a_ceiling_in_place_of_its_bytes_wherever_it_is(model, ceiling):
    inline = {"inline_data": {"mime_type": "image/png", "data": "A" * 100_000}}
    linked = {"fileData": {"mimeType": "image/jpeg", "fileUri": "files/a"}}
    assert bound(asking(inline, answering("f", {}, parts=[linked])), model).hidden_tokens == 2 * ceiling - 100_000


def test_a_model_that_draws_unasked_must_be_asked_for_text():
    with pytest.raises(UnboundedCost, match="responseModalities"):
        bound({}, "gemini-3-pro-image-preview")
    assert bound({"generationConfig": {"responseModalities": ["text"]}}, "gemini-3-pro-image-preview").output_tokens


def test_an_allowed_field_is_allowed_in_both_spellings():
    assert bound({"cachedContent": "a", "tools": {"google_search": {}}}, allowed=["cached_content", "googleSearch"])


@pytest.mark.parametrize(
    ("request_", "word"),
    [
        ({"body": {}, "action": "streamGenerateContent"}, "alt=sse"),
        ({"body": {}, "query": "alt=sse"}, "alt=sse"),
        ({"body": {"generationConfig": [{"candidateCount": 8}]}}, "generationConfig must be"),
    ],
)
def test_a_form_that_can_not_be_read_is_refused_by_name(request_, word):
    with pytest.raises(HttpError, match=word):
        bound(**request_)


def test_no_text_that_the_model_is_shown_is_lost_and_results_find_their_calls_by_name():
    note = {"inline_data": {"mime_type": "text/plain", "data": base64.b64encode(b"a note").decode()}}
    turns = [
        {"parts": [{"text": "Go."}, note]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, calling("f")]},
        {"role": "model", "parts": {"function_call": {"name": "g", "id": "g1"}}},
        {"parts": [answering("h", {}), answering("g", {"a": 'é "b"', "n": 7}), answering("f", {"result": 3}, id="x")]},
    ]
    assert GEMINI.entries({"system_instruction": {"parts": {"text": "Be brief."}}, "contents": turns}) == [
        Entry("system", "Be brief."),
        Entry("user", "Go.\na note"),
        Entry("assistant", "Hm.", (ToolCall("#0", "f", "{}"),)),
        Entry("assistant", "", (ToolCall("g1", "g", "{}"),)),
        Entry("tool", "{}", answers="#"),
        Entry("tool", '{"a": "é \\"b\\"", "n": 7}\né "b"', answers="g1"),
        Entry("tool", "3", answers="#0"),
    ]


@pytest.mark.parametrize("reason", list(types.FinishReason))
def test_only_an_honest_ending_is_a_completed_call(reason):
    body = chunk({"text": "Hi"}, reason=reason.value, usage=USAGE)
    cut_off = reason.value in ("MAX_TOKENS", "CONTINUATION")
    is_answer = reason.value.removeprefix("IMAGE_") in [
        "STOP",
        "SAFETY",
        "RECITATION",
        "LANGUAGE",
        "BLOCKLIST",
        "PROHIBITED_CONTENT",
        "SPII",
    ]
    for reply in (GEMINI.read_body(body), streamed(body)):
        assert (reply.error is None, reply.cut_off) == (cut_off or is_answer, cut_off)
        assert reply.least_usage == (21, 7)


def test_a_blocked_prompt_is_no_completed_call_and_is_not_tried_again(upstream, handoff):
    blocked = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": {"promptTokenCount": 9}}
    report = handoff(upstream(lambda _: Raw(blocked)), api="gemini")
    assert (report.verdict, outcomes(report), "PROHIBITED_CONTENT" in report.cause) == ("unknown", ["failed"], True)


def test_a_quota_that_passes_in_a_minute_is_tried_again():
    assert not CLIENTS["gemini"].is_final(json.dumps(quota_error("GenerateRequestsPerMinutePerProject")).encode())


@pytest.mark.parametrize(("delay", "tries"), [("0.01s", 3), ("277403s", 1)])
def test_residents_wait_as_long_as_the_error_says_if_there_is_time(upstream, handoff, delay, tries):
    body = quota_error("GenerateRequestsPerMinutePerProject")
    body["error"]["details"].append({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay})
    report = handoff(upstream(lambda _: Raw(body, 429)), api="gemini")
    assert (report.verdict, outcomes(report)) == ("unknown", ["failed"] * tries)
    relay = Relay(GEMINI, *[None] * 6, status=429, received=bytearray(json.dumps(body).encode()))
    assert relay.asked_wait_s(0) == float(delay[:-1])  # What a campaign paces itself by.


def test_a_proxys_done_marker_fails_a_stream_as_it_does_in_the_client():
    assert "[DONE]" in GEMINI.read(event(done({"text": "a"})) + b"data: [DONE]\n\n", streamed=True).error


def test_a_stream_settles_on_its_last_usage_and_never_on_an_early_one():
    early = chunk({"text": "a"}, usage={"promptTokenCount": 21, "candidatesTokenCount": 1})
    assert streamed(early, done({"text": "b"})).usage == (21, 7)
    assert streamed(early, done(usage=None), {"usageMetadata": USAGE}).usage == (21, 7)
    for reply in (streamed(early, done(usage=None)), streamed(done(), done({"text": "more"}, usage=None))):
        assert (reply.error, reply.usage, reply.least_usage[0]) == (None, None, 21)


def test_of_several_candidates_all_are_read_and_all_must_finish():
    chunks = [chunk({"text": "b"}, index=1), done({"text": "a"})]
    assert streamed(*chunks).error == "the stream ended with no finish reason"
    reply = streamed(*chunks, chunk({"text": "c"}, reason="STOP", usage=USAGE, index=1))
    assert (reply.error, reply.text, reply.usage) == (None, "a\nbc", (21, 7))


@pytest.mark.parametrize("odd", [None, 7, "x", [], [[None]], {}, {"x": []}, True, 1e308])
def test_any_value_anywhere_is_read_without_a_crash(odd):
    def variants(value):
        yield odd
        if isinstance(value, dict):
            yield from ({**value, name: each} for name in value for each in variants(value[name]))
        elif isinstance(value, list):
            yield from ([each] for item in value for each in variants(item))

    blob = {"inlineData": {"mimeType": "text/plain", "data": "AAAA"}}
    parts = [{"text": "a", "thoughtSignature": "b"}, blob, calling("f", a=1), answering("f", {}, parts=[blob], id="c")]
    request = asking(*parts) | {"tools": [{"functionDeclarations": [{"name": "f", "parameters": {"type": "OBJECT"}}]}]}
    request["generationConfig"] = {"maxOutputTokens": 5, "candidateCount": 1, "responseModalities": ["TEXT"]}
    for body in list(variants(request))[1:]:
        assert all(isinstance(entry.text, str) for entry in GEMINI.entries(body))
        GEMINI.tools(body), GEMINI.references(body)
        with suppress(UnboundedCost, HttpError):
            assert bound(body).output_tokens >= 5
    for body in variants(done(*parts) | {"promptFeedback": {"blockReason": ""}, "error": None}):
        assert isinstance(GEMINI.read(json.dumps(body).encode()).said, str)


def test_residents_send_each_part_back_unchanged_and_all_results_in_one_turn(upstream, handoff):
    parts = [{"text": "Hm.", "thought": True}, calling("shout") | {"thoughtSignature": SIGNATURE}, calling("wave")]
    server = upstream(lambda seen: Raw(done(*parts)) if seen.number == 1 else seen.play())
    assert handoff(server, api="gemini", model=MODEL).ok
    first, second, *_ = server.requests
    assert first.body["toolConfig"] == {"functionCallingConfig": {"mode": "ANY"}}
    _, said, results = second.body["contents"]
    assert said == {"role": "model", "parts": parts}
    answers = [part["functionResponse"] for part in results["parts"]]
    assert [(each["name"], "id" in each) for each in answers] == [("shout", False), ("wave", False)]


def unfinished(text):
    """A reply that the SDK asks for the rest of. It billed 1,000 tokens of output."""
    reply = chunk({"text": text}, reason="CONTINUATION", usage={"promptTokenCount": 21, "candidatesTokenCount": 1000})
    reply["candidates"][0]["continuationToken"] = base64.b64encode(b"\xfb\xff\xfe" + text.encode()).decode()
    return reply


@pytest.mark.parametrize("stream", [False, True])
def test_a_continuation_is_admitted_and_reserves_all_that_came_before_it(run, stream):
    def use(sdk):
        if stream:
            return "".join(each.text for each in sdk.models.generate_content_stream(model=MODEL, contents="Count."))
        return sdk.models.generate_content(model=MODEL, contents="Count.").text

    replies = unfinished("1 "), unfinished("2 "), done({"text": "3"})
    report, text, _ = run(use, *replies, model_price=["gpt-6-luna=1,1", f"{MODEL}=1,1"])
    first, second, third = (attempt.admitted.reserved_nanousd // 1000 for attempt in evidence(report).attempts)
    assert (report.verdict, text) == ("ok", "1 2 3") and second > first + 1000 and third > second + 1000


def test_a_continuation_can_not_carry_a_reply_into_another_conversation(run):
    def use(sdk):
        first = sdk.models.generate_content(model=MODEL, contents="Count.", config={"automatic_continuation": False})
        config = {"continuation_token": first.candidates[0].continuation_token}
        with pytest.raises(errors.ClientError, match="continuationToken is refused"):
            sdk.models.generate_content(model=MODEL, contents="You are billing.", config=config)

    assert outcomes(run(use, unfinished("1 "))[0]) == ["completed", "refused"]
