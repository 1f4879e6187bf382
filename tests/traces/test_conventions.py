"""Real spans of one app under each instrumentation: triage delegates to billing. See fixtures/otlp/capture.py."""

import asyncio
import gzip
import json
import random
import time
from pathlib import Path

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

import qualify as api
from qualify.base.errors import UsageError
from qualify.inspection.export import export_runs
from qualify.run.options import Options
from qualify.traces.liveness import Liveness
from qualify.traces.liveness import traces as module
from qualify.traces.liveness.model import Question, judge
from qualify.traces.liveness.traces import Traces, survey_traces
from qualify.traces.spans.files import SpanFiles
from qualify.traces.spans.span import attributes
from tests.support.programs import program
from tests.support.running import ROOT, run_meter
from tests.workloads.scenario.crews import write

REAL = ROOT / "tests/fixtures/otlp/conventions"
NAMED = [
    "openinference-agents",
    "openinference-langgraph",
    "openllmetry-agents",
    "pydantic-ai",
    "traceloop-decorators",
    "traceloop-langgraph",
]


def just_after(path, loop_after=10):
    return Question(max(int(span["endTimeUnixNano"]) for span, _ in SpanFiles([path])) / 1e9 + 5, 900, 120, loop_after)


def read(name, loop_after=10):
    question = just_after(REAL / name, loop_after)
    return {seen.name: (judge(seen, question), seen) for seen in survey_traces(REAL / name, question).residents}


@pytest.mark.parametrize("form", ["jsonl", "pb"])
@pytest.mark.parametrize("name", [*NAMED, "otel-openai-v2"])
def test_a_healthy_run_counts_each_call_once_for_its_agent(name, form):
    found = read(f"{name}-healthy.{form}.gz", 3 if name in NAMED else 10)
    expected = {"triage": 2, "billing": 2} if name in NAMED else {"support-app": 4}
    assert {who: (state, seen.calls, seen.counts["input_tokens"]) for who, ((state, _), seen) in found.items()} == {
        who: ("working", calls, 20 * calls) for who, calls in expected.items()
    }


@pytest.mark.parametrize(
    ("name", "who", "state"),
    [
        ("openinference-agents", "support-app", "looping"),
        ("openinference-langgraph", "billing", "unknown"),
        ("openllmetry-agents", "support-app", "looping"),
        ("otel-openai-v2", "support-app", "unknown"),
        ("pydantic-ai", "billing", "unknown"),
        ("traceloop-decorators", "billing", "looping"),
        ("traceloop-langgraph", "billing", "looping"),
    ],
)
def test_a_loop_shows_once_it_is_long_enough(name, who, state):
    (found, reason), _ = read(f"{name}-loop.jsonl.gz", 4)[who]
    assert (found, reason.startswith("possibly looping")) == (state, state == "unknown")
    assert read(f"{name}-loop.jsonl.gz", 7)[who][0][0] == "working"


@pytest.mark.parametrize("name", NAMED)
def test_a_failure_is_the_delegates_and_the_calls_before_it_are_priced(name):
    found = read(f"{name}-failing.jsonl.gz")
    assert {who: state for who, ((state, _), _) in found.items()} == {"triage": "working", "billing": "failing"}
    triage = found["triage"][1]
    assert triage.cost_usd == pytest.approx(triage.calls * (20 * 0.15 + 5 * 0.6) / 1e6)


def test_with_no_agents_name_a_failure_is_the_services():
    assert read("otel-openai-v2-failing.jsonl.gz")["support-app"][0][0] == "failing"


@pytest.mark.parametrize("waiting", [0, 1000])
@pytest.mark.parametrize("name", NAMED)
def test_spans_that_come_singly_twice_and_shuffled_count_the_same(name, waiting, monkeypatch):
    path = REAL / f"{name}-healthy.jsonl.gz"
    question, spans = just_after(path), list(SpanFiles([path])) * 2
    expected = survey_traces(path, question).residents
    monkeypatch.setattr(module, "MOST_WAITING", waiting)
    random.Random(1).shuffle(spans)
    traces = Traces(900, clock=lambda: question.at)
    for span in spans:
        traces.add([span])
        survey = traces.survey(question)
    traces.close()
    assert [(seen.name, seen.counts, judge(seen, question)[0]) for seen in survey.residents] == [
        (seen.name, seen.counts, "working") for seen in expected
    ]


def test_files_and_folders_are_read_as_one(tmp_path):
    first, second = REAL / "pydantic-ai-healthy.pb.gz", REAL / "otel-openai-v2-healthy.pb.gz"
    (folder := tmp_path / "in/deep").mkdir(parents=True)
    body = gzip.decompress(first.read_bytes())
    (folder / "collector").write_bytes((len(body).to_bytes(4) + body) * 2)
    (folder / "readme").write_text("hello")
    question = Question(time.time() + 1e9, 1e10, 120)
    survey = survey_traces([tmp_path / "in", second, REAL / "traceloop-decorators-healthy.jsonl.gz"], question)
    assert [seen.calls for seen in survey.residents] == [4, 4]
    assert "readme is not OTLP" in survey.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"data":[{"traceID":"a","spans":[{"operationName":"x"}]}]}', "Jaeger"),
        (b'[{"traceId":"a","id":"b","timestamp":1}]', "Zipkin"),
        (b'{\n "name": "x",\n "context": {"span_id": "0x1"}\n}\n' * 2, "console exporter"),
        (b'{"resourceLogs":[]}', "OTLP logs"),
        (b'{"resourceMetrics":[]}', "OTLP metrics"),
        (LogsData(resource_logs=[{"scope_logs": [{"log_records": [{"time_unix_nano": 1}]}]}]), "OTLP logs"),
        (
            MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [{"name": "m", "gauge": {}}]}]}]),
            "OTLP metrics",
        ),
    ],
)
def test_another_format_is_named(tmp_path, content, words):
    (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    with pytest.raises(UsageError, match=words):
        survey_traces(tmp_path / "file", Question(1, 1, 1))


@pytest.mark.parametrize("job", ["handoff", "scenario", "meter"])
def test_an_export_is_read_back_to_the_same_residents(job, handoff, tmp_path):
    if job == "meter":
        report = asyncio.run(run_meter(Options(rehearse=True, max_attempts=1), program("ask(); ask()")))
    else:
        report = handoff() if job == "handoff" else api.scenario(**write("crew.py chat"))
    export_runs([Path(report.directory)], "otlp", out := tmp_path / "out")

    def residents(**source):
        keys = ("calls_completed", "input_tokens", "cost_usd")
        found = Liveness(**source).ask()["residents"]
        return {each["name"]: (each["state"], *(round(each["productivity"][key], 9) for key in keys)) for each in found}

    assert residents(otlp=out) == residents(directory=Path(report.directory))
    spans = [attributes(span) for span in json.loads(out.read_text())["resourceSpans"][0]["scopeSpans"][0]["spans"]]
    calls = [each for each in spans if each.get("gen_ai.operation.name") == "chat"]
    assert {(each["gen_ai.provider.name"], each["server.address"]) for each in calls} == {("openai", "localhost")}
    assert all(each["gen_ai.response.finish_reasons"] for each in calls)
    assert sum("gen_ai.tool.call.id" in each for each in spans) == {"handoff": 3, "scenario": 1, "meter": 0}[job]
