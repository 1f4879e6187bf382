"""Built-in residents against servers that are strict about what they are sent."""

import json
import re
from itertools import pairwise
from pathlib import Path

import pytest

from qualify.inspection.replay import replay
from qualify.wire import CLIENTS, Reply, ToolCall
from qualify.world.residents.mind import Acted, CallFailed, Mind, Replied, Woken, think
from tests.support.gateway import through_gateway
from tests.support.running import outcomes
from tests.support.upstream import Raw, error

every_api = pytest.mark.parametrize("api", ["chat", "responses"])
TURN = Woken({"deliveries": [{"kind": "request", "text": "Go."}], "reminder": ""})
DONE = Acted({"ok": True, "code": "ok", "detail": "Sent."})


def sent_after(api, *observations):
    mind = Mind({"instructions": "", "peers": [], "can_answer": True}, api, "m", {})
    for observation in (TURN, *observations, TURN):
        mind, intent = think(mind, observation)
    return intent.body


def assert_strict(entries):
    assert not {("tool", "user"), ("user", "user")} & set(pairwise(entry.role for entry in entries))
    assert all(entry.text.strip() or entry.tool_calls for entry in entries)
    calls = [call for entry in entries for call in entry.tool_calls]
    assert [call.id for call in calls] == list(dict.fromkeys(entry.answers for entry in entries if entry.answers))
    assert all(re.fullmatch(r"\w+", call.name) and isinstance(json.loads(call.arguments), dict) for call in calls)


@every_api
def test_a_handoff_recovers_from_broken_arguments_in_history_that_a_strict_server_takes(handoff, upstream, api):
    broken = Reply(tool_calls=[ToolCall("", "tell", '{"to": ')])
    server = upstream(lambda seen: seen.play(lambda _: broken) if seen.number == 1 else seen.play())
    report = handoff(server, api=api)
    assert (report.verdict, len(server.requests), replay(Path(report.directory))["verdict"]) == ("ok", 4, "ok")
    for seen in server.requests:
        assert_strict(seen.api.entries(seen.body))


@every_api
@pytest.mark.parametrize(
    "observations",
    [
        [CallFailed("HTTP 500")],
        [Replied(Reply(text=" \n"))],
        [Replied(Reply(tool_calls=[ToolCall("0", "a", "{}")] * 2)), DONE, DONE],
        [Replied(Reply(tool_calls=[ToolCall("0", "a", "{}")])), DONE, TURN] * 2 + [Replied(Reply(text="Hm."))],
        [Replied(Reply(tool_calls=[ToolCall("1", "", "[1]"), ToolCall("2", "tell<|channel|>", "")])), DONE, DONE],
    ],
)
def test_history_stays_strict_whatever_the_model_did(api, observations):
    assert_strict(CLIENTS[api].dialect.entries(sent_after(api, *observations)))


@every_api
def test_a_made_up_id_is_nine_letters_and_digits(api):
    body = sent_after(api, Replied(Reply(tool_calls=[ToolCall("", "a", "{}")])), DONE)
    assert re.fullmatch("[a-zA-Z0-9]{9}", CLIENTS[api].dialect.entries(body)[1].tool_calls[0].id)


def test_what_a_provider_adds_to_a_chat_message_goes_back_untouched(handoff, upstream):
    sent = []

    def respond(seen):
        raw = seen.play()
        message = raw.body["choices"][0]["message"]
        message |= {"reasoning_content": "Hm.", "reasoning_details": [{"data": "x"}], "extra_content": {"a": None}}
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
        sent.append(dict(message))
        message |= {"refusal": None, "annotations": [], "score": float("nan")}
        return raw

    server = upstream(respond)
    assert handoff(server).ok
    first, between = (m for m in server.requests[2].body["messages"] if m["role"] == "assistant")
    assert (first, between["reasoning_content"]) == (sent[0], "")


def test_responses_items_go_back_in_order_unless_their_reasoning_cannot():
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
    words = {"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": [{"text": "Hm."}]}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "a", "arguments": "{}"}

    def returned(*output):
        reply = CLIENTS["responses"].dialect.read_body({"output": list(output)})
        return sent_after("responses", Replied(reply), DONE)["input"][1:-3]

    output = [thought, words, thought | {"id": "rs_2"}, call]
    assert returned(*output) == output
    assert [item.get("id") for item in returned(thought | {"encrypted_content": None}, words, call)] == [None, None]


def as_openai(seen):
    body = seen.body
    effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
    if effort == "none" and body["model"] not in ("gpt-6-luna", "gpt-6-sol"):
        return error(400, "this model always reasons")
    if effort != "none" and ("temperature" in body or (seen.api.name == "chat" and "gpt-6" in body["model"])):
        return error(400, "not while reasoning")
    return seen.play()


@pytest.mark.parametrize(
    "options",
    [
        *({"model": model, "api": api} for model in ("gpt-6-luna", "gpt-6-sol", "o3") for api in ("chat", "responses")),
        {"model": "gpt-6-astra"},
        {"model": "gpt-6.1-sol"},
        {"agents": {"holder": "gpt-6-astra"}},
        {"api": "responses", "extra_body": {"reasoning": {"effort": "high"}}},
    ],
    ids=str,
)
def test_the_defaults_work_on_openais_models(handoff, upstream, options):
    report = handoff(upstream(as_openai), price="1,1", budget_usd=5, **options)
    assert outcomes(report) == ["completed"] * 3, report.cause


def test_a_local_model_and_a_users_own_program_keep_their_sampling(handoff, upstream):
    server = upstream()
    handoff(server, model="gpt-oss-20b", price="0,0", api="responses")
    through_gateway(server, lambda client: client.post("responses", temperature=0))
    assert [(seen.body["temperature"], "reasoning" in seen.body) for seen in server.requests] == [(0, False)] * 4


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (429, {"error": {"type": "billing_not_active"}}),
        (429, [{"error": {"code": "billing_hard_limit_reached"}}]),
        (200, {"error": {"code": "insufficient_quota"}}),
    ],
)
def test_an_accounts_error_is_tried_once(handoff, upstream, status, body):
    report = handoff(upstream(lambda _: Raw(body, status, {"retry-after": "0"})))
    assert (report.verdict, outcomes(report)) == ("unknown", ["failed"])
