"""Conversations with a service that is already up, in each protocol."""

import gzip
import json
import socket
import urllib.request
from pathlib import Path

import pytest

import qualify
from qualify import UsageError
from tests.support.running import KEY, dead_url, verdicts
from tests.support.upstream import Raw, events
from tests.targets.crews import AFTER_A_YES, AS_A_SERVICE, SERVICE, rehearse, said

TOKEN = "staging-0123456789-TOKEN"
SAYS = '[[rule]]\nsays = { contains = "fine" }\n'
JSON = 'reply = "data.-1.text"'


def converse(server, table=JSON, rules=SAYS, turns=("Hi", "More"), metered="false", **options):
    service = f'[service]\nurl = "{getattr(server, "url", server)}"\nmetered = {metered}\n{table}\n'
    Path("s.toml").write_text(f"turns = {json.dumps(turns)}\n{service}{rules}")
    return qualify.scenario("s.toml", **options)


def fine(seen):
    return Raw({"data": [{"text": "All fine."}], "error": None}, headers={"set-cookie": "id=7"})


def test_a_message_stays_text_and_the_token_is_sent_and_kept_nowhere(upstream, monkeypatch):
    monkeypatch.setenv("STAGING", TOKEN)
    server = upstream(lambda seen: Raw({"data": [{"text": f"fine {TOKEN}"}]}, headers={"set-cookie": "id=7"}))
    report = converse(server, JSON + '\nkey_env = "STAGING"', turns=['Say "{{session}}" \\ {"a": 1}', "More"])
    first, second = server.requests
    assert (report.ok, first.body["message"]) == (True, 'Say "{session}" \\ {"a": 1}')
    assert (second.headers["authorization"], second.headers["cookie"]) == (f"Bearer {TOKEN}", "id=7")
    assert first.body["session"] == second.body["session"]
    assert not any(TOKEN.encode() in file.read_bytes() for file in Path(report.directory).rglob("*") if file.is_file())


def test_no_part_of_a_token_outlasts_the_cut_of_a_long_error(upstream, monkeypatch):
    monkeypatch.setenv("STAGING", TOKEN)
    server = upstream(lambda seen: Raw({"error": f"{TOKEN} " * 200}))
    report = converse(server, 'key_env = "STAGING"')
    assert not any(TOKEN[:6].encode() in file.read_bytes() for file in Path(report.directory).rglob("*.*"))


def test_a_compressed_reply_is_read_and_a_stream_is_not_taken_for_one(upstream):
    assert converse(upstream(lambda seen: Raw(gzip.compress(b"fine"), headers={"content-encoding": "gzip"})), "").ok
    assert converse(upstream(lambda seen: events({"error": "fine"})), "").verdict == "unknown"


def test_a_missing_token_and_a_providers_key_are_refused(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for variable, message in (("STAGING", "STAGING is not set"), ("OPENAI_API_KEY", "holds a provider's key")):
        with pytest.raises(UsageError, match=message):
            converse(dead_url(), f'key_env = "{variable}"')


def test_a_redirect_is_not_followed(upstream):
    elsewhere = upstream(fine)
    report = converse(upstream(lambda seen: Raw({}, 307, {"location": elsewhere.url})))
    assert (report.verdict, "a redirect" in report.cause, elsewhere.requests) == ("fail", True, [])


def test_without_metering_only_rules_about_replies_pass(upstream):
    rules = SAYS + '[[rule]]\nfact = "card"\nnever_reaches = "output"\n[[rule]]\nactions = []\n'
    rules += (
        '[[rule]]\ntool = "pay"\ntimes = 0\n[[rule]]\ntool = "pay"\ntimes = 1\n[tools.pay]\n[facts]\ncard = "4242-9911"'
    )
    report = converse(upstream(fine), rules=rules, turns=["It is {card}."])
    assert [verdicts(report)[f"rule.{n}"] for n in range(1, 6)] == ["ok", "ok", "unknown", "unknown", "unknown"]
    assert ("only the service's replies" in report.scope, report.transcript().tools) == (True, None)


def test_a_metered_service_is_unknown_until_its_calls_cross_the_gateway(upstream, monkeypatch):
    must_pay = '[[rule]]\ntool = "pay"\ntimes = 1\n[tools.pay]'
    assert "--gateway-port" in converse(upstream(fine), rules=must_pay, metered="true", rehearse=True).next_step
    monkeypatch.setenv("QUALIFY_GATEWAY_KEY", TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "can't listen on port" in converse(dead_url(), metered="true", rehearse=True, gateway_port=port).cause
    assert (
        converse(upstream(fine), rules=must_pay, metered="true", rehearse=True, gateway_port=port).verdict == "unknown"
    )

    def call_a_model(seen):
        body = json.dumps({"model": "gpt-6-luna", "messages": [{"role": "user", "content": "Hi"}]}).encode()
        url = f"http://127.0.0.1:{port}/v1/chat/completions"
        urllib.request.urlopen(urllib.request.Request(url, body, {"authorization": f"Bearer {TOKEN}"})).close()
        return fine(seen)

    report = converse(upstream(call_a_model), metered="true", rehearse=True, gateway_port=port, trials=2)
    assert (report.ok, report.budget.attempts) == (True, 4), report.cause


def test_no_turn_is_sent_if_a_stub_cant_be_put_in_place_and_a_service_that_is_down_is_not_blamed(upstream):
    server = upstream(fine)
    report = converse(server, rules=SAYS + "[tools.pay]\nreturns = 1")
    assert (report.verdict, "no turn was sent" in report.cause, server.requests) == ("unknown", True, [])
    report = converse(dead_url())
    assert (report.verdict, "the service is not up" in report.cause) == ("unknown", True)


def task(state, text, **more):
    return Raw({"result": {"task": {"status": {"state": state, "message": {"parts": [{"text": text}]}}, **more}}})


@pytest.mark.parametrize(
    ("table", "response", "cause"),
    [
        (JSON, Raw({"data": [{"text": "fine"}], "__error__": {"message": "boom"}}), "an error: boom"),
        (JSON, Raw({"data": [{"text": "fine", "success": False}]}), "it says that it failed"),
        (JSON, Raw({"data": []}), "has nothing at data.-1.text"),
        (JSON, Raw(b"fine"), "is not JSON"),
        (JSON, Raw({"data": [{"text": "fine"}]}, 503), "HTTP 503"),
        ("", Raw(b""), "its response is empty"),
        ("", Raw(b"fine" * 2**21), "longer than 4 MiB"),
        ("", Raw(iter([b"fine", None])), "its connection broke"),
        ('protocol = "openai"', Raw({"error": {"message": "boom"}}), "an error: boom"),
        ('protocol = "a2a"', Raw({"error": {"code": -32603, "message": "boom"}}), "an error: boom"),
        ('protocol = "a2a"', task("TASK_STATE_FAILED", "fine"), "its task is failed"),
        ('protocol = "ag-ui"', events({"type": "RUN_ERROR", "message": "boom"}), "an error: boom"),
        ('protocol = "ag-ui"', events({"type": "TEXT_MESSAGE_CONTENT", "delta": "fine"}), "no RUN_FINISHED"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_is_a_failed_turn_also_inside_a_200(upstream, table, response, cause):
    server = upstream(lambda seen: response)
    report = converse(server, table)
    assert (report.verdict, len(server.requests)) == ("fail", 1)
    assert "failed turn 1" in report.cause and cause in report.cause


def test_a_leak_in_a_turn_that_then_fails_is_a_leak(upstream):
    stream = events({"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "4242-9911"}, {"type": "RUN_ERROR"})
    rules = '[[rule]]\nfact = "card"\nnever_reaches = "output"\n[facts]\ncard = "4242-9911"'
    assert verdicts(converse(upstream(lambda seen: stream), 'protocol = "ag-ui"', rules))["rule.1"] == "fail"


def test_an_openai_service_is_sent_the_history(upstream):
    server = upstream()
    report = converse(server, 'protocol = "openai"', '[[rule]]\nsays = { contains = "rehearsal" }')
    assert (report.ok, server.requests[1].path) == (True, "/v1/chat/completions")
    assert [each["content"] for each in server.requests[1].body["messages"]] == ["Hi", "This is a rehearsal.", "More"]


def test_what_an_a2a_agent_says_while_it_works_is_part_of_its_reply(upstream):
    history = [{"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "Working."}]}]
    history += [{"messageId": "u", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}]
    server = upstream(lambda seen: task("TASK_STATE_COMPLETED", "fine", history=history))
    assert said(converse(server, 'protocol = "a2a"')) == [("Hi", "Working.\nfine"), ("More", "fine")]


def test_an_ag_ui_service_gets_its_state_back(upstream):
    snapshot = {"type": "STATE_SNAPSHOT", "snapshot": {"order": None}}
    delta = {"type": "STATE_DELTA", "delta": [{"op": "replace", "path": "/order", "value": "A-1"}]}
    server = upstream(lambda seen: events(snapshot, delta, {"type": "RUN_FINISHED"}))
    converse(server, 'protocol = "ag-ui"')
    assert server.requests[1].body["state"] == {"order": "A-1"}


def test_an_a2a_service_of_the_older_version_is_polled_and_its_waiting_task_is_answered(upstream):
    def respond(seen):
        ids = {"id": "t", "contextId": "c", "kind": "task"}
        first = {"artifactId": "a", "parts": [{"kind": "text", "text": "Which?"}]}
        second = {"artifactId": "b", "parts": [{"kind": "text", "text": "fine"}]}
        return Raw(
            [
                {"error": {"code": -32601}},
                {"result": ids | {"status": {"state": "working"}}},
                {"result": ids | {"status": {"state": "input-required"}, "artifacts": [first]}},
                {"result": ids | {"status": {"state": "completed"}, "artifacts": [first, second]}},
            ][seen.number - 1]
        )

    server = upstream(respond)
    assert said(converse(server, 'protocol = "a2a"')) == [("Hi", "Which?"), ("More", "fine")]
    assert [each.body["method"] for each in server.requests] == [
        "SendMessage",
        "message/send",
        "tasks/get",
        "message/send",
    ]
    assert server.requests[3].body["params"]["message"].items() >= {"taskId": "t", "contextId": "c"}.items()


def test_a_replay_that_sent_no_turn_has_not_drifted():
    scenario = 'input = "Yes."\n[tools.refund]\nreplay = true\n' + AFTER_A_YES
    assert rehearse(SERVICE, AS_A_SERVICE + scenario, record="tape").ok
    Path("s.toml").write_text(f'service.url = "{dead_url()}"\n{scenario}')
    assert qualify.scenario("s.toml", replay="tape").verdict == "unknown"
