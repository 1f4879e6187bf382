"""Running qualify in tests, and reading what a run left."""

import os
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from qualify.inspection.stored import open_stored
from qualify.run.execution import execute_run
from qualify.workloads.meter.job import plan_meter
from tests.support.forking import ForkedCommand, can_fork

ROOT = Path(__file__).parents[2]
QUALIFY = [sys.executable, "-m", "qualify"]
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # With qualify and its Python.
KEY = "sk-test-0123456789-REAL-KEY"


def qualify(*arguments, input=None, **options):
    """Run the command to its end, as `subprocess.run` does. The options are those of `start`."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    with start(*arguments, **options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout=120)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def qualify_line(line, **options):
    """Run a line from the docs, of the form `NAME=VALUE ... qualify ARGUMENTS`, as a shell with qualify's PATH would."""
    words = shlex.split(line)
    at = words.index("qualify")
    variables = dict(word.split("=", 1) for word in words[:at])
    return qualify(*words[at + 1 :], env=os.environ | {"PATH": PATH} | variables, **options)


def start(*arguments, cold=False, **options):
    """Start the command, with the options of `subprocess.Popen`. Its output is piped, as text.

    It is forked with qualify already loaded, unless `cold` is set or the options need a new interpreter.
    """
    arguments = list(map(str, arguments))
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    if cold or not can_fork(options):
        return subprocess.Popen([*QUALIFY, *arguments], text=True, **options)
    return ForkedCommand(arguments, text=True, **options)


def run_meter(options, command):
    return execute_run(*plan_meter(options, command))


def evidence(report):
    return open_stored(Path(report.directory), include_content=True)


def verdicts(report):
    return {check.id: check.verdict for check in report.checks}


def outcomes(report):
    return [call.outcome for call in report.calls]


def dead_url():
    """Return a loopback URL at which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


def eventually(condition, timeout_s=60):
    """Poll until a condition holds, and return its value. This is for what another process gives no signal of."""
    give_up = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.01)
    return result


def assert_usage_error(result, *words):
    assert result.returncode == 64, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


def world_file(folder, *replacements, extra="", name="handoff"):
    """Write a copy of a built-in world with each (old, new) replacement made, and return its path."""
    text = (ROOT / "worlds" / f"{name}.toml").read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (folder / "world.toml").write_text(text + extra)
    return folder / "world.toml"


def edited(report, copy, statement):
    """Copy a run without its report files, and alter the copy's evidence with an SQL statement."""
    shutil.copytree(report.directory, copy, ignore=shutil.ignore_patterns("report.*"))
    with closing(sqlite3.connect(copy / "evidence.db")) as db:
        db.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {statement}")
    return copy
