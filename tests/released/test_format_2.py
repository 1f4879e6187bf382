"""What commit f2ee101 stored: scenarios, replays, sweeps, a tape and a ledger. The files are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import qualify
from tests.released.stored import STORED, assert_kept, report_json
from tests.support import running

FORMAT_2 = STORED.with_name("format-2")
RUNS = sorted(str(log.parent.relative_to(FORMAT_2)) for log in FORMAT_2.glob("runs/**/evidence.db"))
REHEARSAL = {"rehearse": True, "script": "replies.toml", "price": "1,1"}


@pytest.fixture(autouse=True)
def copied(tmp_path):
    shutil.copytree(FORMAT_2, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("run", RUNS)
def test_a_stored_run_keeps_its_verdict_and_its_calls(run):
    released = json.loads(Path(run, "report.json").read_text())
    now = report_json(qualify.load_report(run))
    kept = ("verdict", "exit_code", "mode", "budget", "calls", "agents", "flows", "evidence", "divergence", "trials")
    assert_kept({name: released[name] for name in kept}, now)
    assert [fault["outcome"] for fault in now["faults"] or []] == [each["outcome"] for each in released["faults"] or []]
    if released["exit_code"] == 0:
        assert_kept(released["checks"], now["checks"])


def test_a_stored_tape_replays_on_any_later_day():
    """Its crew's tool is not observed, so the upper bound needs the line that the changelog gives."""
    assert qualify.scenario("refund.toml", replay="refund.tape").check("rule.3").verdict == "unknown"
    Path("refund.toml").write_text(Path("refund.toml").read_text() + '[tools.refund]\ncount = "requests"\n')
    report = qualify.scenario("refund.toml", replay="refund.tape")
    assert report.ok, report.cause


def test_a_stored_sweep_that_had_seen_a_leak_fails_when_it_is_resumed():
    report = qualify.scenario(
        "refund.toml", sweep=True, kinds=["outage"], resume=True, directory="runs/sweep-interrupted", **REHEARSAL
    )
    assert "card reached billing" in report.check("sweep.clean").reason
    assert report.check("sweep.clean").verdict == "fail"


def test_a_stored_campaign_resumes_with_its_own_flags_only():
    given = {"file": "refund.toml", "resume": True, "directory": "runs/trials", "ignore": ["x+"], **REHEARSAL}
    with pytest.raises(qualify.UsageError, match=r"differs in: --inject$"):
        qualify.scenario(**given)
    assert qualify.scenario(**given, inject=["rate_limit@9"]).trials.planned == 2


def test_a_stored_ledger_keeps_its_runs():
    listed = json.loads(running.qualify("history", "--ledger", "ledger.db", "--days", 100_000, "--json").stdout)
    assert len(listed["runs"]) == 11
