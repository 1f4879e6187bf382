"""What users stored with format 1 must open, whole, for ever. These files are never regenerated."""

import shutil

import pytest

from qualify.jobs.benchmark.results import submissions
from qualify.jobs.gate.spec import load_gate
from qualify.jobs.history import list_runs
from qualify.run.reports import regrade
from qualify.scripted.script import load_script
from tests.support.running import ROOT


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "stored")


def test_a_stored_run_grades_as_it_did(stored):
    report = regrade(stored / "handoff")
    assert (report.verdict, len(report.checks), report.budget.attempts, report.evidence.sealed) == ("ok", 13, 3, True)


def test_a_stored_ledger_keeps_its_rows_and_takes_new_ones(stored, handoff):
    handoff(ledger=stored / "ledger.db")
    assert sorted(row["job"] for row in list_runs(stored / "ledger.db", 10**5)) == ["benchmark", "handoff", "handoff"]
    (run,) = submissions(stored / "ledger.db")
    assert (run["outcomes"]["correct"], run["attribution"]["trace_linked"]) == (4, 6)


def test_stored_world_gate_and_script_files_load(stored, handoff):
    assert handoff(world=stored / "world.toml").ok
    assert len(load_gate(stored / "gate.toml").step) == 7
    assert load_script(stored / "replies.toml").reply
