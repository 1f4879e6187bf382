import asyncio
import json
import shlex
from pathlib import Path

import psutil
import pytest

from qualify import UsageError
from qualify.inspection.history import tally
from qualify.inspection.stored import regrade
from qualify.ledger.store import ledger_path
from qualify.provoke.job import provoke_gate
from qualify.run.options import Options
from qualify.workloads.gate.job import run_gate
from qualify.workloads.gate.spec import load_gate
from tests.support.programs import program
from tests.support.running import KEY, ROOT, assert_usage_error, qualify
from tests.support.upstream import error

ASK = shlex.join(program("ask()"))
TESTS = "echo '<testsuite><testcase name=\"t\">{}</testcase></testsuite>' > out.xml"


def gate_file(*steps):
    tables = ("[[step]]\n" + "\n".join(f"{key} = {json.dumps(value)}" for key, value in step.items()) for step in steps)
    Path("gate.toml").write_text("\n".join(tables))
    return Path("gate.toml")


def gate(*steps, live=False, job=run_gate, **options):
    named = [{"name": "abcdef"[number], **step} for number, step in enumerate(steps)]
    return asyncio.run(job(Options(**options), gate_file(*named), live=live))


@pytest.mark.parametrize(
    ("step", "verdict", "reason"),
    [
        ({"run": "true"}, "ok", "code 0"),
        ({"run": "exit 2"}, "unknown", "code 2"),
        ({"run": "exit 3"}, "fail", "code 3"),
        ({"run": "exit 64"}, "fail", "code 64"),
        ({"run": "false | cat\ntrue"}, "fail", "code 1"),
        ({"run": "sleep 99", "timeout": 0.2}, "fail", "timed out"),
        ({"run": "echo 0/10", "pattern": r"(\d+)/10", "floor": 9}, "fail", "below its floor"),
        ({"run": "echo 3/10; echo 9/10", "pattern": r"(\d+)/10", "floor": 9}, "ok", "printed 9"),
        ({"run": "echo done", "pattern": r"(\d+)/10", "floor": 9}, "unknown", "no number"),
        ({"run": TESTS.format(""), "junit": "out.xml"}, "ok", "code 0"),
        ({"run": TESTS.format("<skipped/>"), "junit": "out.xml"}, "unknown", "skipped"),
        ({"run": TESTS.format("<failure/>"), "junit": "out.xml"}, "fail", "1 failed"),
        ({"run": TESTS.format("<failure/>") + "; exit 2", "junit": "out.xml"}, "fail", "1 failed"),
        (
            {"run": TESTS.format("").replace("<testsuite>", '<testsuite errors="1">'), "junit": "out.xml"},
            "fail",
            "1 failed",
        ),
        ({"run": "true", "junit": "old.xml"}, "unknown", "wrote no JUnit"),
        ({"run": "qualify handoff --budget-usd -1"}, "unknown", "--budget-usd"),
    ],
)
def test_a_step_ends_ok_fail_or_unknown(warm_steps, tmp_path, step, verdict, reason):
    (tmp_path / "old.xml").write_text('<testsuite><testcase name="t"/></testsuite>')
    report = gate(step)
    assert (report.verdict, reason in report.steps[0].reason) == (verdict, True), report.steps[0].reason
    assert regrade(Path(report.directory)) == report


def test_one_outage_is_one_finding(tmp_path):
    report = gate(
        {"run": "touch ran", "needs": ["b"]}, {"run": "touch ran", "needs": ["c"]}, {"run": "echo why; false"}
    )
    assert [(step.name, step.verdict, step.ran) for step in report.steps] == [
        ("c", "fail", True),
        ("b", "unknown", False),
        ("a", "unknown", False),
    ]
    assert "waits on c" in report.steps[2].reason
    assert (report.score, (tmp_path / "ran").exists()) == (None, False)
    assert Path(report.directory, report.steps[0].output).read_text() == "why\n"


def test_a_live_step_does_not_run_without_the_flag_and_is_never_a_pass(tmp_path):
    report = gate({"run": "true"}, {"run": "touch ran", "live": True})
    assert (report.verdict, report.steps[1].verdict, report.score) == ("ok", "unknown", None)
    assert "not run" in report.cause and "%" not in Path(report.directory, "report.md").read_text()
    assert gate({"run": "touch ran", "live": True}).verdict == "unknown"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("run", "rehearse", "verdict"),
    [("qualify handoff", False, "ok"), ("qualify handoff --rehearse", False, "unknown"), (ASK, True, "unknown")],
    ids=["live", "step rehearses", "gate rehearses"],
)
def test_a_live_step_needs_live_evidence(warm_steps, upstream, run, rehearse, verdict):
    assert gate({"run": run, "live": True}, live=True, base_url=upstream().url, rehearse=rehearse).verdict == verdict


def test_live_steps_share_one_budget_and_no_step_sees_the_key(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server, live = upstream(lambda seen: seen.play(usage=None)), {"run": ASK, "live": True}
    report = gate(live, live, {"run": "env"}, live=True, base_url=server.url, price="0,1", budget_usd=0.003)
    assert ([step.verdict for step in report.steps], len(server.requests)) == (["ok", "unknown", "ok"], 1)
    assert KEY not in Path(report.directory, report.steps[2].output).read_text()


def test_a_live_step_cannot_go_around_the_budget_and_an_outage_is_not_its_fault(warm_steps, upstream):
    elsewhere = upstream()
    steps = [{"run": f"qualify handoff --base-url {elsewhere.url}", "live": True}, {"run": ASK, "live": True}]
    report = gate(*steps, live=True, base_url=upstream(lambda _: error(500)).url)
    assert ([step.verdict for step in report.steps], elsewhere.requests) == (["unknown", "unknown"], [])


@pytest.mark.parametrize(
    ("flags", "options", "flag"),
    [("", {"max_attempts": 0}, "--max-attempts"), ("--model gpt-6-sol", {"model": "gpt-6-luna"}, "--allow-model")],
)
def test_a_nested_run_that_the_gate_refused_is_sent_to_the_gates_own_flag(warm_steps, flags, options, flag):
    report = gate({"run": f"qualify handoff {flags}", "live": True}, live=True, rehearse=True, **options)
    assert report.verdict == "unknown"
    assert flag in report.next_step and "the gate itself" in report.next_step


def test_a_nested_contaminated_run_contaminates_the_gate(tmp_path):
    (tmp_path / "binary").touch()
    report = gate({"run": "qualify meter --rehearse --watch binary -- touch binary"})
    assert (report.exit_code, report.contaminated) == (3, ["watched path binary (in step a)"])


@pytest.mark.parametrize(("static", "exit_code"), [(True, 1), (False, 3)])
def test_only_a_static_failure_outranks_contamination(tmp_path, static, exit_code):
    (tmp_path / "binary").touch()
    report = gate({"run": "echo new > binary; false", "static": static}, watch=["binary"])
    assert (report.exit_code, "CONTAMINATED" in report.headline) == (exit_code, True)


def test_the_scorecard_goes_to_the_step_summary_without_the_steps_output(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    result = qualify("gate", gate_file({"name": "unit tests", "run": "echo PRIVATE"}, {"name": "lint", "run": "false"}))
    summary = (tmp_path / "summary.md").read_text()
    assert (result.returncode, "50% of the steps" in result.stdout) == (1, True)
    assert "| step.unit tests | ok |" in summary and "PRIVATE" not in summary


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([], "no steps"),
        ([{"name": "a", "run": "true", "need": []}], r"unknown key step\[1\].need \(did you mean needs"),
        ([{"name": "a", "run": "true"}] * 2, "duplicate"),
        ([{"name": "a", "run": "true", "needs": ["b"]}, {"name": "b", "run": "true", "needs": ["a"]}], "cycle"),
        ([{"name": "a", "run": "true", "needs": ["z"]}], "not a step"),
        ([{"name": "a", "run": " "}], "empty command"),
        ([{"name": "a", "run": "true", "floor": 1}], "go together"),
        ([{"name": "a", "run": "true", "floor": 1, "pattern": "("}], "regular expression"),
    ],
)
def test_a_broken_gate_file_is_named(steps, named):
    with pytest.raises(UsageError, match=named):
        load_gate(gate_file(*steps))


def test_a_broken_gate_file_runs_nothing(tmp_path):
    assert_usage_error(qualify("gate", gate_file({"name": "a", "run": "touch ran"}, {"name": "b"})), "run")
    assert [file.name for file in tmp_path.iterdir()] == ["gate.toml"]


@pytest.mark.parametrize(
    ("provoke", "verdict"), [("false", "ok"), ("true", "fail"), ("no-such-program", "unknown"), (None, "unknown")]
)
def test_a_step_that_stays_green_when_provoked_fails(provoke, verdict):
    assert gate({"run": "true"} | ({"provoke": provoke} if provoke else {}), job=provoke_gate).verdict == verdict
    reds = sum(check["provoked_reds"] for check in tally(ledger_path(None), 60))
    assert reds == (verdict == "ok")


def test_this_projects_own_gate_can_provoke_every_step():
    assert all(step.provoke for step in load_gate(ROOT / "gate.toml").step)


SCORED = {"pattern": r"(\d+)/10 passed", "floor": 9}
NOISE = "printf '%900000s\\n' ''"
ENDLESS = {"run": "printf '%300000s' ''", "pattern": r".*score: (\d+)", "floor": 1}


@pytest.mark.parametrize(
    ("step", "verdict", "reason"),
    [
        ({"run": f"echo 10/10 passed; {NOISE}; echo 3/10 passed; {NOISE}", **SCORED}, "fail", "printed 3"),
        (
            {
                "run": f"{NOISE}; printf 'score\\r\\n\\033[32m9\\033[0m\\r\\n'; printf '%1000s\\n' $(seq 1000)",
                "pattern": r"^score\n(\d+)$",
                "floor": 9,
            },
            "ok",
            "printed 9",
        ),
        (
            {"run": "echo 10/10 passed; rm -r run/private; touch run/private; echo 3/10 passed", **SCORED},
            "fail",
            "printed 3",
        ),
        ({"run": "rm -r run/private; echo 10/10 passed", **SCORED}, "ok", "printed 10"),
        ({"run": "ulimit -f 0; qualify --version"}, "unknown", "nested qualify"),
        ({"run": "ulimit -f 0; qualify handoff --budget-usd -1"}, "unknown", "nested qualify"),
        ({"run": "printf '{\"cause' > $QUALIFY_STEP_RECEIPT"}, "unknown", "nested qualify"),
        ({"run": "chmod 600 old.xml", "junit": "old.xml"}, "unknown", "wrote no JUnit"),
        ({"run": "echo '<testsuite>' > out.xml", "junit": "out.xml"}, "unknown", "is not XML"),
        ({"run": TESTS.format("<system-out>&#27;</system-out>"), "junit": "out.xml"}, "ok", "code 0"),
        ({"run": TESTS.format("<error/>") + "; exit 2", "junit": "out.xml"}, "fail", "failing: t"),
    ],
)
def test_a_step_is_judged_on_all_that_it_showed(tmp_path, step, verdict, reason):
    (tmp_path / "old.xml").write_text('<testsuite><testcase name="t"/></testsuite>')
    report = gate(step, {"run": "true"}, directory="run")
    assert (report.verdict, reason in report.steps[0].reason) == (verdict, True), report.steps[0].reason
    assert report.steps[1].verdict == "ok"


@pytest.mark.parametrize(
    ("step", "options", "verdict"),
    [
        ({"timeout": 0.5}, {}, "unknown"),
        ({}, {"deadline": 1}, "unknown"),
        ({"run": "printf '%40000000s' ''", "timeout": 0.5}, {}, "unknown"),
        ({"run": ENDLESS["run"] + "; false"}, {}, "fail"),
    ],
    ids=["timeout", "deadline", "output held up", "already failed"],
)
def test_an_endless_match_holds_nothing_up(monkeypatch, step, options, verdict):
    monkeypatch.setattr("qualify.workloads.gate.step._LEAST_MATCH_S", 0.1)
    report = gate(ENDLESS | step, **options)
    assert (report.verdict, "still being matched" in report.cause) == (verdict, verdict == "unknown"), report.cause
    assert not [child for child in psutil.Process().children() if "scanner.py" in " ".join(child.cmdline())]


def test_an_endless_match_does_not_hold_up_a_signal():
    step = ENDLESS | {"name": "a", "run": ENDLESS["run"] + "; trap '' TERM; (sleep 0.1; kill $PPID) &"}
    assert qualify("gate", gate_file(step), "--directory", "run").returncode == 143
    assert Path("run/report.json").exists()


def test_every_scorecard_names_a_red_steps_tests_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    names = ["&lt;b>|bold&#27;", "x" * 5000 + "tail", *(f"case{number}" for number in range(500))]
    cases = "".join(f'<testcase name="{name}"><failure>PRIVATE</failure></testcase>' for name in names)
    (tmp_path / "made.xml").write_text(f'<testsuite><testcase name="fine"/>{cases}</testsuite>')
    step = {"name": "a", "run": "cp made.xml out.xml; false", "junit": "out.xml"}
    shown = qualify("gate", gate_file(step), "--directory", "run").stdout
    pages = [Path(name).read_text() for name in ("summary.md", "run/report.md")]
    for text in (shown, *pages):
        assert all(part in text for part in ("bold", "xtail", "case17 and 482 more"))
        assert not any(part in text for part in ("\x1b", "PRIVATE", "fine", "x" * 200))
    assert all(r"&lt;b&gt;\|bold" in text for text in pages)


def chain(length):
    return [{"name": f"s{n}", "run": "false", "needs": [f"s{n - 1}"] * bool(n)} for n in reversed(range(length))]


def test_a_long_chain_points_at_its_first_step_and_is_cut_to_fit_the_summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    (tmp_path / "summary.md").write_text(earlier := "é" * (2**19 - 2000))
    report = asyncio.run(run_gate(Options(), gate_file(*chain(1500), {"name": "last", "run": "exit 7"})))
    assert all("waits on s0," in step.reason for step in report.steps[1:-1])
    summary = (tmp_path / "summary.md").read_text()
    assert len(summary.encode()) <= 2**20 and summary.startswith(earlier + "\n# qualify gate: FAIL")
    assert "| step.last | fail |" in summary and "Cut to fit" in summary


def test_a_full_summary_is_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    (tmp_path / "summary.md").write_text("x" * 2**20)
    result = qualify("gate", gate_file({"name": "a", "run": "true"}))
    assert (result.returncode, "1 MiB" in result.stderr, Path("summary.md").stat().st_size) == (0, True, 2**20)


def test_steps_keep_the_files_order_where_their_needs_allow():
    steps = [{"name": "a", "run": "true", "needs": ["b", "b"]}, *({"name": name, "run": "true"} for name in "bc")]
    assert [step.name for step in load_gate(gate_file(*steps)).in_order()] == ["b", "a", "c"]


def test_too_many_steps_are_refused():
    with pytest.raises(UsageError, match="the limit is 10,000"):
        load_gate(gate_file(*({"name": str(n), "run": "true"} for n in range(10_001))))


@pytest.mark.parametrize("mistake", ["model='other'", "key='PATH'"])
def test_a_live_step_that_swallows_a_refusal_has_not_passed(upstream, mistake):
    careless = shlex.join(program(f"ask()\ntry: ask({mistake})\nexcept OSError: pass"))
    report = gate({"run": careless, "live": True}, {"run": ASK, "live": True}, live=True, base_url=upstream().url)
    assert [(step.verdict, "refused" in step.reason) for step in report.steps] == [("unknown", True), ("ok", False)]


SWALLOWS = shlex.join(program("try: ask()\nexcept OSError: pass"))


@pytest.mark.parametrize("run", [ASK, SWALLOWS], ids=["raises", "swallows"])
def test_a_step_that_is_not_live_is_refused_its_calls_and_that_shows(upstream, run):
    server = upstream()
    report = gate({"run": run}, live=True, base_url=server.url)
    assert (report.verdict, [call.outcome for call in report.calls], server.requests) == ("unknown", ["refused"], [])
    assert "not marked live" in report.cause and "live = true" in report.next_step


def test_a_refused_call_is_not_the_red_that_a_provoke_command_is_for():
    report = gate({"run": "true", "provoke": ASK}, job=provoke_gate)
    assert (report.verdict, "not marked live" in report.cause) == ("unknown", True)


def test_a_qualify_in_a_step_that_is_not_live_is_told_so(warm_steps):
    report = gate({"run": "qualify handoff"})
    assert (report.verdict, "not marked live" in report.cause) == ("unknown", True)


def test_a_benchmark_step_fails_below_its_minimum_and_says_when_it_had_none(warm_steps):
    benchmark = "qualify benchmark run starter --rehearse"
    report = gate({"run": benchmark})
    assert (report.verdict, "4 of 6 items correct, and no score was required" in report.cause) == ("ok", True)
    assert gate({"run": f"{benchmark} --min-score 0.9"}).verdict == "fail"
