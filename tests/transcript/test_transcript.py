from dataclasses import replace

import pytest

from qualify.base import jsonio
from qualify.wire import CLIENTS, MOCKS, Entry, Reply, Tool, ToolCall
from tests.support.histories import History, echoed, result, uses


def joined(history):
    return [(use.call.name, use.result) for use in history.record().transcript.tool_requests]


def test_a_tool_call_is_joined_to_its_result_once_however_often_history_repeats_it():
    run, first, second = History(), uses("look", '{"a": 1}'), uses("refund", id="c2")
    run.call("a", "Go.", reply=first)
    so_far = ["Go.", echoed(uses("look", '{"a":1}')), result("found")]
    run.call("a", *so_far, reply=500), run.call("a", *so_far, reply=second)
    assert joined(run) == [("look", "found"), ("refund", None)]
    use = run.record().transcript.tool_requests[0]
    assert (use.asked_in.admitted.call, use.returned_in.admitted.call) == (1, 2)


@pytest.mark.parametrize("given", ["", "same"])
def test_a_server_that_gives_no_id_or_always_the_same_one_still_has_each_use_counted(given):
    run, history = History(), ["Go."]
    for number in range(3):
        run.call("a", *history, reply=uses("refund", id=given))
        history += [
            echoed(uses("refund", id=given or f"made-up-{number}")),
            result(f"done {number}", given or f"made-up-{number}"),
        ]
    run.call("a", *history[:-2], "Anything else?")
    assert joined(run) == [("refund", "done 0"), ("refund", "done 1"), ("refund", None)]


def test_parallel_calls_get_their_own_results_in_any_order():
    run, both = History(), Reply(tool_calls=[ToolCall("c1", "look", '{"a": 1}'), ToolCall("c2", "look", '{"a": 2}')])
    run.call("a", reply=both), run.call("a", echoed(both), result("two", "c2"), result("one", "c1"))
    assert joined(run) == [("look", "one"), ("look", "two")]


def test_a_result_that_was_sent_before_the_model_asked_is_not_its_result():
    run = History()
    run.call("a", echoed(uses("look")), result("invented")), run.call("a", reply=uses("look"))
    assert joined(run) == [("look", None)]


@pytest.mark.parametrize("api", CLIENTS)
@pytest.mark.parametrize("stored_as", ["bytes", "events", "format 1"])
def test_every_api_and_every_format_gives_the_same_view(api, stored_as):
    run, client, reply = History(), CLIENTS[api], replace(uses("look", '{"q": "é"}', text="Wait."), cut_off=True)
    body = jsonio.dumps(MOCKS[api].write(reply))
    stored = {
        "bytes": {"body": body},
        "events": {"body": b"".join(MOCKS[api].write_stream(reply, {})), "streamed": True},
        "format 1": {"body": None, "reply": client.dialect.read(body).content()},
    }[stored_as]
    history = [client.user_message("Go.")]
    for _ in range(2):
        asked = run.ask()
        asked.api, asked.request = api, client.request("m", "Be brief.", history, [Tool("look", "", {})], {})
        ended = run.end(asked)
        for name, value in stored.items():
            setattr(ended, name, value)
        history = [*history, *client.echo(reply), client.tool_result(reply.tool_calls[0], "found")]
    first = run.record().transcript.calls[0]
    assert (first.messages, first.tools) == (
        [Entry("system", "Be brief."), Entry("user", "Go.")],
        [Tool("look", "", {})],
    )
    assert (first.reply.text, first.reply.tool_calls, first.reply.cut_off) == ("Wait.", reply.tool_calls, True)
    assert joined(run) == [("look", "found"), ("look", None)]


@pytest.mark.parametrize("is_restarted", [True, False])
def test_a_failed_request_that_comes_again_brings_a_new_result_only_after_a_restart(is_restarted):
    run, so_far = History(), ["Go.", echoed(uses("refund")), result("done")]
    run.call("a", "Go.", reply=uses("refund"))
    run.call("a", *so_far, reply=500), run.call("a", *so_far, reply=500)
    run.call("a", "Go." if is_restarted else "Another task.", reply=uses("refund"))
    run.call("a", *so_far, reply=500), run.call("a", *so_far)
    assert joined(run) == [("refund", "done"), ("refund", "done" if is_restarted else None)]
