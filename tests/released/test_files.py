"""Stored ledgers take new rows, and the files that users wrote still load."""

import json

import pytest

from qualify import handoff
from tests.released.stored import assert_kept, output, released_report
from tests.support.programs import program
from tests.support.running import qualify


def json_output(*arguments):
    result = qualify(*arguments, "--json")
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def history(ledger):
    return {row["run_id"]: row for row in json_output("history", "--days", 100000, "--ledger", ledger)["runs"]}


def test_a_ledger_of_every_job_keeps_its_rows_and_takes_new_ones(stored):
    ledger = "runs/ledger.db"
    qualify("benchmark", "run", "starter", "--rehearse", "--ledger", ledger)
    rows, released = history(ledger), {row["run_id"]: row for row in json.loads(output("history.json.gz"))["runs"]}
    assert_kept(released, rows)
    (new,) = rows.keys() - released.keys()
    filed = {run["run_id"]: run for run in json_output("benchmark", "submissions", "--ledger", ledger)["submissions"]}
    assert filed.pop(new)["valid"]
    assert_kept({run["run_id"]: run for run in json.loads(output("submissions.json"))["submissions"]}, filed)


def test_a_small_ledger_keeps_its_rows_and_takes_new_ones(stored):
    handoff(rehearse=True, ledger="ledger.db")
    assert sorted(row["job"] for row in history("ledger.db").values()) == ["benchmark", "handoff", "handoff"]
    (run,) = json_output("benchmark", "submissions", "--ledger", "ledger.db")["submissions"]
    assert (run["outcomes"]["correct"], run["attribution"]["trace_linked"]) == (4, 6)


def test_a_stored_world_file_loads(stored):
    result = qualify("worlds", "world.toml")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("world", "run"), [("world.toml", "handoff-relay"), ("assertions.toml", "handoff-assertions")])
def test_a_stored_world_file_runs_as_it_did(stored, world, run):
    report, released = handoff(rehearse=True, world=world), released_report(f"runs/{run}")
    assert (report.verdict, report.budget.attempts) == (released["verdict"], released["budget"]["attempts"])
    assert_kept({c["id"]: c["verdict"] for c in released["checks"]}, {c.id: c.verdict for c in report.checks})


def test_a_stored_gate_file_runs_as_it_did(stored):
    steps = [{k: v for k, v in step.items() if k != "duration_s"} for step in released_report("runs/gate")["steps"]]
    assert_kept(steps, json_output("gate", "steps.toml", "--rehearse")["steps"])


def test_a_stored_gate_file_loads(stored):
    """Its steps are this project's own, so the deadline falls before the first."""
    checks = json_output("gate", "gate.toml", "--rehearse", "--live", "--deadline", 1e-6)["checks"]
    assert [check["verdict"] for check in checks if check["id"].startswith("step.")] == ["unknown"] * 7


def test_a_stored_script_gives_its_replies(stored):
    result = qualify("meter", "--rehearse", "--script", "replies.toml", "--", *program("print(ask('Hello.'))"))
    assert (result.returncode, "Which parcel are you looking for?" in result.stdout) == (0, True), result.stderr
