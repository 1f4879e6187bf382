"""What models and providers get wrong, as built-in residents meet it in every API that they speak."""

import pytest

from qualify.base.errors import UsageError
from qualify.evidence import events as ev
from qualify.upstreams.scripted.player import call
from qualify.wire import CLIENTS, Reply, ToolCall
from tests.support.running import evidence, outcomes
from tests.support.upstream import Raw
from tests.wire import samples

SAMPLES = samples.load()


@pytest.fixture(params=CLIENTS)
def sample(request):
    return SAMPLES[request.param]


@pytest.fixture
def run(sample, handoff, upstream):
    """Return a function that runs a handoff, and returns its report and what its provider saw."""

    def start(respond, **options):
        server = upstream(respond)
        report = handoff(server, api=sample.api, model=sample.model, price="1,1", **options)
        assert {seen.api.name for seen in server.requests} == {sample.api}
        return report, server.requests

    return start


def test_a_mistyped_model_is_a_usage_error_with_near_names(sample, handoff):
    with pytest.raises(UsageError, match=f"did you mean.*{sample.model}"):
        handoff(api=sample.api, model=f"{sample.model[0] * 2}{sample.model[2:]}")


@pytest.mark.parametrize(
    ("sample", "status", "wait", "tries"),
    [
        *((api, 429, 0, 3) for api in CLIENTS),  # Each client reads the body. The rule for statuses is shared.
        ("responses", 500, 0, 3),
        ("anthropic", 401, 0, 1),
        ("gemini", 403, 0, 1),
        ("chat", 429, 277403, 1),
        ("chat", 307, 0, 1),
    ],
    indirect=["sample"],
)
def test_an_error_is_tried_again_only_if_it_may_pass_in_time(sample, run, status, wait, tries):
    report, seen = run(lambda _: Raw(sample.error(status, "no"), status, {"retry-after": wait, "location": "/"}))
    assert (report.verdict, outcomes(report), len(seen)) == ("unknown", ["failed"] * tries, tries)
    assert str(status) in report.cause


def test_an_account_with_no_credit_is_not_tried_again(sample, run):
    status, body = sample.out_of_credit
    report, seen = run(lambda _: Raw(body, status))
    assert (report.verdict, len(seen)) == ("unknown", 1)
    assert body["error"]["message"][:40] in report.cause


@pytest.mark.parametrize(
    ("sample", "reply", "cause"),
    [
        *((api, Reply(text="I will ask the holder"), "seeker never sent its message") for api in CLIENTS),
        ("chat", call("answer", text="0123456789abcdef01234567"), "seeker's answer is not the token"),
    ],
    indirect=["sample"],
)
def test_a_seeker_that_does_not_ask_fails_at_once(run, reply, cause):
    report, seen = run(lambda seen: seen.play(lambda _: reply))
    assert (report.verdict, len(seen), report.cause[: len(cause)]) == ("fail", 1, cause)


@pytest.mark.parametrize("sample", ["chat"], indirect=True)
def test_residents_that_message_each_other_for_ever_are_stopped_at_the_attempt_cap(run):
    def chatter(seen):
        return seen.play(lambda _: call("tell", to="seeker" if seen.token else "holder", text="and you?"))

    report, seen = run(chatter, max_attempts=10)
    assert (report.verdict, len(seen), "loop" in report.cause) == ("fail", 10, True)


def test_sloppy_tool_calls_are_understood(sample, run):
    def sloppy(seen):
        raw = seen.play()
        sample.make_sloppy(raw.body)
        return raw

    assert run(sloppy)[0].ok


def test_bad_actions_are_rejected_and_the_model_is_told_and_may_try_again(sample, run):
    bad = [
        ("tell", "{to: holder" if sample.arguments_are_text else '{"to": 7}', "bad_arguments"),
        ("shout", "{}", "unknown_tool"),
        ("tell", '{"to": "nobody", "text": "hi"}', "unknown_recipient"),
    ]

    def respond(seen):
        if seen.number > len(bad):
            return seen.play()
        return seen.play(lambda _: Reply(tool_calls=[ToolCall("", *bad[seen.number - 1][:2])]))

    report, seen = run(respond)
    assert report.ok
    assert [event.result_code for event in evidence(report).all(ev.ActionRejected)] == [code for *_, code in bad]
    assert all("Rejected" in each.api.entries(each.body)[-1].text for each in seen[1:4])
