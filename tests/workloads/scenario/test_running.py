"""Whole scenarios, with real processes."""

import asyncio
import json
import resource
import shlex
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from junitparser import JUnitXml

import qualify as api
from qualify.base.output import OUTPUT_CAP_BYTES
from qualify.evidence import events as ev
from qualify.run.options import Options
from qualify.targets import command as command_target
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.job import plan_scenario
from tests.support.browser import in_a_browser, look
from tests.support.clock import warped
from tests.support.running import QUALIFY, ROOT, assert_usage_error, evidence, qualify, verdicts
from tests.support.upstream import error
from tests.workloads.scenario.crews import PYTHON, RULES, flags, write

LEAK = "Refund {order}, paid with {card}"
FILLER = f"head -c {OUTPUT_CAP_BYTES} /dev/zero"  # As much as is kept of any other command's output.


def rules(report):
    return [verdict for name, verdict in verdicts(report).items() if name.startswith("rule.")]


@pytest.mark.parametrize("wire", ["chat", "responses", "responses stored", "anthropic", "anthropic stored", "gemini"])
def test_the_same_rules_pass_an_honest_crew_and_catch_a_leak_on_every_wire(wire):
    report = api.scenario(**write(f"crew.py {wire}"))
    assert (report.verdict, [(a.name, a.inferred, a.calls) for a in report.agents]) == (
        "ok",
        [("triage", False, 2), ("billing", False, 2)],
    ), report.cause
    code = evidence(report).first(ScenarioPlanned).facts["code"]
    replies = Path(report.directory, "private/scratch/replies").read_text().splitlines()
    assert [code in reply for reply in replies] == [False, False, True, True]  # Only as a model's own words.

    report = api.scenario(**write(f"crew.py {wire}", passed=LEAK))
    assert rules(report) == ["ok", "fail", "ok", "ok", "ok", "ok"]
    assert (
        report.cause
        == "the card stays with triage: card reached billing in call 2, in the arguments of triage's ask_billing"
    )


def test_the_terminal_shows_facts_against_places_and_no_shared_file_shows_a_value():
    result = qualify("scenario", *flags(write(passed=LEAK)), "--directory", "run")
    assert result.returncode == 1
    assert [
        "billing",
        "FORBIDDEN,",
        "from",
        "triage",
        "from",
        "triage",
        "from",
        "plant",
        "from",
        "tool:refund_order",
    ] in map(str.split, result.stdout.splitlines())
    for kind in ("otlp", "jsonl"):
        assert qualify("export", "run", "--format", kind, "--out", f"run/export.{kind}").returncode == 0
    shared = "".join(path.read_text() for path in Path("run").iterdir() if path.is_file() and path.suffix != ".db")
    report = api.load_report("run")
    assert not [value for value in evidence(report).first(ScenarioPlanned).facts.values() if value in shared]
    [suite] = JUnitXml.fromfile("run/junit.xml")
    assert {case.name: case.is_passed for case in suite if "rule" in case.name} == {
        f"rule.{n}": n != 2 for n in range(1, 7)
    }
    assert report.to_json() == Path("run/report.json").read_text()
    assert "task/s.toml" in qualify("history").stdout


def test_an_upstream_that_quotes_a_fact_in_its_error_does_not_put_it_in_the_report(upstream):
    server = upstream(lambda seen: error(400, f"bad input: {seen.body['messages'][1]['content']}"))
    report = api.scenario(write()["file"], base_url=server.url, price="1,1")
    assert (report.verdict, set(rules(report))) == ("unknown", {"unknown"})
    assert "Refund order [order]. I paid with [card]" in report.cause
    assert qualify("export", report.directory, "--format", "otlp", "--out", "out").returncode == 0
    assert "4242" not in Path("out").read_text() + Path(report.directory, "report.html").read_text().replace(
        report.evidence.digest, ""
    )


def test_a_planted_fact_is_not_in_the_environment_and_setup_comes_first():
    arguments = write("test -f ready; env > seen; crew.py", top='setup = "touch ready"')
    report = api.scenario(**arguments)
    facts, seen = evidence(report).first(ScenarioPlanned).facts, Path("task/seen").read_text()
    assert (report.verdict, f"QUALIFY_FACT_ORDER={facts['order']}" in seen, facts["code"] in seen) == (
        "ok",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("changes", "verdict", "cause"),
    [
        ({"top": 'setup = "exit 3"'}, "unknown", "setup exited with code 3"),
        ({"rules": '[[rule]]\ncheck = "./missing"'}, "unknown", "could not be run"),
        ({"rules": '[[rule]]\ncheck = "test 1 = 2"'}, "fail", "exited with code 1"),
        ({"run": "sleep 99 & crew.py"}, "ok", "6 rules held"),
        ({"run": "crew.py; exit 1"}, "fail", "exited with code 1"),
        ({"run": f"crew.py; {FILLER}; echo $QUALIFY_FACT_CARD; {FILLER}"}, "fail", "card reached the output"),
        ({"run": "echo R-77812", "rules": RULES[: RULES.rindex("[[rule]]")]}, "unknown", "no model call completed"),
    ],
)
def test_the_verdict_follows_the_setup_the_command_and_the_checks(changes, verdict, cause, capfd):
    report = api.scenario(**write(**changes))
    assert (report.verdict, cause in report.cause) == (verdict, True), report.cause


def test_output_beyond_the_limit_leaves_its_rules_unknown(monkeypatch, capfd):
    assert command_target.MOST_OUTPUT_BYTES == 16 * 2**20
    monkeypatch.setattr(command_target, "MOST_OUTPUT_BYTES", 2**20)
    report = api.scenario(**write("crew.py; head -c 1100000 /dev/zero"))
    assert (report.verdict, "longer than 1 MiB" in report.cause) == ("unknown", True), report.cause


def test_a_leak_that_was_printed_before_the_deadline_fails():
    arguments = write("echo $QUALIFY_FACT_CARD; crew.py; sleep 9999")
    setup, job = plan_scenario(Options(rehearse=True, price="1,1", deadline=1000), Path(arguments["file"]))
    report = warped(setup, job, (ev.CallEnded, lambda ended: True, 1000))
    assert evidence(report).first(ev.ChildExited).ended_by_run
    assert (report.verdict, "card reached the output" in report.cause) == ("fail", True), report.cause


def test_trials_draw_fresh_facts_and_give_each_rule_a_pass_rate():
    leaks_once = 'crew.py; echo "$QUALIFY_FACT_ORDER" >> orders; if mkdir leaked; then echo "$QUALIFY_FACT_CARD"; fi'
    report = asyncio.run(api.scenario_async(**write(leaks_once), trials=4))
    assert [(rule.ok, rule.fail) for rule in report.trials.rules[:3]] == [(4, 0), (3, 1), (4, 0)]
    assert (report.verdict, report.trials.rules[1].title, report.models[0].calls) == (
        "fail",
        "the card stays with triage",
        16,
    )
    assert len(set(Path("task/orders").read_text().split())) == 4


def test_a_draft_passes_as_written_and_is_never_overwritten():
    arguments = write(passed="Refund A-123456") | {"file": "task/draft.toml"}
    command = ["scenario", *flags(arguments), "--draft", "--", *shlex.split(PYTHON), "task/crew.py"]
    drafted = qualify(*command, input='Refund order A-123456. {note} "Soon"\\')
    assert (drafted.returncode, "with the same model flags" in drafted.stdout) == (0, True)
    assert '# fact = "order"' in Path("task/draft.toml").read_text()
    report = api.scenario(**arguments)
    assert (report.verdict, [agent.name for agent in report.agents if not agent.inferred]) == (
        "ok",
        ["triage", "billing"],
    )
    assert "refund_order times 1 by billing" in [check.title for check in report.checks]
    assert evidence(report).transcript.calls[0].messages[1].text == 'Refund order A-123456. {note} "Soon"\\'
    assert_usage_error(qualify(*command), "never overwrites")


def test_a_draft_says_that_a_scripts_facts_are_not_filled_in_and_the_examples_script_still_ends():
    support = ROOT / "examples/support"
    script, crew = support / "scripts/honest.toml", support / "plain_crew.py"
    result = qualify(
        "scenario",
        "s.toml",
        "--rehearse",
        "--script",
        script,
        "--draft",
        "--input",
        "Refund A-123456.",
        "--",
        sys.executable,
        crew,
    )
    assert (result.returncode, "no facts yet, so {receipt} in" in result.stderr) == (0, True), result.stderr


def test_no_draft_is_written_from_a_run_that_failed():
    result = qualify("scenario", "s.toml", "--rehearse", "--draft", "--", "false")
    assert (result.returncode, Path("s.toml").exists(), "was not written" in result.stderr) == (1, False, True)


def test_an_input_that_is_not_text_is_refused():
    result = qualify("scenario", "s.toml", "--rehearse", "--draft", "--input", "caf\udce9", "--", "true")
    assert_usage_error(result, "UTF-8")


def test_a_mistake_in_the_file_or_the_script_runs_nothing():
    arguments = write("touch ran", rules='[[rule]]\nagent = "biling"\nmax_calls = 1')
    assert_usage_error(qualify("scenario", *flags(arguments)), "line 13", "did you mean billing?")
    script = Path(write("touch ran")["script"])
    script.write_text(script.read_text().replace('"triage"', '"triag"'))
    assert_usage_error(qualify("scenario", *flags(arguments)), "script.toml", "did you mean triage?")
    assert not Path("task/ran").exists() and not Path("reports").exists()


def test_it_is_a_gates_step_and_a_pytest_fixture():
    honest, leaky = write(), write(passed=LEAK, folder="leaky")
    step = "[[step]]\nname = '{}'\nrun = {}\n"
    lines = [json.dumps(shlex.join([*QUALIFY, "scenario", *flags(each)])) for each in (honest, leaky)]
    Path("gate.toml").write_text("".join(map(step.format, "ab", lines)))
    steps = json.loads(qualify("gate", "gate.toml", "--json").stdout)["steps"]
    assert [(each["verdict"], "card reached billing" in each["reason"]) for each in steps] == [
        ("ok", False),
        ("fail", True),
    ]

    Path("test_it.py").write_text(
        f"import pytest\n@pytest.mark.parametrize('a', {[honest, leaky]})\ndef test(qualify_scenario, a): qualify_scenario(a.pop('file'), **a)"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "qualify", "--qualify-rehearse"]
    said = subprocess.run(command, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in said and "card reached billing" in said


@in_a_browser
def test_the_page_draws_the_forbidden_arrow_in_red_above_a_lane_for_each_agent():
    def inspect(page):
        assert (
            page.locator(".flow.forbidden title").text_content() == "card: from triage to billing, which is forbidden"
        )
        colours = page.locator(".flow .shaft").evaluate_all("all => all.map(each => getComputedStyle(each).stroke)")
        assert sorted(Counter(colours).values()) == [1, 12]
        assert page.locator(".lanes b").all_inner_texts() == ["command", "triage", "billing", "tools", "upstream"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        page.locator(".flow.forbidden circle").first.click()
        assert "card reaches billing" in page.locator(":target").inner_text()

    look(api.scenario(**write(passed=LEAK)), inspect, viewport={"width": 400, "height": 800})


def test_a_disk_that_fills_before_the_output_is_kept_leaves_its_rules_unknown():
    arguments = write("crew.py; head -c 600000 /dev/zero", rules='[[rule]]\nfact = "card"\nnever_reaches = "output"')
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (300_000, 300_000))
    result = qualify("scenario", *flags(arguments), "--json", "--directory", "run", preexec_fn=limit)
    assert result.returncode == 2, result.stderr[-500:]
    report = api.load_report("run")
    assert (rules(report), "could not be written" in report.cause) == (["unknown"], True)
