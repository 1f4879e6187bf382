"""Graders, limits and answers, through whole runs."""

import asyncio
import json
import re
import shutil
from pathlib import Path

import pytest

from qualify import UsageError
from qualify.inspection.compare import compare
from qualify.inspection.export import export_runs
from qualify.ledger.store import ledger_path
from qualify.run.options import Options
from qualify.run.supervisor import Supervisor
from qualify.upstreams.scripted.player import call
from qualify.wire import Reply
from qualify.workloads.benchmark import results
from qualify.workloads.benchmark.running import Benchmark, plan_benchmark, run_benchmark
from tests.released.stored import STORED
from tests.support.running import ROOT, assert_usage_error, qualify

WORD_PROBLEMS = ROOT / "examples/benchmark/word-problems.jsonl"


def run(server, items="one.csv", options=None, warn=print, **what):
    Path("one.csv").write_text("question,answer\nWhat is it?,18")
    given = Options(base_url=server.url, **options or {})
    report = asyncio.run(run_benchmark(given, Benchmark(items, **what), Supervisor(warn=warn)))
    return results.result(ledger_path(given.ledger), report.run_id)


def saying(*texts):
    return lambda seen: seen.play(lambda _: Reply(text=texts[(seen.number - 1) % len(texts)]))


def test_thinking_is_not_graded_nor_voted_on_nor_shown_to_a_reviewer(upstream):
    votes = upstream(saying("20", "<think>Is it 20?</think>18", "Say 21.</think>\n18"))
    assert run(votes, formation="vote:3")["accuracy"] == 1
    thinker = upstream(saying("<think>The answer is 18.</think>"))
    assert run(thinker, formation="review", grader="number")["accuracy"] == 0
    assert "18" not in json.dumps(thinker.requests[1].body["messages"])
    resident = upstream(lambda seen: seen.play(lambda _: call("answer", text="<think>20</think>18")))
    assert run(resident, world="solo")["accuracy"] == 1


@pytest.mark.parametrize(
    ("phases", "accuracy"),
    [({"commentary": "20", "final_answer": "18"}, 1), ({"commentary": "18"}, 0), ({None: "1", "final_answer": "8"}, 0)],
)
def test_commentary_is_not_graded(upstream, phases, accuracy):
    output = [
        {"type": "message", "role": "assistant", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in phases.items()
    ]
    server = upstream(lambda seen: seen.play(output=output))
    assert run(server, options={"api": "responses"}, formation="vote:2")["accuracy"] == accuracy


def test_runs_with_different_graders_are_neither_replicates_nor_compared(upstream):
    server, warnings = upstream(saying("The answer is 18.")), []
    exact, number = run(server, warn=warnings.append), run(server, grader="number")
    assert (exact["accuracy"], number["accuracy"], "--grade" in warnings[0]) == (0, 1, True)
    assert exact["replicate_group"] != number["replicate_group"]
    with pytest.raises(UsageError, match="--grade exact and --grade number"):
        compare(exact["run_id"], number["run_id"], ledger_path(None))
    assert {row["grader"] for row in results.participants(ledger_path(None), "one")["participants"]} == {
        "exact",
        "number",
    }


def exported(**options):
    export_runs([Path("run")], "jsonl", Path("out"), **options)
    return json.loads(Path("out").read_text())


def test_exports_have_the_grader_and_its_score(upstream):
    run(upstream(saying("She makes **$18**.")), options={"directory": "run"}, grader="number")
    full, item, whole = (
        exported(rows=rows, include_content=content) for rows, content in (("items", 1), ("items", 0), ("runs", 0))
    )
    assert (item["grader"], item["score"], whole["grader"], whole["accuracy"]) == ("number", 1, "number", 1)
    assert (full["read_as"], "read_as" in item) == ("18", False)


def test_a_stored_run_is_compared_unless_its_grader_would_grade_the_new_one_otherwise(upstream):
    ledger = shutil.copy(STORED / "ledger.db", Path("ledger.db"))
    (old,) = results.submissions(ledger)
    alike, unlike = (
        run(upstream(saying(text)), "starter", {"ledger": ledger})["run_id"] for text in ("1769307", "1,769,307")
    )
    with pytest.raises(UsageError, match="earlier release, which would grade 1 item"):
        compare(old["run_id"], unlike, ledger)
    assert compare(alike, unlike, ledger)["difference"] == 0
    rehearsed = asyncio.run(run_benchmark(Options(rehearse=True, ledger=ledger), Benchmark("starter")))
    assert compare(old["run_id"], rehearsed.run_id, ledger)["difference"] == 0


def test_a_crew_that_the_default_attempts_cannot_cover_is_refused_before_any_call(upstream):
    Path("twelve.jsonl").write_text("\n".join(WORD_PROBLEMS.read_text().splitlines()[:12]))
    server = upstream()
    result = qualify("benchmark", "run", "twelve.jsonl", "--world", "crew", "--base-url", server.url)
    assert_usage_error(result, "36 calls", "--max-attempts is 24")
    assert (server.requests, Path("reports").exists()) == ([], False)


@pytest.mark.parametrize(
    ("options", "what", "said"),
    [
        ({}, {}, "^$"),
        ({"max_attempts": 19}, {}, "refused: 20 items need 20 calls"),
        ({"max_attempts": 59}, {"formation": "vote:3"}, "refused: 20 items need 60 calls"),
        ({}, {"formation": "vote:5"}, "refused: 20 items need 100 calls"),
        ({"max_attempts": 60}, {"world": "crew"}, "^$"),
        ({"max_attempts": 40}, {"world": "crew"}, "^20 items may need 60 calls"),
        ({"price": "1,1000"}, {}, "refused.*--budget-usd.*--max-output-tokens"),
        ({"price": "5000,0", "budget_usd": 0.8}, {}, "refused.*--budget-usd"),
        ({"price": "1000,0"}, {}, "^20 items need about.*--budget-usd"),
        ({"deadline": 10}, {"concurrency": 1}, "^20 items take.*--deadline"),
    ],
)
def test_limits_that_cannot_cover_the_items_are_refused_and_doubtful_ones_named(options, what, said):
    warnings = []
    try:
        given = Options(base_url="http://127.0.0.1:9/v1", **options)
        plan_benchmark(given, Benchmark(WORD_PROBLEMS, grader="number", **what), warnings.append)
    except UsageError as error:
        warnings.append(f"refused: {error}")
    assert re.search(said, "\n".join(warnings)), warnings


def test_answers_are_shown_only_where_content_is_asked_for(upstream):
    result = run(upstream(saying("Quite so: **$18**\x1b[2J")), options={"directory": "run"}, grader="number")
    command = ["benchmark", "result", result["run_id"], "--items"]
    shown = qualify(*command, "--include-content").stdout
    assert ("Quite so: **$18**" in shown, "\x1b" in shown) == (True, False)
    shared = json.dumps(results.result(ledger_path(None), result["run_id"], with_items=True)).encode()
    for data in (shared, *(path.read_bytes() for path in [ledger_path(None), *Path("run").glob("report.*")])):
        assert b"Quite so" not in data
    shutil.rmtree("run")
    with pytest.raises(UsageError, match="is gone"):
        results.answers_of(ledger_path(None), result["run_id"])


def scored(min_score, **options):
    """The scripted model gets four of the starter's six right."""
    given = Options(rehearse=True, **options)
    report = asyncio.run(run_benchmark(given, Benchmark("starter", min_score=min_score, concurrency=1)))
    return report, results.result(ledger_path(given.ledger), report.run_id)


@pytest.mark.parametrize(
    ("min_score", "verdict", "said"),
    [(None, "ok", "no score was required"), (4 / 6, "ok", "meets --min-score"), (0.67, "fail", "below --min-score")],
)
def test_a_score_is_held_to_its_minimum_and_stays_valid_below_it(min_score, verdict, said):
    report, filed = scored(min_score)
    assert (report.verdict, filed["valid"]) == (verdict, True)
    assert "4 of 6 items correct" in report.cause and said in report.cause


@pytest.mark.parametrize(("min_score", "verdict"), [(0.6, "unknown"), (1, "fail")])
def test_ungraded_items_count_neither_way_and_still_make_the_run_invalid(min_score, verdict):
    Path("replies.toml").write_text(
        '[[reply]]\ntext = "no idea"\ntimes = 1\n[[reply]]\nstatus = 400\ntext = "it broke"'
    )
    report, filed = scored(min_score, script="replies.toml")
    assert (report.verdict, report.check("score.minimum").verdict, filed["valid"]) == (verdict, verdict, False)
    assert "--min-score" not in filed["invalid_reason"]


@pytest.mark.parametrize("min_score", [80, -0.1, float("nan")])
def test_a_minimum_score_is_a_share(min_score):
    with pytest.raises(UsageError, match="from 0 to 1"):
        scored(min_score)
