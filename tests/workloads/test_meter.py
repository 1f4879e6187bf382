import asyncio
import json
import subprocess

import pytest

from qualify.evidence import events as ev
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.workloads.meter.job import meter_job
from tests.support.clock import warped
from tests.support.programs import is_running, program
from tests.support.running import (
    KEY,
    assert_usage_error,
    eventually,
    outcomes,
    qualify,
    run_meter,
    start,
    verdicts,
)
from tests.support.upstream import error


def meter(source, server=None, **options):
    route = {"base_url": server.url} if server else {"rehearse": True}
    return asyncio.run(run_meter(Options(**route | options), program(source)))


SWALLOW = "\ntry: ask()\nexcept OSError: pass"


@pytest.mark.parametrize(
    ("source", "options", "verdict", "cause"),
    [
        ("ask()", {}, "ok", "succeeded"),
        ("pass", {}, "unknown", "no model call completed"),
        ("sys.exit(3)", {}, "fail", "exited with code 3"),
        ("ask(); sys.exit(2)", {}, "fail", "exited with code 2"),
        ("ask()" + SWALLOW, {"max_attempts": 1}, "fail", "cap of 1"),
        ("ask()", {"budget_usd": 0}, "unknown", "admitted no call"),
        ("ask(prediction={})", {}, "unknown", "prediction is refused"),
    ],
)
def test_the_verdict_follows_the_command_and_its_calls(source, options, verdict, cause):
    report = meter(source, **options)
    assert report.verdict == verdict
    assert cause in report.cause


def test_a_command_that_fails_in_an_outage_is_unknown(upstream):
    report = meter("ask('one'); ask('two')", upstream(lambda seen: error(503) if seen.number > 1 else seen.play()))
    assert (report.verdict, outcomes(report)) == ("unknown", ["completed", "failed"])


def test_the_command_keeps_its_input_output_and_environment_but_not_the_key(upstream, monkeypatch):
    given = {"OPENAI_API_KEY": KEY, "COPY": f"x {KEY}", "OPENAI_API_BASE": "http://127.0.0.1:9", "MINE": "kept"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    server = upstream()
    command = program("ask(); print(json.dumps({'stdin': input(), **os.environ}))")
    result = qualify("meter", "--base-url", server.url, "--json", "--", *command, input="typed\n")
    seen = json.loads(next(line for line in result.stderr.splitlines() if line.startswith("{")))
    assert json.loads(result.stdout)["verdict"] == "ok"
    assert (seen["stdin"], seen["MINE"], seen["OPENAI_API_BASE"]) == ("typed", "kept", seen["OPENAI_BASE_URL"])
    assert KEY not in result.stderr
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("leaves_the_group", [False, True])
def test_a_grandchild_that_ignores_sigterm_does_not_outlive_the_run(tmp_path, leaves_the_group):
    report = meter(f"""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen(["sleep", "100"], start_new_session={leaves_the_group})
        open("pid", "w").write(str(child.pid))
        ask()
    """)
    assert verdicts(report)["shutdown.clean"] == "ok"
    assert not is_running(int((tmp_path / "pid").read_text()))


def test_a_run_that_chains_through_a_rehearsal_is_a_rehearsal(tmp_path, warm_steps):
    assert qualify("meter", "--rehearse", "--", "qualify", "handoff", "--directory", "inner").returncode == 0
    assert json.loads((tmp_path / "inner/report.json").read_text())["mode"] == "rehearsal"


def test_a_command_that_does_not_exist_starts_nothing(tmp_path):
    assert_usage_error(qualify("meter", "--rehearse", "--", "no-such-program"), "no-such-program")
    assert not list(tmp_path.iterdir())


def test_a_reader_that_stalls_does_not_hold_up_the_deadline(tmp_path):
    flags = ["--rehearse", "--price", "0,0", "--deadline", "1", "--directory", "run"]
    with start("meter", *flags, "--", "yes", stderr=subprocess.STDOUT) as process:
        eventually((tmp_path / "run/report.json").exists)
        process.communicate()
    assert "deadline fell" in json.loads((tmp_path / "run/report.json").read_text())["cause"]


def test_a_command_that_outlasts_the_deadline_fails_and_is_ended():
    setup, job = resolve(Options(rehearse=True)), meter_job(program("ask(); time.sleep(60)"))
    report = warped(setup, job, (ev.CallEnded, bool, 180))
    assert (report.verdict, "deadline fell" in report.cause, verdicts(report)["shutdown.clean"]) == ("fail", True, "ok")


def test_every_swallowed_refusal_is_listed_and_a_probe_is_not():
    report = meter("""
        url, key = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
        probe = urllib.request.Request(url.removesuffix("/v1") + "/api/hello", method="HEAD")
        for attempt in (lambda: ask(model="gpt-6-sol"), lambda: post(url + "/images/generations", key, {}), lambda: ask(key="PATH"), lambda: urllib.request.urlopen(probe), ask):
            try: attempt()
            except OSError: pass
    """)
    assert (report.verdict, outcomes(report)) == ("unknown", ["refused"] * 3 + ["completed"])
    assert all(words in report.cause for words in ("3 calls", "gpt-6-sol", "/images/generations", "key"))


def test_a_cap_that_the_gateway_lowered_is_said_on_the_terminal():
    result = qualify("meter", "--rehearse", "--price", "0,0", "--", *program("ask(max_tokens=8000)"))
    assert (result.returncode, "lowered an output cap of 8,000 to 2,000" in result.stdout) == (0, True)


def test_a_pass_whose_report_files_cannot_be_written_is_not_ok():
    report = meter("ask(); os.makedirs('run/junit.xml/in-the-way')", directory="run")
    assert (report.verdict, report.exit_code, "report files could not" in report.cause) == ("unknown", 2, True)


def test_agents_and_models_are_each_shown_with_what_they_spent():
    source = """
        for day in (1, 2):
            ask(system=f"Today is 2026-01-0{day}. You are the triage agent.")
        ask(system="You are the billing agent.", model="dear")
    """
    report = meter(source, allow_model=["de*"], model_price=["dear=100,100"])
    assert [(a.name, a.inferred, a.calls, a.models) for a in report.agents] == [
        ("triage", True, 2, ["gpt-6-luna"]),
        ("billing", True, 1, ["dear"]),
    ]
    assert [(m.model, m.calls) for m in report.models] == [("dear", 1), ("gpt-6-luna", 2)]
    assert [(c.agent, c.model) for c in report.calls][1:] == [("triage", "gpt-6-luna"), ("billing", "dear")]
    dear, usage = report.models[0], report.calls[2].usage
    assert (dear.input_tokens, dear.output_tokens) == (usage["input_tokens"], usage["output_tokens"])
    assert dear.committed_usd == report.agents[1].committed_usd == pytest.approx(sum(usage.values()) / 1e4)
