import asyncio
import copy
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest

from qualify import UsageError
from qualify.ledger.store import ledger_path
from qualify.run.options import Options
from qualify.upstreams.scripted.player import call
from qualify.wire import Reply
from qualify.workloads.benchmark import importing, results
from qualify.workloads.benchmark.items import Item, read_items
from qualify.workloads.benchmark.running import Benchmark, run_benchmark
from tests.support.residents import command
from tests.support.running import assert_usage_error, eventually, qualify
from tests.support.served import serving
from tests.support.upstream import error


def benchmark(server=None, *, options=None, **what):
    route = {"base_url": server.url} if server else {"rehearse": True}
    report = asyncio.run(run_benchmark(Options(**route | (options or {})), Benchmark("starter", **what)))
    return report, results.result(ledger_path(None), report.run_id, with_items=True)


def test_residents_and_models_are_counted_by_unique_item_and_by_reported_name(upstream):
    report, result = benchmark(upstream(lambda seen: seen.play(model="gpt-6-luna-2026-09-01")), world="crew")
    assert (report.verdict, report.budget.attempts) == ("ok", 18)
    assert result["outcomes"] == {"correct": 4, "wrong": 2, "unknown": 0}
    assert result["attribution"] == {"trace_linked": 6, "window_only": 0, "unverified": 0, "unknown": 0}
    assert (result["residents"], result["models"]) == ({"lead": 6, "solver": 6}, {"gpt-6-luna-2026-09-01": 6})
    assert (result["execution"], result["valid"], result["mode"]) == ("residents", True, "live")
    assert b"What is" not in ledger_path(None).read_bytes() and b"1769307" not in ledger_path(None).read_bytes()


def test_a_resident_on_the_roster_that_never_worked_earns_nothing(tmp_path):
    (tmp_path / "w.toml").write_text("[residents.seeker]\nmay_message = []\n[residents.passenger]")
    assert benchmark(world="w.toml")[1]["residents"] == {"seeker": 6}
    found = results.participants(ledger_path(None), "starter")
    assert [(row["name"], row["mode"]) for row in found["participants"]] == [
        ("gpt-6-luna", "rehearsal"),
        ("seeker", "rehearsal"),
    ]
    assert "not causal" in qualify("benchmark", "participants", "starter").stdout


def test_a_vote_takes_the_majority_and_records_its_steps(upstream):
    server = upstream(lambda seen: seen.play(lambda _: Reply(text="0")) if seen.number % 3 == 1 else seen.play())
    _, result = benchmark(server, formation="vote:3", concurrency=1)
    assert (result["outcomes"]["correct"], result["execution"], result["residents"]) == (4, "formation", {})
    assert result["steps"] == {"voter-1": 6, "voter-2": 6, "voter-3": 6}


def test_repeats_are_replicates_of_each_other_and_other_targets_are_not():
    first, second, other = (benchmark(formation=name)[1] for name in (None, None, "review"))
    assert first["replicate_group"] == second["replicate_group"] != other["replicate_group"]
    assert first["content_hash"] == other["content_hash"]
    assert all(item["answer_hash"] for item in first["item_results"])


@pytest.mark.parametrize(
    ("fault", "options", "verdict", "unknown"),
    [
        (lambda seen: error(400), {}, "unknown", 1),
        (lambda seen: seen.play(lambda _: Reply(text="Hm.")), {}, "ok", 0),
        (lambda seen: seen.play(lambda _: call("no_such_tool")), {"max_attempts": 6}, "fail", 1),
    ],
    ids=["outage", "idle", "limit"],
)
def test_an_item_is_wrong_only_if_the_agents_are_to_blame(upstream, fault, options, verdict, unknown):
    server = upstream(lambda seen: fault(seen) if seen.number == 1 else seen.play())
    report, result = benchmark(server, world="solo", options=options, concurrency=1)
    assert (report.verdict, result["outcomes"]["unknown"], result["valid"]) == (verdict, unknown, not unknown)
    assert (result["accuracy"] is None) == bool(unknown)


CLEAN = [Item("1", "Is it red, or blue?", "red"), Item("2", "6 * 7?", "42")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'id,question,expected\n1,"Is it red, or blue?",red\n2,6 * 7?,42'),
        (
            "b.csv",
            '\ufeffMy "best items;;\r\n;;\r\nExpected; ID ;QUESTION;notes\r\nred;1;Is it red, or blue?;\r\n;;;\r\n42;2;6 * 7?\r\n\r\n',
        ),
        ("c.tsv", "id\tquestion\texpected\n1\tIs it red, or blue?\tred\n2\t6 * 7?\t42\n"),
        (
            "d.jsonl",
            '\ufeffMy items\n{"ID": 1, "Question": "Is it red, or blue?", "expected": "red"}\r\n\n{"id": "2", "question": "6 * 7?", "expected": 42}',
        ),
    ],
)
def test_item_files_as_people_save_them_read_the_same(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_items(tmp_path / name) == CLEAN


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("id,question\n1,q", "no header"),
        ("id,question,expected\n", "no items"),
        ("id,question,expected\n1,red, or blue,red", "line 2: too many cells"),
        ("id,question,expected\n1,q,a\n1,q,b", "line 3.*duplicate"),
        ('id,question,expected\n1,"q,a\n2,q,b', "quotes"),
        ('{"question": "q", "expected": 1}\n{"question": "q"}', "line 2: expected is missing"),
    ],
)
def test_an_item_file_that_could_be_misread_is_refused(tmp_path, text, named):
    (tmp_path / "items").write_text(text)
    with pytest.raises(UsageError, match=named):
        read_items(tmp_path / "items")


LEAD = """
world("join")
def answer(turn):
    call, _ = think(turn, "")
    for item in turn["deliveries"]: act(turn, "answer", text="x", request=item["id"])
    end(turn, [call], ["answer"])
answer(next_turn())
while not os.path.exists("go"): time.sleep(0.01)
answer(next_turn(batch=2))
while True:
    end(world("turns", **{"self": True})); time.sleep(0.02)
"""


def test_a_served_world_files_all_four_classes_from_its_own_events(tmp_path):
    (tmp_path / "w.toml").write_text(f"[residents.seeker]\n{command(LEAD)}")
    with serving("--rehearse", "--world", "w.toml") as world:

        def status():
            return world.send("POST", "/commands", json={"command": "status"}).json()

        async def together():
            asks = asyncio.gather(*(asyncio.to_thread(world.ask, "two") for _ in range(2)))
            await asyncio.to_thread(eventually, lambda: status()["open_requests"] == 2)
            (tmp_path / "go").touch()
            return await asks

        traces = [response.headers["x-request-id"] for response in [world.ask("one"), *asyncio.run(together())]]
        with suppress(httpx.TimeoutException):  # Never taken, while the resident is busy with turns of its own.
            world.ask("ignored", timeout=1)
        with closing(sqlite3.connect("file:served/evidence.db?mode=ro", uri=True)) as db:
            ignored = db.execute("SELECT body FROM events WHERE kind = 'request_opened' ORDER BY seq DESC").fetchone()[
                0
            ]
        forged = [{"name": "genius", "via": "trace", "verified": True}]
        items = [{"id": n, "correct": True, "traceId": trace, "participants": forged} for n, trace in enumerate(traces)]
        items += [
            {"id": "ignored", "correct": False, "traceId": json.loads(ignored)["trace_id"]},
            {"id": "forged", "correct": True, "traceId": "f" * 32, "participants": forged},
            {"id": "bare", "correct": True},
        ]
        result = world.send("POST", "/benchmarks/runs", json={"benchmark": "b", "items": items}).json()
        assert result["attribution"] == {"trace_linked": 3, "window_only": 1, "unverified": 1, "unknown": 1}
        assert (result["residents"], result["shared_items"]) == ({"seeker": 3}, 2)

        reused = [{"id": "another", "correct": True, "traceId": traces[0]}, items[3] | {"correct": True}]
        control = world.send(
            "POST", "/chat/completions", json={"model": "control", "messages": [{"role": "user", "content": "1+1"}]}
        )
        for listed in (reused, [{"id": 1, "correct": True, "traceId": control.headers["x-request-id"]}]):
            world.send("POST", "/benchmarks/runs", json={"benchmark": "b", "items": listed})
        assert world.send("POST", "/benchmarks/runs", json={"benchmark": "b", "items": [{}]}).status_code == 400
    assert [run["execution"] for run in results.submissions(ledger_path(None))] == ["residents", "unknown", "no_calls"]
    assert "genius" not in json.dumps(results.participants(ledger_path(None), "b"))


@pytest.fixture
def exported(tmp_path):
    """A real run in this ledger, and a harness's file about it, for importing into another."""
    _, result = benchmark(world="crew")
    claim = [{"agent": "genius", "via": "trace", "prompt": "PRIVATE"}]
    items = [
        {"id": i["item_id"], "correct": i["outcome"] == "correct", "score": i["score"], "traceId": i["trace_id"]}
        | {"participants": claim, "question": "PRIVATE", "expected": "PRIVATE", "actual": "PRIVATE"}
        for i in result["item_results"]
    ]
    document = {"config": {"name": "starter", "apiKey": "PRIVATE"}, "items": items, "costUsd": 0}
    (tmp_path / "harness.json").write_text(json.dumps(document))
    return result["run_id"], document


def rows(table):
    with closing(sqlite3.connect("team.db")) as db:
        return db.execute(f"SELECT * FROM {table}").fetchall()


IMPORT = [
    "benchmark",
    "import",
    "harness.json",
    "--target-kind",
    "crew",
    "--target",
    '{"roster": ["genius"], "system": "PRIVATE", "model": "https://me:PRIVATE@host"}',
]


def test_claims_earn_nothing_on_import_and_attribution_is_recovered_later(exported):
    team, source_bytes = Path("team.db"), ledger_path(None).read_bytes()
    run_id = json.loads(qualify(*IMPORT, "--ledger", team, "--json").stdout)["run_id"]
    before, items = results.result(team, run_id), rows("benchmark_items")
    assert (before["attribution"]["unverified"], before["residents"], before["execution"], before["cost_usd"]) == (
        6,
        {},
        "unknown",
        None,
    )

    attach = [
        "benchmark",
        "import",
        "--attach-to",
        run_id,
        "--source-db",
        ledger_path(None),
        "--source-run",
        exported[0],
    ]
    attach += ["--ledger", team, "--json"]
    assert (json.loads(qualify(*attach, "--dry-run").stdout)["attached"], rows("benchmark_evidence")) == (6, [])
    assert [json.loads(qualify(*attach).stdout)["attached"] for _ in range(2)] == [6, 0]
    after = results.result(team, run_id)
    assert (after["attribution"]["trace_linked"], after["residents"], after["mode"]) == (
        6,
        {"lead": 6, "solver": 6},
        "rehearsal",
    )
    assert (rows("benchmark_items"), len(after["provenance"]), ledger_path(None).read_bytes()) == (
        items,
        1,
        source_bytes,
    )
    assert b"PRIVATE" not in team.read_bytes()
    with closing(sqlite3.connect(team)) as db, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.execute("DELETE FROM benchmark_evidence")


CHANGES = [
    lambda d: d["items"][5].update(score=0.5),
    lambda d: d["items"][5].update(correct=not d["items"][5]["correct"]),
    lambda d: d["items"][5].update(traceId="other"),
    lambda d: d["items"][5].update(id="other"),
    lambda d: d["items"].pop(),
    lambda d: d["config"].update(name="other"),
]


def test_a_source_that_differs_in_anything_aborts_the_whole_import(exported):
    team, source = Path("team.db"), importing.open_source(ledger_path(None), exported[0])
    for change in CHANGES:
        document = copy.deepcopy(exported[1])
        change(document)
        Path("harness.json").write_text(json.dumps(document))
        with pytest.raises(UsageError, match="not the same run"):
            importing.import_results(team, Path("harness.json"), target_kind="crew", target="{}", source=source)
        assert results.submissions(team) == []


def test_evidence_that_was_altered_in_the_source_is_refused(exported):
    with closing(sqlite3.connect(ledger_path(None))) as db:
        db.executescript(
            "DROP TRIGGER benchmark_evidence_no_update; UPDATE benchmark_evidence SET work = replace(work, 'lead', 'genius')"
        )
    assert_usage_error(qualify(*IMPORT, "--source-db", ledger_path(None), "--source-run", exported[0]), "digest")


def test_an_import_killed_halfway_leaves_the_ledger_as_it_was(exported):
    code = """
import os
from pathlib import Path
from qualify.ledger.benchmarks import BenchmarkTables
from qualify.workloads.benchmark.importing import import_results

def dying(items):
    for number, item in enumerate(items):
        yield item if number < 3000 else os.kill(os.getpid(), 9)

add_run = BenchmarkTables.add_run
BenchmarkTables.add_run = lambda book, run, items: add_run(book, run, dying(items))
import_results(Path(os.environ["QUALIFY_LEDGER"]), Path("big.json"), target_kind="model", target="{}")
"""
    Path("big.json").write_text(
        json.dumps({"items": [{"id": n, "correct": True, "traceId": f"{n:0640}"} for n in range(4000)]})
    )
    before = ledger_path(None).read_bytes()
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert ledger_path(None).read_bytes() != before, "the kill came after pages had been written"
    assert len(results.submissions(ledger_path(None))) == 1
    assert ledger_path(None).read_bytes() == before
