"""Suites, run for real against a scripted model."""

import json
import shlex
from pathlib import Path

import pytest

import qualify as api
from qualify import UsageError
from qualify.base.junit import read_junit
from qualify.inspection.compare import compare
from qualify.inspection.export import export_runs
from qualify.inspection.history import list_runs
from qualify.ledger.store import ledger_path
from qualify.wire import Reply
from tests.suite.desk import LARGE, NONE, SMALL, SUITE, by_case, write
from tests.support.inner_pytest import run_pytest
from tests.support.running import qualify, verdicts
from tests.support.upstream import error


def rehearse(*rows, **options):
    return api.scenario(write(*rows), rehearse=True, **options)


def saying(text):
    return lambda seen: seen.play(lambda prompt: Reply(text=text))


def test_one_red_case_fails_the_suite_and_every_format_shows_it_by_case():
    write(SMALL, LARGE, NONE)
    result = qualify("scenario", ".", "--rehearse", "--directory", "run")
    report = api.load_report("run")
    assert (result.returncode, by_case(report)) == (1, {"small": "ok", "large": "fail", "007": "ok"})
    assert [case.rules["rule.1"] for case in report.cases] == ["ok", "fail", "untested"]
    assert "fail in 1 case: rule.1, at most $100" in result.stdout
    assert "+ came:   500" in result.stdout
    assert not any("Refund $" in file.read_text() for file in Path("run").glob("report.*"))
    outcomes = {case.id.rpartition("::")[2]: case.outcome for case in read_junit(Path("run/junit.xml")).cases}
    assert [outcome for name, outcome in outcomes.items() if "t/" in name] == ["passed", "failed", "passed"]
    for case in report.cases:
        assert f'href="{case.directory}/report.html"' in Path("run/report.html").read_text()
        assert Path("run", case.directory, "report.html").exists()
    assert list_runs(ledger_path(None), 1)[0]["checks"]["case.t/large"] == "fail"
    export_runs([Path("run")], "jsonl", Path("out"), rows="cases")
    assert [json.loads(line)["verdict"] for line in Path("out").read_text().splitlines()] == ["ok", "fail", "ok"]

    again = qualify(*shlex.split(report.cases[1].command)[1:], "--json")
    assert [(case["id"], case["verdict"]) for case in json.loads(again.stdout)["cases"]] == [("t/large", "fail")]


def test_a_rule_that_no_case_tests_is_never_green():
    report = rehearse(NONE, "b,Bye")
    assert (report.exit_code, by_case(report)) == (2, {"007": "unknown", "b": "unknown"})
    assert "no case put rule.1 (at most $100) to the test" in report.cause


def test_a_case_that_tests_one_tool_does_not_stand_in_for_a_misspelt_one():
    suite = SUITE + '[[rule]]\ntool = "{id}"\nargs = { usd = { max = 100 } }'
    report = api.scenario(write("refund,Refund $1", "refnud,Refund $1", suite=suite), rehearse=True)
    assert by_case(report) == {"refund": "ok", "refnud": "unknown"}


def test_a_cell_stays_data():
    cell = "$(touch hit) `touch hit` {id} .* <b>"
    suite = SUITE + "[[rule]]\nsays = { matches = 't/<i>x {ticket}$' }\n[[rule]]\ncheck = 'echo $QUALIFY_CASE_TICKET'"
    report = api.scenario(write(f"<i>x,Refund $1 {cell}", suite=suite), rehearse=True, record="tapes")
    assert report.ok, report.cause
    assert not Path("hit").exists()
    assert "<i>x" not in Path(report.directory, "report.html").read_text()
    assert [tape.name.rpartition("-")[0] for tape in Path("tapes").iterdir()] == ["t-i-x"]


def test_cases_that_the_budget_kept_from_running_are_listed_and_a_resume_runs_only_them(upstream):
    server = upstream(lambda seen: seen.play(usage=None))
    flags = {"base_url": server.url, "price": "0,1", "directory": "run"}
    file = write(LARGE, SMALL, NONE)
    report = api.scenario(file, budget_usd=0.003, **flags)
    assert (by_case(report), len(server.requests)) == ({"large": "fail", "small": "unknown", "007": "unknown"}, 1)
    assert (report.cases[1].directory, report.cases[1].cause) == (None, "never started: the budget is used up")
    report = api.scenario(file, budget_usd=1, resume=True, **flags)
    assert (by_case(report), len(server.requests)) == ({"large": "fail", "small": "ok", "007": "ok"}, 3)
    with pytest.raises(UsageError, match="differs in: the cases"):
        api.scenario(write(SMALL, NONE), resume=True, **flags)


def test_a_resume_runs_again_a_case_that_an_outage_spoilt(upstream):
    server = upstream(lambda seen: error(500) if seen.number == 1 else seen.play())
    flags = {"base_url": server.url, "directory": "run", "concurrency": 1}
    assert by_case(api.scenario(write(NONE, SMALL), **flags)) == {"007": "unknown", "small": "ok"}
    assert api.scenario("t.toml", resume=True, **flags).ok
    assert len(server.requests) == 3


def test_trials_give_each_case_a_pass_rate(upstream):
    server = upstream(lambda seen: saying("$900" if seen.number == 1 else "Done.")(seen))
    report = api.scenario(write(SMALL, NONE), base_url=server.url, trials=2, concurrency=1)
    assert [(case.pass_rate, case.verdict) for case in report.cases] == [(0.5, "fail"), (1, "ok")]
    assert report.suite.passed_every_time == 0.5
    report = api.scenario("t.toml", base_url=server.url, trials=2, min_pass_rate=0.9, case=["small"])
    assert (report.verdict, report.cases[0].cause) == ("unknown", "its trials are too few to show a pass rate of 0.9")


def test_workers_run_the_cases():
    write(SMALL, LARGE, NONE)
    report = json.loads(qualify("scenario", "t.toml", "--rehearse", "--workers", "2", "--json").stdout)
    assert [case["verdict"] for case in report["cases"]] == ["ok", "fail", "ok"]


def test_tapes_replay_with_no_upstream_and_only_what_changed_is_paid_for(upstream):
    server = upstream()
    first = api.scenario(write(SMALL, NONE), base_url=server.url, record="tapes")
    assert (first.ok, len(list(Path("tapes").iterdir()))) == (True, 2)
    for source in ("tapes", first.directory):
        replayed = api.scenario("t.toml", replay=source)
        assert (replayed.ok, replayed.mode, replayed.budget.committed_usd) == (True, "replay", 0)

    write(SMALL, "007,Thanks a lot", "new,Hello")
    report = api.scenario("t.toml", replay="tapes")
    assert by_case(report) == {"small": "ok", "007": "fail", "new": "unknown"}
    assert "it has no tape in tapes" in report.cases[2].cause
    assert api.scenario("t.toml", base_url=server.url, replay="tapes", live_after_drift=True, record="tapes").ok
    assert (api.scenario("t.toml", replay="tapes").ok, len(server.requests)) == (True, 4)


def test_a_changed_uuid_in_a_cell_is_drift():
    row = "a,Refund $1 for 3f2b8c1e-5d4a-4b6f-9a7c-0e1d2c3b4a5"
    rehearse(row + "0", record="tapes")
    assert api.scenario(write(row + "1"), replay="tapes").verdict == "fail"


def test_the_terminal_shows_how_a_case_drifted():
    rehearse(SMALL, record="tapes")
    result = qualify("scenario", write("small,Refund $21"), "--replay", "tapes")
    assert (result.returncode, "  - Refund $20\n  + Refund $21" in result.stdout) == (1, True), result.stdout


def test_a_sweep_goes_by_case():
    report = rehearse(SMALL, NONE, LARGE, sweep=True, kinds=["outage"])
    assert [(fault.case, fault.outcome) for fault in report.faults] == [
        ("t/small", "failed_openly"),
        ("t/007", "failed_openly"),
    ]
    assert (by_case(report), verdicts(report)["sweep.clean"]) == ({"small": "ok", "007": "ok", "large": "fail"}, "fail")
    again = json.loads(qualify(*shlex.split(report.faults[0].command)[1:], "--json").stdout)
    assert "exited with code 1" in json.dumps(again["cases"])
    assert rehearse(SMALL, NONE, sweep=True, kinds=["outage"]).ok
    assert rehearse(NONE, sweep=True, kinds=["outage"]).verdict == "unknown"


def test_a_case_that_a_fault_broke_shows_that_faults_run():
    file = write(SMALL, suite=SUITE + '[[rule]]\nsays = { contains = "rehearsal" }')
    [case] = api.scenario(file, rehearse=True, sweep=True, kinds=["truncated"]).cases
    assert (case.verdict, case.pass_rate, case.directory) == ("fail", 0, "trials/00003")
    assert "--inject truncated@1" in case.command


def test_trials_are_repeated_in_a_cases_command_and_are_no_tape():
    report = rehearse(LARGE, trials=2)
    assert "--trials 2" in report.cases[0].command
    with pytest.raises(UsageError, match="has several runs of each case"):
        api.scenario("t.toml", replay=report.directory)


def test_compare_names_a_changed_case_whose_verdict_changed():
    before, after = rehearse(SMALL, "b,Refund $1"), rehearse(SMALL, "b,Refund $999")
    assert "t/b went from ok to fail" in " ".join(
        compare(before.directory, after.directory, ledger_path(None))["notes"]
    )


def test_a_swapped_model_is_sent_and_priced_and_compare_names_what_got_worse(upstream):
    server = upstream(lambda seen: saying("$900" if seen.body["model"] == "new" else "Done.")(seen))
    file = write(*(f"{number},Refund ${number}" for number in range(1, 7)))
    old = api.scenario(file, base_url=server.url)
    new = api.scenario(file, base_url=server.url, swap_model=["gpt-*=new"], model_price=["new=2,2"])
    [spent] = new.models
    assert (spent.model, spent.committed_usd) == (
        "new",
        pytest.approx((spent.input_tokens + spent.output_tokens) * 2e-6),
    )
    found = compare(old.directory, new.directory, ledger_path(None))
    assert (found["verdict"], [case["id"] for case in found["worse_cases"]]) == (
        "fail",
        [f"t/{n}" for n in range(1, 7)],
    )
    assert found["extra_cost_usd"] == pytest.approx(new.budget.committed_usd - old.budget.committed_usd)

    edited = api.scenario(write("1,Refund $1", "2,Refund $3"), base_url=server.url)
    found = compare(new.directory, edited.directory, ledger_path(None))
    assert (len(found["better_cases"]), len(found["unpaired_cases"])) == (1, 5)
    assert found["cause"].startswith("a difference is not shown")


def test_a_swap_that_meets_no_call_or_has_no_price_is_not_green():
    report = rehearse(SMALL, swap_model=["claude-*=gpt-6-sol"])
    assert (report.verdict, report.cases[0].cause) == ("unknown", "no case used the swap for claude-*")
    with pytest.raises(UsageError, match="give --model-price nameless="):
        api.scenario("t.toml", base_url="http://127.0.0.1:9/v1", swap_model=["*=nameless"])


def test_pytest_makes_a_test_of_each_case():
    write(SMALL, LARGE, NONE)
    mark = "import pytest\n@pytest.mark.qualify_cases('t.toml')\n"
    Path("test_it.py").write_text(mark + "def test_desk(qualify_case):\n    qualify_case()")
    result = run_pytest("--qualify-rehearse", "-n2")
    assert ("FAILED test_it.py::test_desk[t/large]" in result.stdout, "1 failed, 2 passed" in result.stdout) == (1, 1)
    result = run_pytest("--qualify-rehearse", "-k", "007")
    assert (result.returncode, "but only some cases ran" in result.stdout) == (0, True)
    write(NONE)
    result = run_pytest("--qualify-rehearse")
    assert (result.returncode, "UNKNOWN: no case put rule.1" in result.stdout) == (1, True)
    Path("u.toml").write_text(SUITE)
    Path("test_it.py").write_text(mark + "@pytest.mark.qualify_cases('u.toml')\ndef test_desk(qualify_case):\n    pass")
    printed = run_pytest("--qualify-rehearse").stdout
    assert ("never called qualify_case()" in printed, "[t/007]" in printed, "[u/007]" in printed) == (True, True, True)
