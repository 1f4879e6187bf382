"""Stored runs grade as they did, and campaigns go on where they stopped."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import qualify
from tests.released.stored import CORRECTED, STORED, assert_kept, released_report, report_json

RUNS = sorted(str(log.parent.relative_to(STORED)) for log in STORED.glob("runs/**/evidence.db"))
MAPPINGS = {"route", "usage", "pass_k", "conditions", "content"}  # Every other part of a report has attributes.


def attributes(part, released):
    """Return a part of a report as a Python caller reads it, by the names in the released report.json."""
    if isinstance(released, list) and len(part) == len(released):
        return [attributes(*pair) for pair in zip(part, released, strict=True)]
    if not isinstance(released, dict):
        return part
    values = {name: getattr(part, name) for name in released}
    return {name: value if name in MAPPINGS else attributes(value, released[name]) for name, value in values.items()}


def test_no_stored_run_is_missing():
    assert len(RUNS) == 46


@pytest.mark.parametrize("run", RUNS)
def test_a_stored_run_grades_as_it_did_in_full(run, tmp_path):
    report = qualify.load_report(shutil.copytree(STORED / run, tmp_path / "run"))
    released = released_report(run)
    if run in CORRECTED:
        assert report.verdict == CORRECTED[run]
        judged = ("verdict", "exit_code", "cause", "cause_events", "checks")
        released = {name: value for name, value in released.items() if name not in judged}
    assert_kept(released, report_json(report))
    del released["schema"]  # No attribute has that name.
    assert_kept(released, attributes(report, released))


def test_a_run_with_nothing_but_its_evidence_grades_as_it_did(stored):
    report = qualify.load_report(stored / "handoff")
    assert (report.verdict, len(report.checks), report.budget.attempts, report.evidence.sealed) == ("ok", 13, 3, True)


def last_hash(trial):
    with closing(sqlite3.connect(trial / "evidence.db")) as db:
        return db.execute("SELECT hash FROM events ORDER BY seq DESC").fetchone()[0]


@pytest.mark.parametrize(("name", "begun", "lost"), [("campaign-interrupted", 2, 0), ("campaign-killed", 3, 1)])
def test_a_stored_campaign_resumes_without_repeating_a_trial_or_forgetting_money(stored, name, begun, lost):
    run = f"runs/{name}"
    before = released_report(run)["budget"]
    report = qualify.handoff(directory=run, resume=True, rehearse=True, trials=5, concurrency=1, price="1,2")
    assert (report.trials.ok, report.trials.fail, report.trials.unknown) == (5 - lost, 0, lost)
    assert report.contaminated == []

    trials = sorted((stored / run / "trials").iterdir())
    assert len(trials) == 5
    for trial in trials[:begun]:
        assert last_hash(trial) == released_report(f"{run}/trials/{trial.name}")["evidence"]["digest"]
    added = [qualify.load_report(trial).budget for trial in trials[begun:]]
    assert report.budget.limit_usd == before["limit_usd"] == 0.25
    assert report.budget.attempts == before["attempts"] + sum(each.attempts for each in added)
    assert report.budget.committed_usd == pytest.approx(
        before["committed_usd"] + sum(each.committed_usd for each in added)
    )
    assert report_json(qualify.load_report(run)) == report_json(report)


def test_a_stored_campaigns_open_reservation_counts_against_a_new_budget(stored):
    """Its finished trials cost less than this budget; the call that was cut off takes it over."""
    with pytest.raises(qualify.UsageError, match="already committed"):
        qualify.handoff(directory="runs/campaign-killed", resume=True, rehearse=True, price="1,2", budget_usd=0.005)
