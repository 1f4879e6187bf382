import json
import re
import subprocess
import sys

import pytest

from qualify.base.junit import read_junit
from tests.support.inner_pytest import run_pytest
from tests.support.running import KEY
from tests.workloads.scenario.crews import write


def test_the_plugin_loads_nothing_heavy():
    code = "import sys, pytest; had = set(sys.modules); import qualify.pytest_plugin; print(*set(sys.modules) - had)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    ours = {"", ".base", ".base.errors", ".base.flags", ".base.version", ".pytest_plugin"}
    ours |= {".run", ".run.options", ".tapes", ".tapes.options"}
    assert set(loaded) == {f"qualify{name}" for name in ours}


SUITE = f"""
import conftest, pytest

@pytest.mark.parametrize("n", range(3))
def test_handoff(qualify_handoff, n):
    qualify_handoff()

@pytest.mark.qualify_live
def test_marked():
    assert conftest.KEY_AT_IMPORT != {KEY!r}
"""


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (tmp_path / "conftest.py").write_text("import os; KEY_AT_IMPORT = os.environ['OPENAI_API_KEY']")
    (tmp_path / "test_it.py").write_text(SUITE)
    return run_pytest


def test_live_tests_are_skipped_without_the_flag(session):
    assert "4 skipped" in session().stdout


def test_all_workers_share_one_budget(session, upstream, tmp_path):
    server = upstream(lambda seen: seen.play(usage=None))
    limits = ["--qualify-price=0,1", "--qualify-budget-usd=0.015"]  # Seven reservations, of the nine wanted.
    result = session("--qualify-live", f"--qualify-base-url={server.url}", "--qualify-directory=run", *limits, "-n2")
    report = json.loads((tmp_path / "run/report.json").read_text())
    assert (result.returncode, len(server.requests), report["budget"]["committed_usd"]) == (1, 7, 0.014), result.stdout
    assert {seen.headers["authorization"] for seen in server.requests} == {f"Bearer {KEY}"}


def test_a_rehearsed_session_passes_and_one_that_reaches_no_model_does_not(session):
    result = session("--qualify-rehearse")
    assert (result.returncode, "4 passed" in result.stdout, "OK (rehearsal)" in result.stdout) == (0, True, True)
    result = session("--qualify-rehearse", "-k", "marked")
    assert (result.returncode, "no model call completed" in result.stdout) == (1, True)


def test_a_session_that_the_plugin_fails_has_a_failure_in_its_junit_file(session, tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(qualify_handoff):\n    qualify_handoff(check=False)")
    result = session("--qualify-rehearse", "--qualify-max-attempts=1", "--junitxml=out.xml")
    passed, failed = read_junit(tmp_path / "out.xml").cases
    assert (result.returncode, passed.outcome, failed.outcome) == (1, "passed", "failed")
    assert "attempt" in failed.reasons[0]


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [("", ["--qualify-script=task/script.toml"]), ("script='task/script.toml'", [])],
    ids=["the session's script", "the test's own"],
)
def test_a_rehearsed_scenario_passes_as_it_does_alone(session, tmp_path, arguments, flags):
    write()
    crew = tmp_path / "task/crew.py"
    crew.write_text(crew.read_text().replace("gpt-6-luna", "gpt-6-sol"))
    (tmp_path / "test_it.py").write_text(f"def test_it(qualify_scenario): qualify_scenario('task/s.toml', {arguments})")
    result = session("--qualify-rehearse", *flags)
    assert result.returncode == 0, result.stdout


def test_a_tests_own_rehearsal_does_not_make_a_live_session_green(session, upstream, tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(qualify_handoff): qualify_handoff(rehearse=True)")
    result = session("--qualify-live", f"--qualify-base-url={upstream().url}")
    assert (result.returncode, "no model call completed" in result.stdout) == (1, True)


SPENDERS = """
import os, time, pytest, httpx
CLIENT = httpx.Client(verify=False, base_url=os.environ["OPENAI_BASE_URL"], headers={"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})

@pytest.mark.parametrize("n", range(5))
def test_asks(n):
    for _ in range(n):
        CLIENT.post("/chat/completions", json={"model": f"m{n % 2}", "messages": []}).raise_for_status()
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_each_test_is_shown_with_its_own_calls_although_the_client_was_made_at_import(session, tmp_path, workers):
    (tmp_path / "test_it.py").write_text(SPENDERS)
    flags = ["--qualify-rehearse", "--qualify-price=1,1", "--qualify-directory=run"]
    result = session(*flags, f"-n{workers}", cold=workers == 0)
    report = json.loads((tmp_path / "run/report.json").read_text())
    found = {test["name"]: (test["calls"], test["models"][0]["model"]) for test in report["tests"]}
    assert found == {f"test_it.py::test_asks[{n}]": (n, f"m{n % 2}") for n in range(1, 5)}
    assert sum(test["committed_usd"] for test in report["tests"]) == pytest.approx(report["budget"]["committed_usd"])
    assert re.search(r"test_asks\[4\] +4 .*m0", result.stdout) and re.search(r"\nm0 +openai +6 ", result.stdout)
