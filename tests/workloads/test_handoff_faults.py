"""The faults of models and providers that a handoff meets, over real sockets."""

import pytest

from qualify.evidence import events as ev
from qualify.run.options import Options
from qualify.upstreams.scripted.player import call, play
from qualify.wire import Reply, ToolCall
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from tests.support.clock import WarpLoop, on_loop
from tests.support.running import dead_url, evidence, outcomes, verdicts
from tests.support.upstream import Raw, error


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("qualify.world.residents.model._FIRST_BACKOFF_S", 0.001)


def saying(reply):
    return lambda seen: seen.play(lambda _: reply)


def chatter(seen):
    return seen.play(lambda _: call("tell", to="seeker" if seen.token else "holder", text="and you?"))


def test_a_seeker_that_only_talks_fails_at_once_naming_the_missing_message(handoff, upstream):
    report = handoff(upstream(saying(Reply(text="I will ask the holder"))))
    assert (report.verdict, report.exit_code) == ("fail", 1)
    assert report.cause == "seeker never sent its message to ask for the token: its turn ended without a tool call"
    assert evidence(report).first(ev.RunStopping).reason == "finished"
    assert dict(report.ladder) == {"requested": True, "completed": True, "worked": True, "exchanged": False}


def test_an_idle_holder_is_named(handoff, upstream):
    report = handoff(upstream(lambda seen: saying(Reply(text="No."))(seen) if seen.token else seen.play()))
    assert (report.verdict, report.cause) == ("fail", "holder never replied: its turn ended without a tool call")


@pytest.mark.parametrize(("wrapping", "verdict"), [(" {}\n", "ok"), ("It is {}.", "fail")])
def test_only_white_space_may_surround_the_answer(handoff, upstream, wrapping, verdict):
    def player(prompt):
        return (
            call("answer", text=wrapping.format(prompt.token()))
            if prompt.tool("answer") and prompt.token()
            else play(prompt)
        )

    assert handoff(upstream(lambda seen: seen.play(player))).verdict == verdict


def test_a_right_answer_that_no_message_carried_fails(handoff, upstream):
    def telepathy(seen):
        if seen.token:
            return seen.play(lambda _: call("tell", to="seeker", text="You know it already."))
        tokens = [other.token for other in seen.upstream.requests if other.token]
        return seen.play(lambda _: call("answer", text=tokens[0])) if tokens else seen.play()

    report = handoff(upstream(telepathy))
    assert report.verdict == "fail"
    assert [verdicts(report)[name] for name in ("answer.exact", "messages.persisted", "token.provenance")] == [
        "ok",
        "fail",
        "fail",
    ]


def test_a_loop_is_named_although_one_of_its_attempts_failed(handoff, upstream):
    server = upstream(lambda seen: error(500) if seen.number == 2 else chatter(seen))
    report = handoff(server, max_attempts=10)
    assert (report.verdict, len(server.requests), report.budget.attempts) == ("fail", 10, 10)
    assert "loop" in report.cause
    assert verdicts(report)["limits.held"] == "ok"


def test_residents_that_use_up_the_budget_fail_without_passing_it(handoff, upstream):
    report = handoff(upstream(lambda seen: seen.play(usage=None)), budget_usd=0.004)
    assert (report.verdict, outcomes(report)) == ("fail", ["completed", "completed", "refused"])
    assert 0.003 < report.budget.committed_usd <= 0.004


@pytest.mark.parametrize(
    ("reply", "tries", "named"),
    [
        (error(429, "no credit", "insufficient_quota"), 1, "insufficient_quota"),
        (error(404), 1, "HTTP 404"),
        (error(503, retry_after="Fri, 31 Dec 2100 23:59:59 GMT"), 1, "HTTP 503"),
        (Raw(b"<html>Sign in</html>"), 3, "JSON"),
        (Raw({"error": {"message": "overloaded", "code": 529}}), 3, "overloaded"),
        (Raw({"choices": []}), 3, "no message"),
        (Raw({"choices": [{"message": {}}]}), 3, "no message"),
        (Raw({}, 999), 1, "999"),
    ],
)
def test_an_upstream_that_never_serves_a_call_is_unknown(handoff, upstream, reply, tries, named):
    server = upstream(lambda _: reply)
    report = handoff(server)
    assert (report.verdict, report.exit_code, len(server.requests)) == ("unknown", 2, tries)
    assert outcomes(report) == ["failed"] * tries
    assert named in report.cause
    assert "fail" not in verdicts(report).values()
    kept = [call.reserved_usd for call in report.calls if call.status not in (401, 403, 404, 429)]
    assert report.budget.committed_usd == pytest.approx(sum(kept))


def test_an_outage_leaves_the_checks_that_did_not_need_the_call_alone(handoff, upstream):
    report = handoff(upstream(lambda seen: error(500) if seen.number > 2 else seen.play()))
    assert report.verdict == "unknown"
    assert [check.id for check in report.checks if check.verdict != "ok"] == ["answer.exact"]


def test_an_unreachable_upstream_is_unknown_and_costs_nothing(handoff):
    report = handoff(dead_url())
    assert (report.verdict, report.budget.attempts, report.budget.committed_usd) == ("unknown", 3, 0)
    assert "unreachable" in report.cause


def test_failed_attempts_that_use_up_a_limit_are_unknown(handoff, upstream):
    report = handoff(upstream(lambda seen: error(500) if seen.number == 1 else seen.play()), max_attempts=3)
    assert (report.verdict, outcomes(report)) == ("unknown", ["failed", "completed", "completed", "refused"])


@pytest.mark.parametrize("limit", [{"budget_usd": 0.000001}, {"budget_usd": 0}, {"max_attempts": 0}])
def test_limits_that_admit_no_call_are_unknown(handoff, upstream, limit):
    server = upstream()
    report = handoff(server, **limit)
    assert (report.verdict, outcomes(report), server.requests) == ("unknown", ["refused"], [])


def test_reaching_the_attempt_cap_exactly_is_ok(handoff):
    assert handoff(max_attempts=3).ok


@pytest.mark.parametrize("filler", [b" ", b": keepalive\n\n"])
def test_a_trickle_ends_at_the_deadline_as_a_cancelled_call(upstream, filler):
    loop = WarpLoop()
    server = upstream(lambda seen: loop.skip(60) or seen.trickle(filler))
    report = on_loop(loop, *plan_handoff(Options(base_url=server.url, deadline=60, price="1,1"), Handoff()))
    assert (report.verdict, outcomes(report)) == ("unknown", ["cancelled"])
    assert report.budget.committed_usd == report.calls[0].reserved_usd > 0
    assert verdicts(report)["shutdown.clean"] == verdicts(report)["limits.held"] == "ok"
    assert server.hung_up.wait(30)


def test_a_deadline_that_falls_before_any_work_is_unknown(handoff):
    report = handoff(deadline=1e-6)
    assert (report.verdict, report.calls) == ("unknown", [])


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("gpt-6-sol", "fail"), ("gpt-6-luna-mini", "fail"), ("gpt-6-luna-2026-09-01", "ok"), ("", "ok"), ("mine", "ok")],
)
def test_another_model_fails_and_stops_further_calls(handoff, upstream, name, verdict):
    server = upstream(lambda seen: seen.play(model=name))
    report = handoff(server, model_alias=["mine"])
    assert (report.verdict, verdicts(report)["upstream.route"]) == (verdict, verdict)
    assert len(server.requests) == (3 if verdict == "ok" else 1)


@pytest.mark.parametrize("read", [10, 0, 10**6])
def test_a_bill_above_the_reservation_is_recorded_in_full_and_stops_further_calls(handoff, upstream, read):
    server = upstream(lambda seen: seen.play(usage={"prompt_tokens": read, "completion_tokens": 10**6 - read}))
    report = handoff(server, price="1,1")
    assert (report.verdict, verdicts(report)["limits.held"], len(server.requests)) == ("fail", "fail", 1)
    assert report.budget.committed_usd == 1.0


def test_a_failed_attempt_with_a_completed_retry_is_ok_and_stays_in_the_report(handoff, upstream):
    report = handoff(upstream(lambda seen: error(500) if seen.number == 2 else seen.play()))
    assert (report.verdict, outcomes(report)) == ("ok", ["completed", "failed", "completed", "completed"])


def test_a_retried_failure_does_not_excuse_a_resident_that_then_goes_idle(handoff, upstream):
    report = handoff(upstream(lambda seen: error(500) if seen.number == 1 else saying(Reply(text="Hm."))(seen)))
    assert report.verdict == "fail"


@pytest.mark.parametrize(
    ("tool_call", "code"),
    [
        (ToolCall("", "tell", '{"to": "holder", "text": 7}'), "bad_arguments"),
        (ToolCall("", "shout\ud800", "{}"), "unknown_tool"),
    ],
)
def test_a_bad_action_is_rejected_and_the_model_may_try_again(handoff, upstream, tool_call, code):
    server = upstream(lambda seen: saying(Reply(tool_calls=[tool_call]))(seen) if seen.number == 1 else seen.play())
    report = handoff(server)
    assert (report.verdict, report.budget.attempts) == ("ok", 4)
    assert [event.result_code for event in evidence(report).all(ev.ActionRejected)] == [code]
    assert server.requests[1].body["messages"][-1]["content"].startswith("Rejected")


def test_a_model_whose_every_action_is_rejected_fails(handoff, upstream):
    report = handoff(upstream(saying(call("shout"))))
    assert (report.verdict, report.budget.attempts) == ("fail", 5)
    assert "unknown_tool" in report.cause


def test_a_reply_cut_off_by_the_cap_names_the_cap(handoff, upstream):
    report = handoff(upstream(lambda seen: seen.play(choices=[{"message": {}, "finish_reason": "length"}])))
    assert (report.verdict, report.next_step) == ("unknown", "Raise --max-output-tokens.")
