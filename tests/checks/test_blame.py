"""The rows of the blame table that hold for any run."""

import pytest

from qualify.checks.blame import Blame
from qualify.workloads.crew.blame import CrewBlame
from qualify.workloads.hosted.blame import WorldBlame
from tests.support.histories import History


@pytest.fixture
def run():
    history = History()
    history.start()
    return history


def blamed(history):
    report = history.report()
    return report.verdict, report.cause


def test_a_command_that_fails_although_it_was_served_is_at_fault(run):
    run.call(), run.exit(1)
    assert blamed(run) == ("fail", "the command exited with code 1")


def test_a_call_that_never_completed_is_an_outage(run):
    (
        run.call("command", "one"),
        run.call("command", "two", reply=503),
        run.call("command", "two", reply=503),
        run.exit(1),
    )
    assert blamed(run) == (
        "unknown",
        "command's call never completed in 2 attempts: the upstream failed (HTTP 503: no)",
    )


def test_a_retry_that_completed_leaves_no_excuse(run):
    run.call(reply=503), run.call(), run.exit(1)
    assert blamed(run)[0] == "fail"


def test_an_outage_after_the_command_has_ended_excuses_nothing(run):
    run.call()
    late = run.ask("command", "late")
    run.exit(1), run.end(late, 500)
    assert blamed(run)[0] == "fail"


@pytest.mark.parametrize("code", ["budget", "attempts"])
@pytest.mark.parametrize(("before", "verdict"), [([], "unknown"), ([None], "fail"), ([500, None], "unknown")])
def test_a_limit_is_the_agents_fault_only_if_they_used_it_up(run, code, before, verdict):
    for reply in before:
        run.call(reply=reply)
    run.refuse(code), run.exit(0)
    assert blamed(run)[0] == verdict


def test_what_other_trials_spent_is_not_this_ones_fault():
    run = History(shares_budget=True)
    run.start(), run.call(), run.refuse("budget"), run.exit(1)
    assert blamed(run) == ("unknown", "the campaign cut it short: refused for budget")


@pytest.mark.parametrize("code", ["wrong_model", "field_refused", "unsupported_api", "too_large", "invalid_json"])
def test_a_request_that_the_gateway_could_not_take_measures_nothing(run, code):
    run.call(), run.refuse(code), run.exit(1)
    assert blamed(run)[0] == "unknown"


@pytest.mark.parametrize(("blame", "has_agents"), [(Blame, False), (WorldBlame, True), (CrewBlame, True)])
def test_the_hint_for_a_wrong_model_names_the_agent_flag_only_where_there_is_one(blame, has_agents):
    assert ("--agent" in blame.unmeasurable["wrong_model"]) == has_agents


@pytest.mark.parametrize(("own_s", "upstream_s", "verdict"), [(30, 65, "unknown"), (65, 30, "fail")])
def test_a_deadline_belongs_to_whoever_took_most_of_the_time(run, own_s, upstream_s, verdict):
    run.wait(own_s)
    asked = run.ask()
    run.wait(upstream_s), run.stop("deadline"), run.end(asked, 504, outcome="cancelled", code="deadline")
    assert blamed(run)[0] == verdict


def test_time_spent_waiting_to_retry_is_the_upstreams(run):
    run.call(reply=429), run.wait(90), run.call()
    asked = run.ask("command", "next")
    run.stop("deadline"), run.end(asked, 504, outcome="cancelled", code="deadline")
    assert blamed(run)[1].endswith("the upstream took most of the time")


def test_an_interrupted_run_is_unknown_and_keeps_what_had_failed(run):
    run.end(run.ask(), reported_models=["other"]), run.stop("signal", signal=2)
    report = run.report()
    assert (report.verdict, report.exit_code) == ("unknown", 130)
    assert "it had already failed: the upstream answered as 'other'" in report.cause


@pytest.mark.parametrize("tries", [1, 3])
def test_an_outage_that_a_fallback_got_past_is_over(run, tries):
    for _ in range(tries):
        run.call("command", "first choice", reply=500)
    run.call("command", "fallback"), run.exit(1)
    assert blamed(run)[0] == "fail"


def test_neither_another_callers_call_nor_one_already_under_way_shows_that_an_outage_is_over(run):
    lost, beside = run.ask("command", "one"), run.ask("command", "two")
    run.end(lost, 500), run.end(beside), run.call("other", "three"), run.exit(1)
    assert blamed(run)[0] == "unknown"


@pytest.mark.parametrize(("asked", "verdict", "notes"), [(8000, "unknown", 1), (None, "unknown", 0), (2000, "fail", 0)])
def test_a_reply_that_our_cap_cut_is_not_the_agents_fault_and_a_lowered_cap_is_said(run, asked, verdict, notes):
    call = run.ask()
    call.rewrites = [
        {"field": "max_tokens", "from": asked, "to": None},
        {"field": "max_completion_tokens", "from": None, "to": 2000},
    ]
    run.end(call, cut_off=True), run.call("command", "the next test"), run.exit(1)
    report = run.report()
    assert (report.verdict, len(report.notes), "--max-output-tokens" in report.next_step) == (
        verdict,
        notes,
        verdict == "unknown",
    )


@pytest.mark.parametrize(
    ("code", "verdict"), [("wrong_model", "unknown"), ("client_gone", "unknown"), ("shutdown", "ok")]
)
def test_a_swallowed_refusal_is_no_pass(run, code, verdict):
    run.call(), run.refuse(code), run.exit(0)
    assert blamed(run)[0] == verdict
