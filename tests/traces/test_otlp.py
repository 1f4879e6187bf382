"""What `qualify liveness` makes of OpenTelemetry traces. The fixtures are real spans from Pydantic AI 2.82."""

import base64
import gzip
import json
import re
import tracemalloc
from contextlib import closing

import pytest

from qualify.base.errors import UsageError
from qualify.traces.liveness.model import Question, judge
from qualify.traces.liveness.summary import BLIND_SPOTS
from qualify.traces.liveness.traces import Traces, survey_traces
from qualify.traces.spans import otlp_json
from tests.support.running import ROOT

REAL = ROOT / "tests/fixtures/otlp"
T0 = 1798196330  # About when the real spans ended.
DELEGATING = (REAL / "delegating.json").read_text().strip()
CUT = "The file is cut short; the spans before the cut were read."


def question(after=10):
    return Question(T0 + after, window_s=900, stall_after_s=120)


def states(survey, after=10):
    return {seen.name: judge(seen, question(after))[0] for seen in survey.residents}


def span(number, operation, agent=None, *, parent=0, start=0, end=1, error=None, links=(), values=None):
    values = {"gen_ai.operation.name": operation, "gen_ai.agent.name": agent} | (values or {})
    return {
        "traceId": "ab" * 16,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}",
        "startTimeUnixNano": str((T0 + start) * 10**9),
        "endTimeUnixNano": str((T0 + end) * 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items() if value],
        "links": [{"traceId": "ab" * 16, "spanId": f"{link:016x}"} for link in links],
        "status": {"code": 2, "message": error} if error else {},
    }


def chat(number, agent=None, values=None, **more):
    return span(number, "chat", agent, values={"gen_ai.response.model": "m"} | (values or {}), **more)


def turn(number, agent, **more):
    return span(number, "invoke_agent", agent, **more)


def line(*spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, after=10):
        if isinstance(content, list):
            content = "".join(map(line, content))
        (tmp_path / "traces").write_bytes(content if isinstance(content, bytes) else content.encode())
        return survey_traces(tmp_path / "traces", question(after))

    return read


@pytest.mark.parametrize(
    ("name", "after", "expected"),
    [
        ("healthy", 300, {"healthy": "working"}),
        ("healthy", 3600, {"healthy": "unknown"}),
        ("failing", 10, {"broken": "failing"}),
        ("delegating", 300, {"holder": "working", "seeker": "working"}),
        ("hung", 10, {"hung_tool": "working"}),
        ("hung", 300, {"hung_tool": "unknown"}),
    ],
)
def test_real_spans_get_the_states_that_they_show(name, after, expected):
    survey = survey_traces(REAL / f"{name}.json", question(after))
    assert (states(survey, after), survey.notes) == (expected, [BLIND_SPOTS])


def test_a_real_delegation_is_counted_and_costed(read):
    holder, seeker = read(DELEGATING).residents
    for seen in (holder, seeker):
        assert seen.counts.pop("input_tokens") > seen.counts.pop("output_tokens") > 0
    assert holder.counts == {"calls_completed": 1, "turns_by_peer": 1}
    assert seeker.counts == {"calls_completed": 2, "turns_by_request": 1, "requests_served": 1}
    assert seeker.cost_usd == pytest.approx(2e-5)
    assert not read(DELEGATING, 3600).residents[1].counts


def as_protobuf_writes_it(text):
    text = re.sub(r'(?<=Id": ")\w+', lambda found: base64.b64encode(bytes.fromhex(found[0])).decode(), text)
    text = re.sub(r'(?<=UnixNano": )"(\d+)"', r"\1", text).replace('"code": 2', '"code": "STATUS_CODE_ERROR"')
    return re.sub(r'"[a-zA-Z]+":', lambda key: re.sub("[A-Z]", r"_\g<0>", key[0]).lower(), text)


LAYOUTS = {
    "pretty": lambda text: json.dumps(json.loads(text), indent=2),
    "windows": lambda text: "\ufeff" + json.dumps(json.loads(text), indent=2).replace("\n", "\r\n"),
    "sorted": lambda text: json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])), indent=1),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "protobuf": as_protobuf_writes_it,
    "lines": lambda text: json.loads(text)["resourceSpans"][0]["scopeSpans"][0]["spans"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("chunk", [97, otlp_json.CHUNK])
@pytest.mark.parametrize("name", ["delegating", "failing"])
def test_every_layout_reads_the_same(read, monkeypatch, layout, chunk, name):
    expected = survey_traces(REAL / f"{name}.json", question())
    monkeypatch.setattr(otlp_json, "CHUNK", chunk)
    assert expected.residents
    assert read(LAYOUTS[layout]((REAL / f"{name}.json").read_text())) == expected


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode(), 0)], ids=["plain", "gzip"])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_file_cut_anywhere_yields_the_spans_before_the_cut(read, pack, indent):
    whole = pack(json.dumps(json.loads(DELEGATING), indent=indent))
    for size in range(100, len(whole), 211):
        assert read(whole[:size]).notes[0] == CUT
    assert states(read(whole[:-100])) == {"holder": "unknown", "seeker": "unknown"}


def test_what_is_skipped_is_counted(read):
    others = line(span(2, None), chat(3, "a") | {"spanId": "?"}, chat(4), chat(5, "a", start=50, end=51))
    logs = '{"resourceLogs": []}\n{"resourceMetrics": []}\n'
    survey = read("oops\n" + line(chat(6, "b"))[:-4] + "\n" + logs + others + line(chat(1, "a")) * 2)
    assert states(survey) == {"a": "unknown", "b": "unknown"}
    assert survey.residents[0].counts["calls_completed"] == 1
    assert [note.split()[1:5] for note in survey.notes[:-1]] == [
        ["2", "lines", "of", "damaged"],
        ["2", "lines", "of", "logs"],
        ["1", "span", "without", "a"],
        ["1", "span", "that", "the"],
        ["1", "span", "of", "other"],
        ["1", "span", "that", "began"],
        ["1", "call", "with", "no"],
    ]


def test_a_damaged_span_does_not_take_its_neighbours(read):
    survey = read(line(chat(1, "a"), chat(2, "b") | {"kind": "?"}, chat(3, "c")).replace('"?"', "?"))
    assert (list(states(survey)), survey.notes[0]) == (["a", "c"], "Skipped 1 span: damaged or too large.")


@pytest.mark.parametrize("value", [None, 7, -1e400, "x", "\ud800", [7], [{"key": [], "value": 7}], {"code": []}])
def test_a_field_of_the_wrong_type_costs_at_most_its_span(read, value):
    for good in (turn(1, "a"), chat(1, "a")):
        spans = [good | {"spanId": f"{n:016x}", key: value} for n, key in enumerate([*good, "name", "events"], 2)]
        last = read([*spans, chat(99, "b")]).residents[-1]
        assert (last.name, last.counts["calls_completed"]) == ("b", 1)


CRASH = turn(2, "a", error="KeyError")


@pytest.mark.parametrize(
    ("more", "state"),
    [
        (line(CRASH)[:200], "unknown"),
        (line(CRASH)[:200] + "\n", "unknown"),
        (line(CRASH)[100:], "unknown"),
        (line(CRASH).replace('"KeyError"', "?"), "unknown"),
        (line(CRASH | {"spanId": ""}), "unknown"),
        (line(CRASH | {"spanId": ""}, CRASH), "failing"),
        ('started\n{"level": "info"}\n{"resourceLogs": []}\nstopped', "working"),
    ],
    ids=["cut file", "cut line", "end of a line", "damaged span", "no id", "a failure is known", "other text"],
)
def test_a_lost_span_may_have_been_the_failure(read, more, state):
    assert states(read(line(chat(1, "a")) + more)) == {"a": state}


def test_a_receiver_doubts_for_one_window_after_it_rejects_a_span():
    now = question(10).at
    with closing(Traces(900, clock=lambda: now)) as traces:
        traces.add_json(line(chat(1, "a"), CRASH | {"spanId": ""}).encode())
        assert states(traces.survey(question(10))) == {"a": "unknown"}
        now = question(1000).at
        traces.add_json(line(chat(3, "a", start=990, end=991)).encode())
        assert states(traces.survey(question(1000)), 1000) == {"a": "working"}


@pytest.mark.parametrize("content", ["a,b\n", '{"data": [{"spans": [{}]}]}', '{\n"a": 1\n}', b"\x1f\x8b\0", "[" * 9999])
def test_a_file_that_is_not_otlp_is_refused(read, content):
    with pytest.raises(UsageError, match="is not OTLP JSON"):
        read(content)


def test_a_missing_file_is_refused_and_an_empty_one_has_no_residents(read, tmp_path):
    with pytest.raises(UsageError, match="can't read"):
        survey_traces(tmp_path / "absent", question())
    assert read("") == read("\n") == ([], [BLIND_SPOTS], None)


def test_a_huge_prompt_is_not_held_in_memory(tmp_path):
    (tmp_path / "big").write_text(line(chat(1, "a", {"gen_ai.input.messages": ('é"\\' + "x" * 90) * 150_000})))
    tracemalloc.start()
    survey, (_, peak) = survey_traces(tmp_path / "big", question()), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert states(survey) == {"a": "working"}
    assert peak < 12 * 2**20


def test_a_name_is_inherited_through_other_spans_from_later_lines(read):
    assert states(read([chat(3, parent=2), span(2, None, parent=1), turn(1, "a")])) == {"a": "working"}


def test_a_service_that_names_no_agent_is_the_resident_even_if_parents_form_a_cycle(read):
    assert states(read([chat(1, parent=2), span(2, None, parent=1)])) == {"shop": "working"}


def test_a_cancelled_call_is_not_a_completed_one(read):
    assert states(read([span(1, "chat", "a", values={"gen_ai.usage.input_tokens": "0"})])) == {"a": "unknown"}


@pytest.mark.parametrize(
    ("tool_error", "carries_on", "state"), [("x", False, "working"), (None, False, "failing"), ("x", True, "failing")]
)
def test_a_delegates_error_is_not_its_parents_unless_the_parent_got_past_it(read, tool_error, carries_on, state):
    spans = [
        chat(2, parent=1),
        turn(4, "delegate", parent=3, start=1, end=2, error="x"),
        span(3, "execute_tool", parent=1, start=1, end=2, error=tool_error),
        *[chat(5, parent=1, start=3, end=4)] * carries_on,
        turn(1, "boss", end=5, error="x"),
    ]
    assert states(read(spans)) == {"boss": state, "delegate": "failing"}


def test_a_stuck_turn_still_shows_after_a_later_good_one(read):
    assert "possibly stalled" in read([chat(2, "a", parent=1)], 300).residents[0].doubt
    assert states(read([chat(2, "a", parent=1), turn(3, "a", start=5, end=6)], 300), 300) == {"a": "unknown"}


def test_a_turn_that_ends_later_is_open_and_has_not_failed_yet(read):
    spans = [chat(2, parent=1), turn(1, "a", end=500, error="x")]
    assert [states(read(spans, after), after)["a"] for after in (10, 300, 600)] == ["working", "stalled", "failing"]


def test_a_link_to_another_agent_makes_a_turn_a_peers(read):
    spans = [turn(1, "a"), span(2, None), turn(3, "b", links=[1]), turn(4, "b", links=[2]), turn(5, "b", parent=4)]
    assert read(spans).residents[1].counts == {"turns_by_peer": 1, "turns_by_request": 1, "requests_served": 1}


def test_an_exported_turn_keeps_its_trigger_and_is_no_failure_for_being_unfinished(read):
    values = {"error.type": "unfinished", "qualify.turn.trigger": "self"}
    survey = read([turn(1, "a", error="unfinished", values=values), turn(2, "b", start=-200, values=values)])
    assert (states(survey), survey.residents[0].counts) == ({"a": "unknown", "b": "stalled"}, {"turns_by_self": 1})


def test_names_and_errors_are_made_inert(read):
    (seen,) = read([chat(1, "a\n\x1b[2J", error="no\n\ud800" + "z" * 999)]).residents
    assert (seen.name, seen.failures[0].error) == (r"a \x1b[2J", r"no \ud800" + "z" * 190 + "…")


def tool(number, arguments, **more):
    values = {"gen_ai.tool.name": "look", "gen_ai.tool.call.arguments": arguments}
    return span(number, "execute_tool", values=values, **more)


@pytest.mark.parametrize(
    ("arguments", "parents", "state"),
    [
        (['{"a": 1, "b": 2}', '{"b":2,"a":1}'] * 5, [1] * 10, "looping"),
        (["{}"] * 10, [1, 2] * 5, "working"),
        ([f'{{"a": {n}}}' for n in range(10)], [1] * 10, "working"),
        ([None] * 10, [1] * 10, "unknown"),
    ],
)
def test_a_loop_is_one_tool_with_the_same_arguments_in_one_turn(read, arguments, parents, state):
    uses = [tool(n, each, parent=parent) for n, (each, parent) in enumerate(zip(arguments, parents, strict=True), 10)]
    assert states(read([*uses, chat(3, parent=1), turn(1, "a"), turn(2, "a")])) == {"a": state}


@pytest.mark.parametrize(("bad", "good", "state"), [(3, 2, "failing"), (3, 3, "working"), (2, 1, "working")])
def test_most_calls_failing_is_failing_though_the_latest_succeeded(read, bad, good, state):
    spans = [chat(n + 1, "a", end=n + 1, error="x" * (n < bad)) for n in range(bad + good)]
    assert states(read(spans)) == {"a": state}


@pytest.mark.parametrize(
    "values",
    [
        {"traceloop.span.kind": "agent", "traceloop.entity.name": "a"},
        {"traceloop.span.kind": "workflow"},
        {"openinference.span.kind": "AGENT"},
    ],
)
def test_an_error_on_an_agent_or_its_workflow_is_failing_though_its_calls_were_good(read, values):
    assert states(read([chat(2, "a", parent=1), span(1, None, end=2, error="x", values=values)])) == {"a": "failing"}


def test_a_failure_with_no_name_is_not_hidden_by_named_agents(read):
    assert states(read([chat(1, "a"), chat(2, error="x")])) == {"a": "working", "shop": "failing"}


def test_residents_past_the_bound_are_never_ok():
    with closing(Traces(900, 2, clock=lambda: T0 + 10)) as traces:
        traces.add_json(line(*(chat(n, f"a{n}") for n in range(1, 9))).encode())
        assert states(traces.survey(question())) == {"a1": "working", "a2": "working", "(others)": "unknown"}


def test_a_receiver_drops_a_doubt_when_the_turn_ends_and_its_counts_when_the_window_passes():
    with closing(Traces(900, clock=lambda: T0 + 300)) as traces:
        traces.add_json(line(chat(2, "a", parent=1)).encode())
        assert states(traces.survey(question(300)), 300) == {"a": "unknown"}
        traces.add_json(line(turn(1, "a", end=299)).encode())
        assert states(traces.survey(question(300)), 300) == {"a": "working"}
        assert not traces.survey(question(1300)).residents[0].counts


@pytest.mark.parametrize(("error", "state"), [(None, "working"), ("x", "failing")])
def test_a_span_that_comes_while_a_question_waits_counts(error, state):
    with closing(Traces(900, clock=lambda: T0 + 12)) as traces:
        traces.add_json(line(chat(1, "a"), chat(2, "a", end=99, error=error)).encode())
        assert states(traces.survey(question())) == {"a": state}


def test_a_trace_too_long_to_hold_is_read_in_parts(read, monkeypatch):
    for name in ("MOST_WAITING", "BATCH", "LONG", "LONGEST"):
        monkeypatch.setattr(f"qualify.traces.liveness.traces.{name}", 10)
    survey = read([turn(1, "a"), *(chat(n, parent=1) for n in range(2, 99))], 300)
    assert (states(survey, 300), survey.residents[0].calls) == ({"a": "working"}, 97)
    assert "too long" in survey.notes[0]
