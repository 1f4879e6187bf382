import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import qualify as api
from qualify import UsageError
from qualify.run import fingerprint
from qualify.run.fingerprint import SystemWatcher
from tests.support.histories import History
from tests.support.running import qualify, world_file


def meddling(action, **changes):
    """An upstream that does something to the system while the run's first call is open."""

    def respond(seen):
        if seen.number == 1:
            action()
        return seen.play(**changes)

    return respond


@pytest.fixture
def daemon(tmp_path):
    """Starts a process, or restarts it, and keeps its pid in a file."""
    started = []

    def restart():
        for old in started:
            old.kill()
            old.wait()
        started.append(subprocess.Popen(["sleep", "99"]))
        (tmp_path / "daemon.pid").write_text(f"{started[-1].pid}\n")
        return started[-1].pid

    yield restart
    started[-1].kill()
    started[-1].wait()


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True, capture_output=True
    )


@pytest.mark.parametrize("what", ["binary", "pid file", "pid"])
def test_a_touched_binary_or_a_restarted_daemon_shows_in_all_five_places(handoff, upstream, daemon, tmp_path, what):
    (binary := tmp_path / "server").touch()
    pid = daemon()
    action, watch, named = {
        "binary": (lambda: os.utime(binary, (1, 1)), {"watch": ["server"]}, "watched path server"),
        "pid file": (daemon, {"watch_pid": ["daemon.pid"]}, "watched process daemon.pid"),
        "pid": (daemon, {"watch_pid": [pid]}, f"watched process {pid}"),
    }[what]
    report = handoff(upstream(meddling(action)), **watch)
    assert (report.exit_code, report.verdict, report.contaminated) == (3, "unknown", [named])
    places = [
        Path(report.directory, name).read_text() for name in ("report.json", "report.md", "report.html", "junit.xml")
    ]
    for text in [*places, qualify("history").stdout]:
        assert "CONTAMINATED" in text and named in text


@pytest.mark.parametrize(
    ("action", "named"),
    [
        (lambda: Path("code.py").write_text("edited again"), ["tracked file code.py"]),
        (lambda: git("commit", "--allow-empty", "-m", "next"), ["git HEAD"]),
        (lambda: Path("untracked").touch(), []),
        (lambda: Path("world.toml").write_text("gone"), ["world file world.toml"]),
    ],
)
def test_the_checkout_and_the_world_file_are_watched_unasked(handoff, upstream, tmp_path, action, named):
    (tmp_path / "code.py").touch()
    for command in (["init"], ["add", "code.py"], ["commit", "-m", "first"]):
        git(*command)
    (tmp_path / "code.py").write_text("edited before the run")
    assert handoff(upstream(meddling(action)), world=world_file(tmp_path)).contaminated == named


def test_a_checkout_is_found_from_a_folder_inside_it_or_by_its_variable(tmp_path, tmp_path_factory, monkeypatch):
    def watches_head():
        return "git HEAD" in fingerprint.SystemWatcher({}, (), (), ()).take()

    git("init")
    git("commit", "--allow-empty", "-m", "first")
    (tmp_path / "a/b").mkdir(parents=True)
    monkeypatch.chdir("a/b")
    assert watches_head()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    assert watches_head()


def test_a_change_to_qualifys_own_code_contaminates_a_run(handoff, upstream, tmp_path, monkeypatch):
    (package := tmp_path / "package").mkdir()
    monkeypatch.setattr(fingerprint, "_PACKAGE", package)
    assert handoff(upstream(meddling((package / "new.py").touch))).contaminated == ["qualify's own code"]


def test_new_content_under_the_old_mtime_is_seen(handoff, upstream, tmp_path):
    def swap():
        (tmp_path / "build/server").write_text("b")
        os.utime(tmp_path / "build/server", (1, 1))

    (tmp_path / "real").mkdir()
    (tmp_path / "app").mkdir()
    (tmp_path / "app/evidence.db").touch()
    for link in ("build", "app/current"):
        (tmp_path / link).symlink_to(tmp_path / "real")
    (tmp_path / "build/server").write_text("a")
    os.utime(tmp_path / "build/server", (1, 1))
    assert handoff(upstream(meddling(swap)), watch=["app"]).exit_code == 3


def test_the_runs_own_files_never_contaminate_it(tmp_path):
    with open("output", "w") as output:
        arguments = ["--rehearse", "--watch", ".", "--ledger", "ledger.db", "--negative-control"]
        assert qualify("handoff", *arguments, stdout=output, stderr=output).returncode == 0


def test_a_static_failure_stays_actionable(handoff, upstream, tmp_path):
    (binary := tmp_path / "server").touch()
    report = handoff(upstream(meddling(binary.unlink, model="other")), watch=[binary])
    assert (report.exit_code, report.verdict, len(report.contaminated)) == (1, "fail", 1)


@pytest.mark.parametrize("stale", [False, True])
def test_a_process_older_than_its_binary_is_a_stale_build(handoff, daemon, tmp_path, stale):
    (binary := tmp_path / "server").touch()
    pid = daemon()
    if stale:
        os.utime(binary, (time.time() + 5,) * 2)
    report = handoff(watch=[binary], watch_pid=[pid])
    assert (len(report.stale_builds), report.contaminated) == (stale, [])
    assert ("Stale build" in Path(report.directory, "report.md").read_text()) == stale
    assert (report.verdict, report.exit_code) == (("unknown", 2) if stale else ("ok", 0))


def test_a_failure_on_a_stale_build_still_fails():
    history = History(stale_builds=["process 7 started before app.py was last written"])
    history.call()
    history.exit(1)
    report = history.report()
    assert (report.exit_code, "exited with code 1" in report.cause, "stale build" in report.cause) == (1, True, True)


def test_trials_on_a_stale_build_are_not_mended_by_a_resume(daemon, tmp_path):
    (binary := tmp_path / "server").touch()
    daemon()
    os.utime(binary, (time.time() + 5,) * 2)
    options = {"trials": 2, "directory": "campaign", "watch": [binary], "watch_pid": ["daemon.pid"]}
    first = api.handoff(rehearse=True, **options)
    os.utime(binary, (1, 1))
    daemon()
    resumed = api.handoff(rehearse=True, resume=True, **options)
    assert (first.verdict, resumed.verdict, resumed.stale_builds) == ("unknown", "unknown", first.stale_builds)


@pytest.mark.parametrize(
    ("watched", "written", "is_stale"),
    [
        ([], "app/main.py", True),
        (["app"], "app/library.py", True),
        (["app"], "app/notes.txt", False),
        (["app"], "app/main.pid", False),
        (["../other"], "../other/library.py", False),
    ],
)
def test_a_build_is_the_script_and_the_watched_code_beside_it(tmp_path, monkeypatch, watched, written, is_stale):
    for folder in ("project/app", "other"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    Path("app/main.py").write_text("print(flush=True); input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "app/main.py", "app/main.pid"], **pipes) as process:
        process.stdout.readline()
        Path("app/main.pid").write_text(str(process.pid))
        Path(written).touch()
        os.utime(written, (time.time() + 5,) * 2)
        found = SystemWatcher({}, watched, ["app/main.pid"], own=()).stale_builds()
        process.kill()
    assert len(found) == is_stale


def test_another_users_process_can_be_stale_too(daemon, tmp_path, monkeypatch):
    def denied(process):
        raise psutil.AccessDenied(process.pid)

    (binary := tmp_path / "server").touch()
    os.utime(binary, (time.time() + 5,) * 2)
    monkeypatch.setattr(psutil.Process, "cwd", denied)
    assert len(SystemWatcher({}, [binary], [daemon()], own=()).stale_builds()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says that a running program was replaced")
def test_a_program_replaced_by_one_with_an_old_mtime_is_stale(tmp_path):
    program = shutil.copy2(shutil.which("sleep"), tmp_path / "sleep")
    with subprocess.Popen([program, "99"]) as process:
        os.replace(shutil.copy2(program, tmp_path / "new"), program)
        found = SystemWatcher({}, [program], [process.pid], own=()).stale_builds()
        process.kill()
    assert found == [f"process {process.pid} started before {program} was last written"]


@pytest.mark.parametrize("watch", [{"watch": ["typo"]}, {"watch_pid": ["typo.pid"]}, {"watch_pid": [2**22 + 1]}])
def test_watching_what_is_not_there_is_bad_usage(handoff, tmp_path, watch):
    with pytest.raises(UsageError, match="--watch"):
        handoff(**watch)
    assert not list(tmp_path.iterdir())
