"""What `kill -9` of qualify leaves: no process, and results that `report` can still file."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from qualify import load_report
from qualify.ledger.benchmarks import BenchmarkTables
from qualify.ledger.store import ledger_path
from qualify.workloads.benchmark import results
from tests.support.programs import is_running, program
from tests.support.running import eventually, qualify, start

FAMILY = program("""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ways = [{}, {"env": {}}, {"start_new_session": True}, {"env": {}, "start_new_session": True}]
    pids = [os.getpid(), *(subprocess.Popen(["/bin/sleep", "60"], **way).pid for way in ways)]
    with open("pids.tmp", "w") as file:
        json.dump(pids, file)
    os.rename("pids.tmp", "pids")
    time.sleep(60)
""")
FROM_PYTHON = "import qualify, sys; qualify.handoff(rehearse=True, price='0,0', command=sys.argv[1:])"
STARTERS = {
    "meter": lambda: start("meter", "--rehearse", "--", *FAMILY),
    "gate": lambda: start("gate", "gate.toml"),
    "python": lambda: subprocess.Popen([sys.executable, "-c", FROM_PYTHON, *FAMILY]),
}


@pytest.mark.parametrize("starter", STARTERS)
def test_every_descendant_ends_with_a_killed_qualify(tmp_path, starter):
    (tmp_path / "family.py").write_text(FAMILY[-1])
    steps = {"first": "true", "second": f"{sys.executable} family.py"}
    (tmp_path / "gate.toml").write_text("".join(f"[[step]]\nname = '{n}'\nrun = '{r}'\n" for n, r in steps.items()))
    with STARTERS[starter]() as process:
        eventually((tmp_path / "pids").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    try:
        assert {each.pid for each in family} >= set(json.loads((tmp_path / "pids").read_text()))
        eventually(lambda: not any(is_running(each.pid) for each in family), timeout_s=10)
    finally:
        for each in family:
            with suppress(psutil.Error):
                each.kill()


def test_a_finished_run_leaves_its_caller_no_process(handoff):
    before = set(psutil.Process().children())
    handoff(command=program("ask()"))
    assert set(psutil.Process().children()) <= before


def test_report_files_a_killed_benchmark_once_and_as_invalid(upstream):
    server = upstream(lambda seen: seen.play() if seen.number < 3 else seen.trickle())
    with start(
        "benchmark", "run", "starter", "--base-url", server.url, "--concurrency", 1, "--directory", "run"
    ) as run:
        eventually(lambda: len(server.requests) == 3)
        load_report("run")
        run.kill()
    qualify("report", "run", "--timeline")
    assert results.submissions(ledger_path(None)) == [], (
        "neither a run that is going, nor by a command that only prints"
    )
    assert qualify("report", "run").returncode == load_report("run").exit_code == 2
    (filed,) = results.submissions(ledger_path(None))
    assert (filed["valid"], filed["items"], filed["outcomes"]["unknown"]) == (False, 6, 4)
    assert len(results.result(ledger_path(None), filed["run_id"])["provenance"]) == 1


def die_at_filing():
    """Make the command's process kill itself when it comes to file its results."""
    BenchmarkTables.add_run = lambda *_: os.kill(os.getpid(), 9)


def test_report_files_a_benchmark_that_was_killed_between_its_report_and_its_filing(tmp_path):
    killed = qualify("benchmark", "run", "starter", "--rehearse", "--directory", "run", preexec_fn=die_at_filing)
    assert killed.returncode == -9
    qualify("report", "run", "--ledger", "another.db")
    assert results.submissions(tmp_path / "another.db") == []
    load_report("run")
    assert [filed["valid"] for filed in results.submissions(ledger_path(None))] == [True]
