"""In traces, `working` means that the work got done: turns ended well, tools ran, and replies were whole."""

from contextlib import closing

import pytest

from qualify.traces.liveness import Liveness, describe
from qualify.traces.liveness.model import judge
from qualify.traces.liveness.traces import Traces, survey_traces
from qualify.traces.spans.files import SpanFiles
from tests.traces.test_conventions import NAMED, REAL, just_after
from tests.traces.test_otlp import chat, line, question, span, turn

NOW = question(300)


def resident(*batches):
    """What a receiver says of the first resident, if it is also asked after each batch of spans."""
    with closing(Traces(900, clock=lambda: NOW.at)) as traces:
        for spans in batches:
            traces.add_json(line(*spans).encode())
            survey = traces.survey(NOW)
    return describe(survey, NOW)["residents"][0]


def agent(number, **more):
    return turn(number, "a", **more)


def workflow(number, **more):
    return span(number, "invoke_workflow", **more)


def http_request(number, **more):
    return span(number, None, **more)


def turns(endings, outer=agent):
    """A turn with a good call for each letter. An x crashes."""
    spans = []
    for n, ending in enumerate(endings, 1):
        spans.append(chat(100 + n, parent=n, start=2 * n, end=2 * n))
        spans.append(outer(n, start=2 * n, end=2 * n + 1, error="KeyError" if ending == "x" else None))
    return spans


def tool_runs(*each_turn, error="timeout"):
    """A good turn for each word, with a run for each letter of the tool of that name. A capital fails."""
    spans = turns("." * len(each_turn))
    for parent, word in enumerate(each_turn, 1):
        for letter in word:
            number = 1000 + len(spans)
            values = {"gen_ai.tool.name": letter.lower(), "gen_ai.tool.call.arguments": str(number)}
            failure = error if letter.isupper() else None
            spans.append(span(number, "execute_tool", parent=parent, end=len(spans), error=failure, values=values))
    return spans


@pytest.mark.parametrize("outer", [agent, workflow, http_request])
@pytest.mark.parametrize(
    ("endings", "state"),
    [("x" * 19 + ".", "failing"), ("x." * 3, "failing"), ("xx.", "working"), ("x..." * 3, "working")],
)
def test_a_good_turn_does_not_hide_that_many_crash(outer, endings, state):
    found = resident(turns(endings, outer))
    done = found["productivity"]
    assert (found["state"], done["turns_failed"], done["turns_finished"]) == (state, *map(endings.count, "x."))


def test_a_good_call_does_not_mend_a_crashed_turn():
    found = resident([*turns("x"), chat(9, "a", parent=8, start=299, end=299)])
    assert found["reason"] == "its latest turn ended in an error: KeyError"


def test_a_request_that_crashes_after_its_agents_turn_counts_once_against_the_agent():
    found = resident([chat(3, parent=2), agent(2, parent=1), http_request(1, end=2, error="KeyError")])
    assert (found["name"], found["state"], found["productivity"]["turns_finished"]) == ("a", "failing", 0)


def test_a_failed_request_that_called_no_model_is_no_agents():
    assert resident([*turns("."), http_request(7, end=9, error="404")])["state"] == "working"


@pytest.mark.parametrize(
    ("each_turn", "reason"),
    [
        (["R"] * 20, "20 of its 20 runs of r in the last 15 min failed: timeout"),
        (["llR"] * 3, "3 of its 3 runs of r"),
        (["A", "B", "C"], "3 of its 3 tool runs"),
        (["R", "R", "R", "r"], "3 of its 4 runs of r"),
        (["R" * 19 + "r"], "16 of its 17 runs of r"),
    ],
)
def test_tools_that_mostly_fail_are_failing_though_every_turn_ends_well(each_turn, reason):
    found = resident(tool_runs(*each_turn))
    assert found["state"] == "failing"
    assert found["reason"].startswith(reason)


@pytest.mark.parametrize("each_turn", [["R", "R"], ["R", "r", "r"] * 5, ["RRRr"] * 5])
def test_an_agent_that_gets_over_tool_errors_is_working(each_turn):
    assert resident(tool_runs(*each_turn))["state"] == "working"


@pytest.mark.parametrize("error", ["pydantic_ai.exceptions.ApprovalRequired", "GraphInterrupt((Interrupt(value=1),))"])
def test_a_pause_for_a_person_is_no_error(error):
    assert resident(tool_runs("R", "R", "R", error=error))["state"] == "working"


def test_a_tools_error_counts_though_a_layer_above_it_shows_none():
    outer = tool_runs("r", "r", "r")
    inner = [
        each | {"spanId": f"{2000 + n:016x}", "parentSpanId": each["spanId"], "status": {"code": 2}}
        for n, each in enumerate(outer[-3:])
    ]
    assert resident(outer + inner)["reason"].startswith("3 of its 3 runs of r")


def test_outcomes_count_the_same_when_spans_come_late_or_twice():
    spans = [*tool_runs("RRr", "R", "R"), agent(50, error="x")]
    assert resident(*([each] for each in spans[::-1] * 2))["productivity"] == resident(spans)["productivity"]


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize(("run", "billing"), [("healthy", (1, 0)), ("failing", (0, 1))])
def test_a_real_turn_counts_once_however_many_layers_trace_it(name, run, billing):
    path = REAL / f"{name}-{run}.jsonl.gz"
    found = {
        seen.name: (seen.turns.done, seen.turns.failed) for seen in survey_traces(path, just_after(path)).residents
    }
    assert found == {"triage": (1, 0), "billing": billing}


def test_a_delegate_that_always_fails_is_not_its_callers_broken_tool():
    path = REAL / "pydantic-ai-failing.jsonl.gz"
    asked = just_after(path)
    with closing(Traces(900, only=asked)) as traces:
        for digit in "123":
            traces.add((raw | {"traceId": digit * 32}, resource) for raw, resource in SpanFiles([path]))
        found = {seen.name: judge(seen, asked)[0] for seen in traces.survey(asked).residents}
    assert found == {"billing": "failing", "triage": "working"}


@pytest.mark.parametrize(
    ("reason", "state"),
    [
        *((reason, "failing") for reason in ("error", "server_timeout", "MALFORMED_FUNCTION_CALL")),
        *((reason, "working") for reason in ("stop", "length", "tool_use", "content_filter", "pause_turn")),
    ],
)
@pytest.mark.parametrize(
    "values",
    [
        {"gen_ai.response.finish_reasons": '["REASON"]'},
        {"gen_ai.response.finish_reasons": "REASON"},
        {"gen_ai.output.messages": '[{"parts": [], "finish_reason": "REASON"}]'},
        {"llm.request.type": "chat", "gen_ai.completion.0.finish_reason": "REASON"},
        {"openinference.span.kind": "LLM", "llm.finish_reason": "REASON"},
        {"openinference.span.kind": "LLM", "output.value": '{"stop_reason": "REASON"}'},
    ],
)
def test_a_reply_that_the_provider_gave_up_on_is_a_failed_call(values, reason, state):
    values = {key: value.replace("REASON", reason) for key, value in values.items()}
    assert resident([chat(1, "a", values)])["state"] == state


@pytest.mark.parametrize(
    ("values", "usd"),
    [
        ({"gen_ai.usage.cache_write.input_tokens": "1000000"}, 1.25),
        (
            {"gen_ai.usage.cache_creation.input_tokens": "500000", "gen_ai.usage.cache_read.input_tokens": "500000"},
            0.675,
        ),
        ({"gen_ai.usage.cache_creation_input_tokens": "2000000"}, 3.5),  # An input count that leaves the cache out.
        ({"openinference.span.kind": "LLM", "llm.token_count.prompt_details.cache_write": "1000000"}, 1.25),
    ],
)
def test_cached_tokens_have_their_own_prices(values, usd):
    models = dict.fromkeys(("gen_ai.response.model", "llm.model_name"), "claude-haiku-4-5")
    inputs = dict.fromkeys(("gen_ai.usage.input_tokens", "llm.token_count.prompt"), "1000000")
    assert resident([chat(1, "a", models | inputs | values)])["productivity"]["cost_usd"] == pytest.approx(usd)


@pytest.mark.parametrize(("endings", "verdict"), [("..", "ok"), (".x", "fail")])
def test_an_old_file_names_the_moment_to_ask_about(tmp_path, endings, verdict):
    (path := tmp_path / "old.json").write_text(line(*turns(endings, http_request)))
    week_later = Liveness(otlp=path, at=str(NOW.at + 7 * 86400)).ask()
    hint, _, moment = week_later["cause"].rpartition(" --at ")
    assert (week_later["verdict"], "7 d ago" in hint) == ("unknown", True)
    assert Liveness(otlp=path, at=moment).ask()["verdict"] == verdict


@pytest.mark.parametrize(("latest", "state"), [("TTTTT", "failing"), ("TTTT", "working"), ("TTTTTt", "working")])
def test_earlier_good_runs_do_not_hide_a_tool_that_has_just_broken(latest, state):
    assert resident(tool_runs(*"t" * 20, *latest))["state"] == state


def test_a_good_run_that_arrives_late_ends_the_failures_in_a_row():
    spans = tool_runs(*"t" * 20, "TTTt", *"TTT")
    retry = spans.pop(-4)
    assert resident(spans)["state"] == "failing"
    assert resident(spans, [retry])["state"] == "working"
