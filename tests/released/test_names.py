"""Flags, and the Python names in the user docs, may be added but never renamed or removed."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest

import qualify
from tests.released.stored import STORED
from tests.support import running
from tests.support.inner_pytest import run_pytest

NAMES = json.loads((STORED / "names.json").read_bytes())
DOCUMENTED = {"Report", "UsageError", "handoff", "handoff_async", "load_report", "scenario", "scenario_async"}

LIVE_TESTS = """
import os, pytest

@pytest.mark.qualify_live
def test_marker():
    assert os.environ["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")

def test_fixture(qualify_handoff):
    assert qualify_handoff().ok
    assert not qualify_handoff(check=False, max_attempts=0).ok
"""


def declared(help_text):
    """Return the options that a help page lists. One that a description only mentions is indented further."""
    starts = re.findall(r"^  (-[\w-]+(?:(?:, | / )-[\w-]+)*)", help_text, re.MULTILINE)
    return set(re.findall(r"-[\w-]+", " ".join(starts)))


@pytest.mark.parametrize("command", NAMES["flags"])
def test_a_command_keeps_its_flags(command):
    result = running.qualify(*command.split()[1:], "--help")
    assert result.returncode == 0, result.stderr
    assert set(NAMES["flags"][command]) - declared(result.stdout) == set()


def test_the_pytest_plugin_keeps_its_flags(pytestconfig):
    for flag in NAMES["pytest_flags"]:
        pytestconfig.getoption(flag)


def test_the_pytest_plugin_keeps_its_marker_and_fixture():
    Path("test_live.py").write_text(LIVE_TESTS)
    result = run_pytest("--strict-markers", "--qualify-rehearse", "test_live.py")
    assert (result.returncode, "2 passed" in result.stdout) == (0, True), result.stdout + result.stderr


def test_the_package_keeps_its_names():
    assert {name for name in DOCUMENTED if name not in qualify.__all__ or not hasattr(qualify, name)} == set()


def test_handoff_keeps_its_keywords(stored):
    arguments = {
        "directory": "run",
        "rehearse": True,
        "script": "replies.toml",
        "model": "mine",
        "base_url": "http://127.0.0.1:9/v1",
        "api": "responses",
        "api_key_env": "MY_KEY",
        "price": (1, 2),
        "max_output_tokens": 500,
        "cap_field": "max_tokens",
        "extra_body": {"temperature": 1},
        "model_alias": ["alias"],
        "allow_field": ["custom"],
        "budget_usd": 0.2,
        "max_attempts": 9,
        "deadline": 99,
        "include_content": True,
        "watch": ["world.toml"],
        "watch_pid": [os.getpid()],
        "ledger": "new.db",
        "world": "relay",
        "command": [],
        "agents": {"holder": "other"},
        "negative_control": False,
        "rehearse_tools": [],
        "trials": 1,
        "concurrency": 1,
        "min_pass_rate": 0.01,
        "resume": False,
    }
    assert set(arguments) == set(NAMES["handoff_keywords"])
    report = qualify.handoff(**arguments)
    assert (report.verdict, report.trials.min_pass_rate, report.budget.limit_usd) == ("ok", 0.01, 0.2), report.cause
    trial = qualify.load_report("run/trials/00001")
    assert (trial.subject, trial.budget.max_attempts, trial.budget.deadline_s) == ("relay", 9, 99)
    assert (trial.route["api"], trial.route["model"]) == ("responses", "mine")
    assert {call.reported_model for call in trial.calls} == {"mine", "other"}
    assert trial.content and Path("new.db").exists()


def test_handoff_async_returns_a_report():
    report = asyncio.run(qualify.handoff_async(rehearse=True, negative_control=True))
    assert isinstance(report, qualify.Report)
    assert report.check("control.negative").verdict == "ok"


@pytest.mark.parametrize(
    ("run", "ok", "headline"),
    [
        ("handoff-chat", True, "OK (rehearsal)"),
        ("handoff-idle-holder", False, "FAIL"),
        ("handoff-outage", False, "UNKNOWN"),
        ("handoff-contaminated", False, "CONTAMINATED"),
    ],
)
def test_a_report_keeps_its_attributes(stored, run, ok, headline):
    report = qualify.load_report(f"runs/{run}")
    fields = set(NAMES["report_fields"]) - {"schema_"}  # That spelling is in neither report.json nor the docs.
    assert [name for name in fields if not hasattr(report, name)] == []
    assert (report.ok, report.directory) == (ok, f"runs/{run}")
    assert report.check("limits.held").id == "limits.held"
    assert f"\n{headline}: " in running.qualify("report", f"runs/{run}").stdout
    assert Path(f"runs/{run}/report.json").read_text().endswith("}\n")
