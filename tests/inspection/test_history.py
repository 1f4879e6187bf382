import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

from qualify.inspection.history import list_runs, never_red, tally
from qualify.ledger.store import ledger_path
from qualify.workloads.token import token_of
from tests.support.running import assert_usage_error, evidence, qualify, start
from tests.support.upstream import error


def test_every_run_has_a_row_with_what_changed_since_the_attempt_before(handoff, upstream):
    server = upstream(lambda seen: error(401) if seen.number == 1 else seen.play())
    reports = [handoff(server), handoff(server), handoff(server, model="gpt-6-sol", budget_usd=1)]
    rows = list_runs(ledger_path(None), 60)
    assert [(row["verdict"], row["changed"]) for row in rows] == [
        ("unknown", None),
        ("ok", []),
        ("ok", ["model: gpt-6-luna to gpt-6-sol", "budget"]),
    ]
    assert token_of(evidence(reports[1])).encode() not in ledger_path(None).read_bytes()


def test_reds_are_counted_apart_and_a_contaminated_one_does_not_count(handoff, upstream, tmp_path):
    def idle(seen):
        (tmp_path / "binary").write_text(str(seen.number))
        return seen.play(choices=[{"message": {"content": "No."}}])

    def answer_exact():
        return next(check for check in tally(ledger_path(None), 60) if check["id"] == "answer.exact")

    (tmp_path / "binary").touch()
    server = upstream(idle)
    handoff(), handoff(max_attempts=0), handoff(server, watch=["binary"])
    assert answer_exact().items() >= {"runs": 3, "ok": 1, "unknown": 1, "contaminated_reds": 1, "real_reds": 0}.items()
    assert never_red([answer_exact()])
    handoff(max_attempts=1), handoff(server)
    assert (answer_exact()["rehearsal_reds"], answer_exact()["real_reds"], never_red([answer_exact()])) == (1, 1, [])


def test_a_killed_run_has_a_row_that_grading_it_again_completes(upstream):
    server = upstream(lambda seen: seen.trickle())
    with start("handoff", "--base-url", server.url, "--directory", "run") as process:
        assert server.asked.wait(60)
        process.kill()
    assert [(row["verdict"], row["finished"]) for row in list_runs(ledger_path(None), 60)] == [("unknown", False)]
    assert [row["attempts"] for row in list_runs(ledger_path(None), 60)] == [1]
    qualify("report", "run")
    shutil.rmtree("run")
    assert [row["attempts"] for row in list_runs(ledger_path(None), 60)] == [1]


def test_many_processes_write_a_new_ledger_at_once():
    code = """
import multiprocessing, os, time
from qualify.ledger.history import HistoryRow, add_rows
from qualify.ledger.store import ledger_path
def write(together):
    together.wait()
    for n in range(10):
        add_rows(ledger_path(None), [HistoryRow(run_id=f"{os.getpid()}-{n}", started_at=time.time(), job="", subject="", mode="", verdict="ok", cause="", checks={})])
forking = multiprocessing.get_context("fork")
together = forking.Barrier(6)
writers = [forking.Process(target=write, args=[together]) for _ in range(6)]
for writer in writers: writer.start()
for writer in writers: writer.join()
print([writer.exitcode for writer in writers])
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", code], timeout=120)) == [0] * 6
    assert len(list_runs(ledger_path(None), 60)) == 60


def test_trouble_with_the_ledger_never_costs_a_report(handoff, tmp_path):
    (tmp_path / "junk").write_text("not a database" * 99)
    result = qualify("handoff", "--rehearse", "--ledger", "junk")
    assert (result.returncode, "not in the history" in result.stderr) == (0, True)
    assert_usage_error(qualify("history", "--ledger", "junk"), "junk")
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE mine (x)")
    before = (tmp_path / "other.db").read_bytes()
    assert handoff(ledger="other.db").ok
    assert (tmp_path / "other.db").read_bytes() == before


def test_past_junit_files_can_be_asked_what_never_went_red(tmp_path):
    def junit(name, stamp, mark):
        cases = f'<testcase classname="m" name="flaky">{mark}</testcase><testcase classname="m" name="green"/>'
        (tmp_path / name).write_text(f"<testsuites><testsuite {stamp}>{cases}</testsuite></testsuites>")

    def green(*flags):
        return [
            check["id"] for check in json.loads(qualify("history", "--never-red", "--json", *flags).stdout)["never_red"]
        ]

    junit("old.xml", 'timestamp="2020-01-01T00:00:00"', "<failure/>")
    junit("new.xml", "", "")
    (tmp_path / "bad.txt").write_text("<html/>")
    assert_usage_error(qualify("history", "import", "new.xml", "bad.txt"), "bad.txt")
    assert json.loads(qualify("history", "import", ".", "--json").stdout) == {
        "imported": 2,
        "already_there": 0,
        "skipped": [],
    }
    assert json.loads(qualify("history", "import", "new.xml", "--json").stdout)["imported"] == 0
    assert (green(), green("--days", "99999")) == (["m::flaky", "m::green"], ["m::green"])
