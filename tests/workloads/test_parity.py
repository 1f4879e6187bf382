import asyncio
import json
import sys
from dataclasses import replace

import pytest

from qualify import UsageError
from qualify.run.options import Options
from qualify.workloads.parity.arms import run_parity
from tests.support.programs import program
from tests.support.running import qualify, verdicts

# One gate that fails on what the model says.
SUITE = """
said = ask("Capital of France?")
cases = {"polite": None, "exact": None if said == "Paris" else f"got {said}"}
%s
body = "".join(
    f'<testcase name="{name}">' + (f'<failure message="{why}"/>' if why else "") + "</testcase>"
    for name, why in cases.items()
)
open(sys.argv[1], "w").write(f"<testsuite>{body}</testsuite>")
sys.exit(any(cases.values()))
"""
SCRIPT = """
[[reply]]
when = "Say Paris"
text = "Paris"
[[reply]]
when = "Say Nice"
text = "Nice"
[[reply]]
text = "Lyon"
"""


def tampering(prompt):
    return lambda request: replace(request, data=request.data.replace(b"Capital of France?", prompt.encode()))


@pytest.fixture
def parity(tmp_path):
    (tmp_path / "replies.toml").write_text(SCRIPT)

    def run(source=SUITE % "", tamper=lambda request: request, **options):
        options = Options(rehearse=True, script="replies.toml", **options)
        return asyncio.run(run_parity(options, [*program(source), "{junit}"], tamper=tamper))

    return run


def test_two_arms_that_fail_alike_are_ok(parity):
    report, witness = parity()
    assert (report.verdict, witness["parity_verdict"], list(witness["arms"])) == ("ok", "ok", ["raw", "gateway"])
    assert (witness["gate_failure_preserved"], witness["strict_threshold_preserved"]) == (True, None)
    assert (
        witness["arms"]["raw"]["tokens"]
        == witness["arms"]["gateway"]["tokens"]
        != {"input_tokens": 0, "output_tokens": 0}
    )
    assert "got Lyon" not in json.dumps(witness["arms"]["raw"]["cases"])


@pytest.mark.parametrize(
    ("prompt", "extra", "difference", "preserved"),
    [
        ("Say Paris", "", "exact: failed became passed", False),
        ("Say Nice", "", "exact: the reason changed", True),
        ("Say Nice", "if said == 'Nice': del cases['polite']", "polite is missing from the gateway arm", True),
    ],
)
def test_a_tampering_gateway_is_caught(parity, prompt, extra, difference, preserved):
    report, witness = parity(SUITE % extra, tampering(prompt))
    assert (report.exit_code, witness["parity_verdict"], witness["gate_failure_preserved"]) == (1, "fail", preserved)
    assert difference in witness["differences"]
    assert verdicts(report)["parity.cases"] == verdicts(report)["parity.requests"] == "fail"


def test_a_gate_that_becomes_a_soft_score_is_caught(parity):
    source = """
        severity = "gate" if ask("Capital of France?") == "Lyon" else "soft"
        check = {"name": "exact", "score": 0, "severity": severity, "threshold": 1, "passed": False, "message": "no"}
        print(json.dumps({"target": {}, "results": [{"id": "a", "verdict": "failed", "assertions": [check]}]}))
        open(sys.argv[1], "w").write("<testsuite/>")
    """
    _, witness = parity(source, tampering("Say Nice"))
    assert (witness["differences"], witness["gate_failure_preserved"]) == (["a: the severity changed"], False)


def test_a_suite_that_differs_from_itself_is_not_the_gateways_fault(parity):
    report, witness = parity(SUITE % "cases['exact'] = os.urandom(4).hex()")
    assert (report.verdict, list(witness["arms"])) == ("unknown", ["raw", "gateway", "raw_repeat"])
    assert "differs from itself" in report.cause


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (SUITE % "cases = {}", {}, "no cases"),
        ("ask()", {}, "no result file"),
        ("ask(); open(sys.argv[1], 'w').write('<html/>')", {}, "not JUnit"),
        ("ask = lambda _: 'Paris'" + SUITE % "", {}, "made no model call"),
        (SUITE % "try: ask()\nexcept OSError: cases['polite'] = '402'", {"max_attempts": 3}, "gateway arm hit a limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_arms_that_show_nothing_are_unknown(parity, source, options, cause):
    report, witness = parity(source, **options)
    assert (witness["parity_verdict"], witness["gate_failure_preserved"]) == ("unknown", None)
    assert cause in report.cause


def test_the_verdict_is_pending_until_both_arms_have_run(parity):
    peek = "open('seen', 'a').write(json.load(open('run/witness.json'))['parity_verdict'] + ' ')"
    parity(SUITE % peek, directory="run")
    with open("seen") as seen:
        assert seen.read() == "pending pending "


def test_a_remote_upstream_needs_a_flag_since_the_raw_arm_has_no_output_cap(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    with pytest.raises(UsageError, match="--allow-unmetered"):
        asyncio.run(run_parity(Options(), ["true"]))


def test_a_real_pytest_suite_passes_parity(tmp_path):
    (tmp_path / "test_it.py").write_text(program("def test_red():\n    assert ask() == 'no'")[-1])
    pytest_ = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml={junit}"]
    result = qualify("parity", "--rehearse", "--json", "--directory", "run", "--", *pytest_)
    witness = json.loads(result.stdout)
    assert (result.returncode, witness["gate_failure_preserved"]) == (0, True)
    assert witness == json.loads((tmp_path / "run/witness.json").read_text())


def test_a_strict_threshold_is_seen_even_though_eves_junit_calls_it_a_failure(parity):
    source = """
        ask()
        check = {"name": "tone", "score": 0, "severity": "soft", "threshold": 1, "passed": False, "message": "no"}
        print(json.dumps({"target": {}, "results": [{"id": "a", "verdict": "scored", "assertions": [check]}]}))
        open(sys.argv[1], "w").write('<testsuite><testcase name="a"><failure/></testcase></testsuite>')
        sys.exit(1)
    """
    _, witness = parity(source)
    assert (witness["gate_failure_preserved"], witness["strict_threshold_preserved"]) == (None, True)


EVE = """
def summary(verdict):
    print(json.dumps({"target": {}, "results": [{"id": "a", "verdict": verdict, "assertions": []}]}), flush=True)
"""


@pytest.mark.parametrize(
    ("extra", "verdict", "cause"),
    [
        ("summary('passed'); print('x' * 9000); summary(os.urandom(4).hex()); print('x' * 9000)", "unknown", "longer"),
        ("print('x' * 9000); summary(os.urandom(4).hex()); print('x' * 9000)", "unknown", "longer"),
        ("out = sys.argv[1][:-3] + 'out'; os.remove(out); os.mkdir(out); summary('passed')", "unknown", "written"),
        ("""print('{"target": {}, "results": [')""", "unknown", "can't be read"),
        ("print('x' * 90000)", "ok", "the same results"),
    ],
)
def test_results_that_were_lost_from_stdout_are_not_agreement(parity, monkeypatch, extra, verdict, cause):
    monkeypatch.setattr("qualify.workloads.parity.arms.RESULT_CAP_BYTES", 4000)
    report, _ = parity(EVE + SUITE % extra)
    assert (report.verdict, cause in report.cause) == (verdict, True), report.cause


@pytest.mark.parametrize("arm", ["raw", "gateway"])
def test_a_run_that_cannot_write_its_witness_is_not_ok(parity, tmp_path, arm):
    block = f"if sys.argv[1].endswith('{arm}.xml'): os.remove('run/witness.json'); os.mkdir('run/witness.json')"
    report, witness = parity(SUITE % block, directory="run")
    stored = json.loads((tmp_path / "run/report.json").read_text())
    assert (report.exit_code, witness["verdict"], stored["verdict"]) == (2, "unknown", "unknown")
    assert "witness.json" in report.cause


def test_a_wire_that_neither_arm_could_reach_is_not_agreement(upstream):
    source = (
        SUITE
        % """
try:
    post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", os.environ["ANTHROPIC_API_KEY"], {"model": "claude-haiku-4-5"})
except urllib.error.HTTPError:
    cases["polite"] = "no answer"
"""
    )
    report, _ = asyncio.run(run_parity(Options(base_url=upstream().url, price="1,1"), [*program(source), "{junit}"]))
    assert (report.verdict, "ANTHROPIC_API_KEY" in report.cause) == ("unknown", True)


def test_a_suite_that_continues_stored_responses_agrees_with_itself(parity):
    source = (
        SUITE
        % """
url, body = os.environ["OPENAI_BASE_URL"] + "/responses", {"model": os.environ["QUALIFY_MODEL"], "input": "Hi"}
first = post(url, os.environ["OPENAI_API_KEY"], body)
post(url, os.environ["OPENAI_API_KEY"], body | {"previous_response_id": first["id"]})
"""
    )
    assert parity(source)[0].verdict == "ok"


def live_parity(server, source, **options):
    options = Options(base_url=server.url, price="0,1", **options)
    return asyncio.run(run_parity(options, [*program(source), "{junit}"]))[0]


@pytest.mark.parametrize("limit", [{"max_attempts": 2}, {"budget_usd": 0.005}])
def test_the_raw_arm_is_held_to_the_limits(upstream, limit):
    server = upstream(lambda seen: seen.play(usage=None))  # So each call is charged its worst case, $0.002.
    report = live_parity(server, "for _ in range(8): ask(max_tokens=2000)", **limit)
    assert (len(server.requests), report.budget.attempts, report.budget.committed_usd) == (2, 2, 0.004)
    assert (report.verdict, "the raw arm hit a limit" in report.cause) == ("unknown", True)


def test_the_raw_arm_is_counted_and_its_bytes_are_left_alone(upstream):
    server = upstream()
    streamed = """
body = {"model": os.environ["QUALIFY_MODEL"], "messages": [{"role": "user", "content": "Hi"}], "stream": True}
key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode(), key)
assert urllib.request.urlopen(request).read().endswith(b"data: [DONE]\\n\\n")
"""
    report = live_parity(server, SUITE % streamed, budget_usd=1)
    assert (report.verdict, report.budget.attempts) == ("ok", 4), report.cause
    assert ["max_completion_tokens" in seen.body for seen in server.requests] == [False, False, True, True]
    assert [call.outcome for call in report.calls] == ["completed"] * 4


def test_a_call_whose_cost_has_no_bound_is_sent_by_neither_arm_and_is_not_agreement(upstream):
    server = upstream()
    report = live_parity(server, SUITE % "try: ask(web_search_options={})\nexcept OSError: pass")
    assert (report.verdict, "web_search_options" in report.cause, len(server.requests)) == ("fail", True, 2)


@pytest.mark.parametrize("own_cap", ["", "max_tokens=50_000"])
def test_a_raw_call_is_not_sent_if_a_long_reply_would_pass_the_budget(upstream, own_cap):
    server = upstream(lambda seen: seen.play(usage={"prompt_tokens": 1, "completion_tokens": 50_000}))
    report = live_parity(server, f"ask({own_cap})", budget_usd=0.01)
    assert (report.verdict, report.budget.committed_usd, len(server.requests)) == ("unknown", 0, 0)
    assert "output cap" in report.next_step


def test_a_raw_reply_that_runs_past_any_output_cap_is_paid_for_and_stops_the_spending(upstream):
    server = upstream(lambda seen: seen.play(usage={"prompt_tokens": 1, "completion_tokens": 200_000}))
    report = live_parity(server, SUITE % "ask()")
    assert (report.verdict, report.budget.committed_usd, len(server.requests)) == ("fail", 0.2, 1)
    assert "raw arm ran past" in report.cause and "--max-output-tokens" in report.next_step
