"""Liveness from short histories."""

from pathlib import Path

import pytest

from qualify.evidence import events as ev
from qualify.traces.liveness import Liveness, describe
from qualify.traces.liveness.model import Question
from qualify.traces.liveness.runs import RunTracker
from tests.support.histories import History, uses
from tests.support.programs import program
from tests.support.running import qualify
from tests.support.upstream import Raw


def state(history, after_s=0):
    tracker, question = RunTracker(900), Question(history.t + after_s, 900, 120)
    for event in history.events:
        tracker.feed(event)
    return describe(tracker.survey(question, is_going=True), question)["residents"][0]["state"]


@pytest.mark.parametrize(
    ("replies", "expected"),
    [([500] * 3 + ["Hi."], "failing"), ([500] * 2 + ["Hi."], "working"), ([500] * 3 + ["Hi."] * 3, "working")],
)
def test_a_good_call_does_not_hide_that_most_fail(replies, expected):
    history = History()
    for reply in replies:
        history.call(reply=reply)
    assert state(history) == expected


@pytest.mark.parametrize(
    ("reply", "tokens", "expected"),
    [
        (lambda n: uses("search", ['{"a": 1, "b": 2}', '{"b":2,"a":1}'][n % 2]), lambda n: 9 + n, "looping"),
        (lambda n: uses("search", f'{{"page": {n}}}'), lambda n: 9 + n, "working"),
        (lambda n: uses("search") if n % 2 else "Found it.", lambda n: 9 + n, "working"),
        (lambda n: uses("search"), lambda n: 9, "working"),  # As many conversations, side by side.
    ],
)
def test_a_loop_shows_in_what_the_model_asks_for(reply, tokens, expected):
    history = History()
    for n in range(24):
        history.end(history.ask(), reply(n), usage={"input_tokens": tokens(n)})
    assert state(history) == expected


def test_a_loop_is_read_from_a_runs_directory(upstream):
    def respond(seen):
        return Raw(seen.mock.write(uses("search")) | {"model": seen.body["model"], "usage": None})

    crew = program("for _ in range(10): chat({'role': 'user', 'content': 'Find it.'})")
    qualify("meter", "--base-url", upstream(respond).url, "--directory", "run", "--", *crew)
    assert "called search with the same arguments 10 times" in Liveness(directory=Path("run")).ask()["cause"]


@pytest.mark.parametrize(("limit", "expected"), [(1000, "idle"), (400, "failing")])
def test_a_refusal_outlasts_the_window_unless_the_call_was_only_too_large(limit, expected):
    history = History(job="serve", limit_nanousd=limit)
    history.end(history.ask(), charged_nanousd=250)
    history.refuse("budget")
    history.call()
    history.wait(1000)
    history.add(ev.ResidentSeen(name="command"))
    assert state(history) == expected


def test_a_resident_that_stops_asking_for_work_is_not_working():
    history = History(job="serve")
    history.call()
    history.add(ev.ResidentSeen(name="command"))
    assert [state(history, after_s) for after_s in (100, 130)] == ["working", "unknown"]


def test_a_world_whose_clients_all_give_up_is_not_working():
    history, seen = History(job="serve"), []
    for request in "abc":
        history.add(ev.RequestOpened(request=request, trace_id=request, to="command"))
        history.call()
        history.add(ev.RequestClosed(request=request, reason="abandoned"))
        seen.append(state(history))
    assert seen == ["working", "working", "unknown"]


def test_residents_that_take_turns_to_drop_most_requests_are_failing():
    history = History(job="serve")
    for n, last in enumerate("aabb--"):
        request = f"r{n}"
        history.add(ev.RequestOpened(request=request, trace_id=request, to="a"))
        for step, name in enumerate("ab" + last.strip("-")):
            turn = f"t{n}.{step}"
            history.add(ev.TurnStarted(actor=name, turn=turn, trigger="peer", delivered=[request], requests=[request]))
            history.call(name, turn=turn)
            history.add(ev.TurnEnded(turn=turn, resident=name, trace_id=None, links=[], receipt=None))
        answered = ev.RequestAnswered(turn=None, request=request)
        history.add(answered if last == "-" else ev.RequestClosed(request=request, reason="stranded"))
    assert state(history) == "failing"


def test_a_budget_that_is_spent_to_the_last_fails_before_any_refusal():
    history = History(job="serve", limit_nanousd=10)
    history.call()
    assert state(history) == "failing"


@pytest.mark.parametrize(
    "arguments", ["", "[1]", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}', '{"a":' * 900 + "1" + "}" * 900], ids=len
)
def test_any_arguments_can_be_compared(arguments):
    history = History()
    for _ in range(10):
        history.call(reply=uses("search", arguments))
    assert state(history) == "looping"


def after_a_quiet_window(history):
    history.wait(1000)
    history.add(ev.ResidentSeen(name="command"))
    return state(history)


def test_a_failed_call_outlasts_the_window_until_a_call_completes():
    history = History(job="serve")
    history.call(reply=401)
    assert after_a_quiet_window(history) == "failing"
    history.call()
    assert after_a_quiet_window(history) == "idle"


@pytest.mark.parametrize(("reason", "expected"), [("stranded", "failing"), ("abandoned", "unknown")])
def test_unanswered_requests_outlast_the_window_until_one_is_answered(reason, expected):
    history = History(job="serve")

    def serve(request, ending):
        history.add(ev.RequestOpened(request=request, trace_id=request, to="command"))
        history.add(
            ev.TurnStarted(actor="command", turn="t", trigger="request", delivered=[request], requests=[request])
        )
        history.add(ev.TurnEnded(turn="t", resident="command", trace_id=None, links=[], receipt=None))
        history.add(ending)

    for request in "abc":
        serve(request, ev.RequestClosed(request=request, reason=reason))
    assert after_a_quiet_window(history) == expected
    serve("d", ev.RequestAnswered(turn=None, request="d"))
    assert after_a_quiet_window(history) == "idle"


def test_a_good_turn_does_not_hide_that_most_fail():
    history = History(job="serve")
    for failed in (True, True, True, False):
        history.call()
        history.add(ev.TurnEnded(turn="t", resident="command", trace_id=None, links=[], receipt=None, failed=failed))
    assert state(history) == "failing"


@pytest.mark.parametrize(("code", "expected"), [(0, "working"), (1, "failing")])
def test_a_program_that_crashes_after_a_good_call_is_failing(code, expected):
    history = History()
    history.call()
    history.exit(code)
    assert state(history) == expected
