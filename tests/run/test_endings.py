"""Signals, kills, full disks and bugs: each leaves a report, and none leaves an ok."""

import itertools
import json
import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

import pytest

from qualify.evidence import Journal
from qualify.evidence import events as ev
from qualify.evidence.spill import spill_path
from qualify.inspection.stored import regrade
from qualify.run.network import DirectNetwork
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from qualify.workloads.hosted.hosting import WorldParts
from tests.support.clock import VirtualLoop, on_loop, simulate
from tests.support.running import assert_usage_error, edited, eventually, evidence, qualify, start, verdicts
from tests.support.upstream import error


def failing_then_hanging(seen):
    return error(500) if seen.number == 1 else seen.trickle()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_an_unknown_report_with_its_failures(upstream, tmp_path, number):
    server = upstream(failing_then_hanging)
    not_under_nohup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with start("handoff", "--base-url", server.url, "--directory", "run", preexec_fn=not_under_nohup) as process:
        eventually(lambda: len(server.requests) == 2)
        process.send_signal(number)
        _, stderr = process.communicate(timeout=60)
    report = json.loads((tmp_path / "run/report.json").read_text())
    assert (process.returncode, report["verdict"], report["evidence"]["sealed"]) == (128 + number, "unknown", True)
    assert [call["outcome"] for call in report["calls"]] == ["failed", "cancelled"]
    assert "Traceback" not in stderr
    assert regrade(tmp_path / "run").exit_code == 128 + number


def test_after_kill_9_the_report_is_recovered_with_open_reservations_counted(upstream, tmp_path):
    server = upstream(failing_then_hanging)
    with start("handoff", "--base-url", server.url, "--directory", "run") as process:
        eventually(lambda: len(server.requests) == 2)
        assert regrade(tmp_path / "run").verdict == "unknown"
        assert not (tmp_path / "run/report.json").exists(), "a run that is still going is left alone"
        process.kill()
    result = qualify("report", "run", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"], report["evidence"]["sealed"]) == (2, "unknown", False)
    assert report["budget"]["committed_usd"] == pytest.approx(2 * report["calls"][1]["reserved_usd"])
    assert report["calls"][0]["outcome"] == "failed"
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "run").iterdir()} == {0o600}
    assert (tmp_path / "run/report.html").exists()


def test_a_log_that_stops_at_any_event_is_unknown_and_blames_no_one(handoff, tmp_path):
    whole = handoff()
    for kept in range(whole.evidence.events):
        report = regrade(edited(whole, tmp_path / f"cut{kept}", f"DELETE FROM events WHERE seq > {kept}"))
        assert (report.verdict, report.exit_code) == ("unknown", 2)
        assert not [check for check in report.checks if check.verdict == "fail" or "crashed" in check.reason]


def test_evidence_that_is_not_what_the_report_was_made_from_is_never_ok(handoff):
    report, other = handoff(max_attempts=0), handoff()
    shutil.copy(Path(other.directory, "evidence.db"), report.directory)
    assert regrade(Path(report.directory)).verdict == "unknown"


def test_a_run_killed_before_its_first_write_is_unknown(tmp_path):
    (tmp_path / "evidence.db").touch()
    report = regrade(tmp_path)
    assert (report.verdict, report.score) == ("unknown", None)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET body = replace(body, 'seeker', 'seekor') WHERE kind = 'message_stored'",
        "UPDATE events SET t = t + 1 WHERE seq = 9",
        "DELETE FROM events WHERE kind = 'call_ended'",
        "INSERT INTO events SELECT seq + 1, t, kind, body, hash FROM events WHERE kind = 'sealed'",
    ],
)
def test_altered_evidence_is_never_ok(handoff, tmp_path, statement):
    report = regrade(edited(handoff(), tmp_path / "copy", statement))
    assert report.verdict == "unknown"
    assert "altered" in report.cause


@pytest.mark.parametrize(
    "statement",
    ["UPDATE events SET t = 0", "DELETE FROM events", "INSERT OR REPLACE INTO events VALUES (1, 0, 'x', '{}', '')"],
)
def test_the_table_is_append_only(handoff, statement):
    db = sqlite3.connect(Path(handoff().directory, "evidence.db"))
    with closing(db), pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.execute(statement)


def test_what_is_not_readable_evidence_gets_one_line(handoff, tmp_path):
    assert_usage_error(qualify("report", tmp_path), "not a run")
    assert_usage_error(qualify("report", edited(handoff(), tmp_path / "new", "PRAGMA user_version = 99")), "newer")
    (tmp_path / "evidence.db").write_text("not a database, though long enough to be taken for one" * 9)
    assert_usage_error(qualify("report", tmp_path), "corrupt")


def test_a_full_disk_stops_further_calls(upstream, tmp_path):
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (300_000, 300_000))

    def chatty(seen):  # Its reply does not fit, so neither does the next reservation.
        raw = seen.play()
        raw.body["choices"][0]["message"]["content"] = Random(0).randbytes(200_000).hex()  # No part repeats.
        return raw

    server = upstream(chatty)
    result = qualify("handoff", "--base-url", server.url, "--directory", "run", preexec_fn=limit_file_size)
    assert (result.returncode, len(server.requests)) == (2, 1), result.stderr
    assert "could not be written" in result.stderr
    assert "Traceback" not in result.stderr
    assert regrade(tmp_path / "run").budget.committed_usd > 0


def test_a_reservation_is_on_disk_before_the_upstream_hears_of_it(handoff, upstream, tmp_path):
    on_disk = []

    def look(seen):
        with closing(sqlite3.connect(f"file:{tmp_path}/run/evidence.db?mode=ro", uri=True)) as db:
            on_disk.append(db.execute("SELECT count(*) FROM events WHERE kind = 'call_admitted'").fetchone()[0])
        return seen.play()

    assert handoff(upstream(look), directory="run").ok
    assert on_disk == [1, 2, 3]


def test_a_bug_is_exit_70_with_a_report():
    def think(mind, observation):
        raise KeyError(mind.briefing["instructions"])

    job = handoff_job(load_handoff_world("handoff"), WorldParts(think=think))
    report = simulate(resolve(Options(rehearse=True)), job)
    assert (report.verdict, report.exit_code) == ("unknown", 70)
    assert "KeyError in think" in report.cause
    assert "You are seeker" in evidence(report).first(ev.Crashed).traceback
    assert "You are seeker" not in Path(report.directory, "report.json").read_text()


@pytest.mark.parametrize("room_to_spill", [True, False])
def test_whichever_write_fails_the_run_is_unknown_blames_the_disk_and_sends_nothing_more(monkeypatch, room_to_spill):
    def no_room(log, row):
        spill_path(log).touch()
        raise OSError

    if not room_to_spill:
        monkeypatch.setattr("qualify.evidence.journal.append_row", no_room)
    setup, job = plan_handoff(Options(rehearse=True, price="1,1"), Handoff())
    for last_good in itertools.count():
        commits = itertools.count()

        class Filling(Journal):
            def _commit(self, commits=commits, last_good=last_good):
                return super()._commit() if next(commits) < last_good else "database or disk is full"

        report = on_loop(VirtualLoop(), setup, job, journal=Filling, network=DirectNetwork)
        if report.ok:
            break
        run = evidence(report)
        assert (report.exit_code, report.cause[:33]) == (2, "the evidence could not be written"), last_good
        assert "fail" not in verdicts(report).values()
        assert all(call.seq < run.first(ev.WriteFailed).first_seq for call in run.all(ev.CallAdmitted))
    assert last_good > 10 and next(commits) == last_good
