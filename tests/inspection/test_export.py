import asyncio
import base64
import json
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing
from datetime import datetime
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import qualify as api
from qualify.base.errors import UsageError
from qualify.base.redaction import Redactor
from qualify.evidence import Evidence, Journal
from qualify.evidence import events as ev
from qualify.inspection.export import FORMATS, TABLES, export_runs
from qualify.run.options import Options
from qualify.traces.spans.conventions import own
from qualify.workloads.benchmark import results
from qualify.workloads.benchmark.running import Benchmark, run_benchmark
from qualify.workloads.token import token_of
from qualify.world.host import Host
from qualify.world.rules import tool_action
from qualify.world.spec import World
from qualify.world.state import Action, Episode
from tests.released.stored import STORED
from tests.support.programs import program
from tests.support.running import QUALIFY, ROOT, assert_usage_error, eventually, evidence, qualify, run_meter, start
from tests.support.upstream import error


def export(format_name, *paths, out="out", **options):
    export_runs([Path(path) for path in paths], format_name, Path(out), **options)
    return Path(out)


def steps(*paths, **options):
    return [json.loads(line) for line in export("jsonl", *paths, **options).read_bytes().splitlines()]


def rows(*paths, **options):
    with duckdb.connect() as db:
        table = db.execute(
            "SELECT * EXCLUDE started_at FROM read_parquet(?)", [str(export("parquet", *paths, **options))]
        )
        return [dict(zip([column[0] for column in table.description], row, strict=True)) for row in table.fetchall()]


def parse_traces(path):
    """OTLP/JSON has ids in hex, where protobuf's own JSON has base64."""

    def convert(node):
        ids = {"traceId", "spanId", "parentSpanId"} & node.keys()
        return node | {name: base64.b64encode(bytes.fromhex(node[name])).decode() for name in ids}

    return ParseDict(json.loads(path.read_bytes(), object_hook=convert), ExportTraceServiceRequest()).resource_spans


def spans(path, **options):
    [run] = parse_traces(export("otlp", path, **options))
    return list(run.scope_spans[0].spans)


def attributes(owner):
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in owner.attributes}


def errors(found):
    return [(span.name, attributes(span)["error.type"]) for span in found if span.status.code == 2]


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def play(*actions):
    """The evidence of a world in which these actions were tried."""

    async def record():
        Path("played").mkdir()
        journal = Journal(Path("played/evidence.db"), time.monotonic, Redactor())
        residents = {"seeker": {"instructions": "Ask."}, "holder": {"instructions": "It is {token}."}}
        world = World.model_validate({"version": 1, "name": "w", "request": "Token?", "residents": residents})
        host = Host(Episode(world, "episode", "seed", "ab" * 12), journal)
        for action in (Action("seeker", "join", {}), *actions):
            host.apply(action)
        await journal.seal()

    asyncio.run(record())
    return "played"


REQUEST = Action("user", "request", {"text": "Token?", "model": "w"})
TURN = Action("seeker", "start_turn", {"batch": 2})


def test_step_records_chain_through_every_action_and_model_call(handoff):
    report = handoff()
    run, records = evidence(report), steps(report.directory)
    assert [r["step_id"] for r in records] == [e.seq for e in run.events if isinstance(e, ev.Step | ev.CallAdmitted)]
    assert all(a["state_after"] == b["state_before"] for a, b in pairwise(records))
    assert {(r["episode_id"], r["mode"]) for r in records} == {(report.run_id, "rehearsal")}
    calls = [(r["actor"], r["result_code"], r["input_digest"]) for r in records if r["action_name"] == "model_call"]
    assert calls == [(call.caller, "completed", call.request_digest) for call in run.all(ev.CallAdmitted)]
    assert records[-1]["simulation_time"] == len(run.all(ev.Step))


def test_steps_have_the_time_tokens_cost_and_trace_of_their_spans(handoff):
    report = handoff()
    records = {record["step_id"]: record for record in steps(report.directory)}
    assert sum(record["cost_usd"] for record in records.values()) == pytest.approx(report.budget.committed_usd)
    for span in spans(report.directory):
        told = attributes(span)
        record, start = records[told["qualify.event"]], span.start_time_unix_nano / 1e9
        assert record["trace_id"] == span.trace_id.hex()
        assert datetime.fromisoformat(record["started_at"]).timestamp() == pytest.approx(start, abs=1e-5)
        for name in ("input_tokens", "output_tokens"):
            assert record[name] == told.get(f"gen_ai.usage.{name}")
        if record["model"]:
            assert record["duration_s"] == pytest.approx(span.end_time_unix_nano / 1e9 - start, abs=1e-5)


@pytest.mark.parametrize("name", ["benchmark-world", "benchmark-formation"])
def test_a_benchmark_is_exported_with_the_score_that_its_ledger_has(name):
    shutil.copytree(STORED / "runs" / name, "run")
    [row], items = rows("run"), steps("run", rows="items")
    filed = results.result(Path(shutil.copy(STORED / "runs/ledger.db", ".")), row["run_id"], with_items=True)
    assert (row["accuracy"], row["items_correct"]) == (filed["accuracy"], filed["outcomes"]["correct"])
    same = itemgetter("item_id", "outcome", "score", "trace_id", "answer_hash")
    assert sorted(map(same, items)) == list(map(same, filed["item_results"]))
    all_steps = steps("run")
    for item in items:
        its = [step for step in all_steps if step["item_id"] == item["item_id"]]
        assert {(step["trace_id"], step["item_outcome"]) for step in its} == {(item["trace_id"], item["outcome"])}
    assert attributes(parse_traces(export("otlp", "run"))[0].resource)["qualify.accuracy"] == filed["accuracy"]
    assert {attributes(span).get("qualify.item.id") for span in spans("run")} >= {item["item_id"] for item in items}


def four(seen):
    return seen.play(choices=[{"message": {"role": "assistant", "content": "4"}, "finish_reason": "stop"}])


def benchmark(server, directory):
    Path("sums.jsonl").write_text(
        "".join(f'{{"id": {n}, "question": "{n}+{n}?", "expected": "{2 * n}"}}\n' for n in (1, 2, 3))
    )
    options = Options(base_url=server.url, model="m", price="1,1", directory=directory)
    asyncio.run(run_benchmark(options, Benchmark("sums.jsonl", concurrency=1)))


def test_the_query_in_the_docs_scores_valid_runs_only(upstream):
    benchmark(upstream(four), "reports/whole")
    benchmark(upstream(lambda seen: error(400) if seen.number == 3 else four(seen)), "reports/spoilt")
    page = (ROOT / "docs/reports.md").read_text()
    assert qualify(*re.search(r"^\$ qualify (export .*)", page, re.M)[1].split()).returncode == 0
    with duckdb.connect() as db:
        found = db.execute(re.search(r"```sql\n(.*?)```", page, re.S)[1]).fetchall()
    assert [row[:4] for row in found] == [("sums on the bare model", "live", 3, pytest.approx(1 / 3, abs=1e-3))]
    assert [(row["accuracy"], row["items_unknown"]) for row in rows("reports")] == [(None, 1), (1 / 3, 0)]
    items = steps("reports/spoilt", rows="items", include_content=True)
    assert [(item["score"], item["answer"]) for item in items] == [(0, "4"), (1, "4"), (None, None)]
    assert "answer" not in steps("reports/spoilt", rows="items")[0]


@pytest.mark.parametrize("table", TABLES)
def test_each_table_has_the_same_columns_in_either_format(table):
    if table == "cases":
        Path("suite.toml").write_text('run = "true"\n[[rule]]\nactions = []\n[[case]]\nid = "only"')
        run = api.scenario("suite.toml", rehearse=True).directory
    else:
        run = shutil.copytree(STORED / "runs/benchmark-world", "run")
    lines = steps(run, rows=table, include_content=True)
    written = pyarrow.parquet.read_table(export("parquet", run, rows=table, include_content=True))
    assert (written.num_rows, {frozenset(written.column_names)}) == (len(lines), set(map(frozenset, lines)))


@pytest.mark.parametrize(("format_name", "words"), [("jsonl", "needs a benchmark"), ("otlp", "traces have spans")])
def test_items_are_refused_where_there_are_none(format_name, words):
    with pytest.raises(UsageError, match=words):
        export(format_name, play(), rows="items")
    assert not Path("out").exists()


def test_an_embeddings_call_is_no_chat():
    code = """post(os.environ["OPENAI_BASE_URL"] + "/embeddings", os.environ["OPENAI_API_KEY"],
        {"model": os.environ["QUALIFY_MODEL"], "input": "a"})"""
    options = Options(rehearse=True, model="text-embedding-3-small", directory="run")
    asyncio.run(run_meter(options, program(code)))
    _, call = spans("run")
    assert (call.name, attributes(call)["gen_ai.operation.name"]) == ("embeddings text-embedding-3-small", "embeddings")
    assert own.read(call.name, attributes(call)).call.input_tokens == attributes(call)["gen_ai.usage.input_tokens"]


def test_a_run_with_no_world_exports_its_calls_and_refusals():
    asyncio.run(run_meter(Options(rehearse=True, max_attempts=1, directory="run"), program("ask(); ask()")))
    assert [(r["result_code"], r["state_after"]) for r in steps("run")] == [("completed", None), ("refused", None)]
    root, call = spans("run")
    assert (root.name, call.parent_span_id) == ("qualify meter", root.span_id)
    assert [(event.name, attributes(event)["error.type"]) for event in root.events] == [("call_refused", "attempts")]


def test_a_rejected_action_is_exported_whatever_its_arguments_hold():
    run = play(REQUEST, TURN, tool_action("seeker", "t1", "tell", {"to": "\ud800", "text": float("nan")}))
    last = steps(run, include_content=True)[-1]
    assert (last["result_code"], last["input"]["arguments"]["text"]) == ("bad_arguments", "NaN")
    assert ("execute_tool tell", "bad_arguments") in errors(spans(run, include_content=True))


def test_duckdb_reads_a_row_for_each_run_below_a_folder(handoff, upstream):
    good, bad = handoff(directory="all/a"), handoff(upstream(lambda _: error(400)), directory="all/a/inner")
    (Path(bad.directory) / "report.json").unlink()
    before = files("all")
    first, second = rows("all", "all/a")
    assert (first["verdict"], first["mode"], first["attempts"], first["parent_run_id"]) == ("ok", "rehearsal", 3, None)
    assert first["checks"] == {check.id: "ok" for check in good.checks}
    assert first["input_tokens"] == sum(call.usage["input_tokens"] for call in good.calls)
    assert (first["schema"], first["committed_usd"]) == ("qualify.outcome.v1", good.budget.committed_usd)
    assert (second["verdict"], second["cause"], second["input_tokens"]) == ("unknown", bad.cause, None)
    assert second["parent_run_id"] == good.run_id
    assert files("all") == before
    assert len(parse_traces(export("otlp", "all"))) == 2


def test_parquet_without_pyarrow_gives_a_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match="`parquet` extra"):
        export("parquet", play())


def test_a_handoff_is_one_trace_whose_turns_link_to_the_messages_that_woke_them(handoff):
    report = handoff()
    trace_id = bytes.fromhex(evidence(report).first(ev.RequestOpened).trace_id)
    root, *below = [span for span in spans(report.directory) if span.trace_id == trace_id]
    turns, calls, tools = below[0::3], below[1::3], below[2::3]
    assert (root.parent_span_id, errors([root, *below])) == (b"", [])
    assert attributes(root).items() >= {"qualify.verdict": "ok", "qualify.mode": "rehearsal"}.items()
    assert [turn.name for turn in turns] == [f"invoke_agent {name}" for name in ("seeker", "holder", "seeker")]
    assert [tool.name for tool in tools] == [f"execute_tool {name}" for name in ("tell", "tell", "answer")]
    assert [[link.span_id for link in turn.links] for turn in turns] == [[], [tools[0].span_id], [tools[1].span_id]]
    for turn, call, tool, reported in zip(turns, calls, tools, report.calls, strict=True):
        assert (turn.parent_span_id, call.parent_span_id, tool.parent_span_id) == (root.span_id, *[turn.span_id] * 2)
        assert turn.start_time_unix_nano <= call.start_time_unix_nano < call.end_time_unix_nano
        assert call.name == f"chat {attributes(call)['gen_ai.request.model']}"
        assert attributes(call)["gen_ai.usage.output_tokens"] == reported.usage["output_tokens"]


def test_a_turn_that_serves_two_requests_links_to_the_second():
    first, second, turn = spans(play(REQUEST, REQUEST, TURN, Action("seeker", "end_turn", {"turn": "t1"})))[:3]
    ended = Evidence.load(Path("played")).first(ev.TurnEnded)
    assert (turn.trace_id.hex(), turn.parent_span_id) == (ended.trace_id, first.span_id)
    assert [(link.trace_id.hex(), link.span_id) for link in turn.links] == [(ended.links[0], second.span_id)]


def test_what_a_killed_run_left_open_is_unfinished(upstream):
    server = upstream(lambda seen: error(503) if seen.number == 1 else seen.trickle())
    with start("handoff", "--base-url", server.url, "--model", "m", "--price", "1,1", "--directory", "run") as process:
        eventually(lambda: len(server.requests) == 2)
        process.kill()
    assert errors(spans("run")) == [
        ("request", "unfinished"),
        ("invoke_agent seeker", "unfinished"),
        ("chat m", "503"),
        ("chat m", "unfinished"),
    ]
    assert [r["result_code"] for r in steps("run") if r["action_name"] == "model_call"] == ["failed", "unfinished"]
    assert sum(r["cost_usd"] for r in steps("run")) == pytest.approx(rows("run")[0]["committed_usd"])
    assert [(row["verdict"], row["sealed"]) for row in rows("run")] == [("unknown", False)]


@pytest.mark.parametrize(
    "echo", [lambda seen: error(400, seen.token, seen.token), lambda seen: seen.play(id=seen.token, model=seen.token)]
)
def test_the_token_is_left_out_unless_asked_for_even_if_the_upstream_echoes_it(handoff, upstream, echo):
    report = handoff(upstream(lambda seen: echo(seen) if seen.token else seen.play()), include_content=True)
    token = token_of(evidence(report))
    for read in (steps, rows, spans):
        public, whole = str(read(report.directory)), str(read(report.directory, include_content=True))
        for private in (token, "You are holder"):
            assert private not in public, read
            assert private in whole, read


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE events SET t = t + 1 WHERE seq = 9", "event 9 was altered"),
        ("DELETE FROM events WHERE seq > 9", "altered after it was sealed"),
        ("PRAGMA user_version = 99", "upgrade qualify"),
    ],
)
def test_one_bad_run_among_good_ones_leaves_the_old_output(handoff, statement, words):
    shutil.copytree(handoff(directory="a").directory, "b")
    with closing(sqlite3.connect("b/evidence.db")) as db:
        db.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {statement}")
    for format_name in FORMATS:
        export(format_name, "a")
        before = files(".")
        with pytest.raises(UsageError, match=words):
            export(format_name, "a", "b")
        assert files(".") == before


def test_no_file_of_any_run_is_replaced(handoff):
    handoff(directory="run")
    Path("link").symlink_to("run/report.md")
    other, before = play(), files("run")
    for out in (*before, "link", "run/evidence.db-wal", "played/report.json"):
        with pytest.raises(UsageError, match="a file of a run"):
            export("jsonl", other, out=out)
    assert files("run") == before


@pytest.mark.parametrize("format_name", ["jsonl", "parquet", "otlp"])
def test_an_export_replaces_an_export_and_nothing_else(format_name, handoff):
    run = handoff(ledger="ledger.db").directory
    Path("items.jsonl").write_text('{"id": "a", "question": "1 + 1?", "answer": "2"}\n')
    Path("traces.json").write_text('{"resourceSpans":[{"resource":{"attributes":[]}}]}\n')
    duckdb.sql("COPY (SELECT 1 AS schema) TO 'items.parquet'")
    before = files(".")
    for out in ("ledger.db", "items.jsonl", "traces.json", "items.parquet"):
        with pytest.raises(UsageError, match="is not an export"):
            export(format_name, run, out=out)
    assert files(".") == before
    export(format_name, run)
    export("jsonl", play(REQUEST))
    assert len(Path("out").read_text().splitlines()) == 2


def test_the_command_writes_a_private_file_and_says_what_is_in_it():
    result = qualify("export", play(REQUEST), "--format", "jsonl", "--out", "played/steps.jsonl", "--json")
    assert json.loads(result.stdout).items() >= {"runs": 1, "records": 2}.items()
    assert (result.returncode, Path("played/steps.jsonl").stat().st_mode & 0o777) == (0, 0o600)


@pytest.mark.parametrize(
    ("directory", "format_name", "out", "words"),
    [
        ("missing", "otlp", "out", "not a run"),
        ("empty", "otlp", "out", "not a run"),
        ("corrupt", "otlp", "out", "corrupt"),
        ("played", "csv", "out", "csv"),
        ("played", "otlp", "empty", "not a regular file"),
        ("played", "otlp", "missing/out", "can't write"),
    ],
)
def test_bad_input_is_one_line_and_no_output(directory, format_name, out, words):
    Path("empty").mkdir()
    Path(shutil.copytree(play(), "corrupt"), "evidence.db").write_text("not a database" * 100)
    before = files(".")
    assert_usage_error(qualify("export", directory, "--format", format_name, "--out", out), words)
    assert files(".") == before


def test_the_example_traces_have_the_shape_that_their_script_gives(tmp_path, monkeypatch):
    def run_forked(command, *, cwd, **_):
        assert command[: len(QUALIFY)] == QUALIFY
        with chdir(cwd):
            return qualify(*command[len(QUALIFY) :])

    def shape(path):
        [run] = parse_traces(path)
        found = run.scope_spans[0].spans
        place = {span.span_id: number for number, span in enumerate(found)}
        tree = [
            (s.name, place.get(s.parent_span_id), [place[link.span_id] for link in s.links], list(attributes(s)))
            for s in found
        ]
        return attributes(run.resource)["qualify.verdict"], list(attributes(run.resource)), tree, errors(found)

    shipped = ROOT / "examples/traces"
    monkeypatch.setattr(subprocess, "run", run_forked)
    monkeypatch.setattr(sys, "argv", ["regenerate.py", str(tmp_path)])
    runpy.run_path(str(shipped / "regenerate.py"), run_name="__main__")
    for name, verdict in (("passing.json", "ok"), ("failing.json", "fail")):
        assert shape(shipped / name) == shape(tmp_path / name)
        assert shape(shipped / name)[0] == verdict
        assert not re.search(r'[" ]/\w', (shipped / name).read_text()), "no machine's paths"
