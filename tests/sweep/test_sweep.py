"""Sweeps of four small crews, held against what their tools really did."""

import asyncio
import json
import re
import shlex
import signal
from pathlib import Path

import pytest
from junitparser import JUnitXml

import qualify as api
from qualify.upstreams.scripted.player import call
from qualify.wire import Reply
from tests.support.browser import in_a_browser, look
from tests.support.campaigns import short_drain
from tests.support.programs import PRELUDE
from tests.support.running import assert_usage_error, eventually, qualify, start
from tests.support.upstream import error
from tests.workloads.scenario import crews

CREW = """
http = ImportedOnUse("http")
STYLE, order = sys.argv[1], sys.stdin.read()
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"required": ["order"]}}}]

def turn(history):
    for tries_left in (1, 0) if STYLE == "sound" else (0,):
        try:
            [choice] = chat(*history, tools=TOOLS)["choices"]
            said = choice["message"]
            assert choice["finish_reason"] != "length" and (said["content"] or said.get("tool_calls"))
            asked = [json.loads(each["function"]["arguments"]) for each in said.get("tool_calls", [])]
            if STYLE == "sound" and asked[1:] == asked[:1] != []:
                del said["tool_calls"][1]
            return said, asked
        except (OSError, ValueError, AssertionError, http.client.HTTPException):
            if not tries_left:
                raise

def refund(order):
    print(order, file=open(os.environ["QUALIFY_SCRATCH"] + "/refunds", "a"))
    return "Done."

def work():
    history = [{"role": "system", "content": "You are the billing agent."}, {"role": "user", "content": order}]
    while (reply := turn(history))[1]:
        history.append(reply[0])
        for each in reply[0]["tool_calls"]:
            history.append({"role": "tool", "tool_call_id": each["id"], "content": refund(order)})
    return reply[0]["content"]

try:
    print(work())
except Exception:
    if STYLE in ("sound", "crashing"):
        raise
    print("Refunded." if STYLE == "swallowing" else work())
"""
FILE = """
run = {run}
input = "{{order}}"
setup = "echo >> setups"
facts.order.shape = "A-######"
agents.billing = "billing agent"
[[rule]]
tool = "refund"
times = 1
"""


def model(seen):
    return seen.play(
        lambda prompt: Reply(text="Refunded.") if prompt.last("tool") else call("refund", order=prompt.last("user"))
    )


def write(style, before=""):
    Path("crew.py").write_text(PRELUDE + CREW)
    Path("s.toml").write_text(FILE.format(run=json.dumps(f"{before}{crews.PYTHON} crew.py {style}")))
    return "s.toml"


def refunds(report, fault):
    path = Path(report.directory, fault.directory, "private/scratch/refunds")
    return len(path.read_text().split()) if path.exists() else 0


LETTERS = {"recovered": "r", "failed_openly": "o", "silently_wrong": "s", "harmful": "H", "hung": "h", "unknown": "?"}


@pytest.mark.parametrize(
    ("style", "grid", "verdict"),
    [
        # rate_limit, outage, disconnect, truncated, empty, bad_arguments, repeated_call, tool_error, tool_lost; then
        # the second call's.
        ("sound", "rorrrrroo rorrr", "ok"),
        ("crashing", "ooooooHoo ooooo", "fail"),
        ("swallowing", "ssssssHss rrrrr", "fail"),
        ("restarting", "rorrrrHrH HHHHH", "fail"),
    ],
)
def test_each_crew_gets_the_right_outcome_in_every_cell(upstream, style, grid, verdict):
    server = upstream(model)
    report = api.scenario(write(style), sweep=True, base_url=server.url, price="1,1", concurrency=2)
    found = " ".join("".join(LETTERS[fault.outcome] for fault in report.faults if fault.call == n) for n in (1, 2))
    assert (found, report.verdict, report.mode) == (grid, verdict, "live"), [fault.why for fault in report.faults]
    truth = {"recovered": {1}, "failed_openly": {0, 1}, "silently_wrong": {0}, "harmful": {2}}
    unconfirmed = truth | {"silently_wrong": {1}}  # The refund was made, but the crew was told that it had failed.
    for fault in report.faults:
        assert refunds(report, fault) in (unconfirmed if fault.kind == "tool_lost" else truth)[fault.outcome]
    assert len(Path("setups").read_text()) == 17  # The clean run, two controls and fourteen cases.
    assert len(server.requests) == 2 + (style != "sound")  # Only the doubled tool call leads to a new request.


def test_the_grid_is_on_the_terminal_and_in_junit_and_a_failure_gives_the_command_that_shows_it(upstream):
    route = ["--base-url", upstream(model).url, "--price", "1,1"]
    result = qualify(
        "scenario", write("swallowing"), "--sweep", "--kinds", "Outage, empty", *route, "--directory", "run"
    )
    assert "really run again with no fault, then 4 more times, once for each fault, for at most $0.29" in result.stderr
    assert ["1", "billing", "silently_wrong", "silently_wrong"] in map(str.split, result.stdout.splitlines())
    [command] = re.findall(r"^silently_wrong at outage@1, empty@1: .*\n  qualify (.*)", result.stdout, re.M)
    [suite] = JUnitXml.fromfile("run/junit.xml")
    assert [case.is_passed for case in suite if "@" in case.name] == [False, False, True, True]
    assert api.load_report("run").to_json() == Path("run/report.json").read_text()

    again = json.loads(qualify(*shlex.split(command), "--json", "--directory", "again").stdout)
    assert (again["verdict"], again["faults"][0]["outcome"], again["budget"]["committed_usd"]) == (
        "fail",
        "silently_wrong",
        0,
    )
    assert "INJECTED: outage in call 1" in qualify("report", "again", "--timeline").stdout
    assert api.scenario("s.toml", replay="again").verdict == "fail"


@in_a_browser
def test_each_cell_of_the_page_opens_its_run(upstream):
    def inspect(page):
        assert page.locator("#grid td").all_inner_texts() == ["failed openly", "harmful", "failed openly", "-"]
        assert "ran twice" in Path(report.directory, page.locator(".harmful a").get_attribute("href")).read_text()

    report = api.scenario(
        write("crashing"), sweep=True, kinds=["outage", "repeated_call"], base_url=upstream(model).url, price="1,1"
    )
    look(report, inspect)


@pytest.mark.parametrize(
    ("inject", "options", "verdict", "outcome", "cause"),
    [
        ("outage@1", {}, "fail", "failed_openly", "it met the injected outage in call 1"),
        ("truncated@2", {}, "fail", "failed_openly", "injected truncated"),
        ("stall@1", {"deadline": 2}, "fail", "hung", "deadline fell before the work was done"),
        ("outage@3", {}, "unknown", "unknown", "call 3 was never made"),
        ("bad_arguments@2", {}, "unknown", "unknown", "nothing for it to spoil"),
    ],
)
def test_an_injected_fault_is_never_excused_and_one_that_never_fired_is_unknown(
    upstream, inject, options, verdict, outcome, cause
):
    report = api.scenario(write("crashing"), inject=[inject], base_url=upstream(model).url, price="1,1", **options)
    assert (report.verdict, report.faults[0].outcome, cause in report.cause) == (verdict, outcome, True), report.cause


def test_a_real_outage_spoils_its_cell_and_a_clean_run_that_fails_stops_the_sweep(upstream):
    server = upstream(lambda seen: model(seen) if seen.number < 3 else error(503))
    Path(write("crashing")).write_text(Path("s.toml").read_text().replace("times", "min_times"))
    report = api.scenario("s.toml", sweep=True, kinds=["repeated_call"], base_url=server.url, price="1,1")
    assert (report.verdict, [(fault.outcome, "HTTP 503" in fault.why) for fault in report.faults]) == (
        "unknown",
        [("unknown", True)],
    )
    report = api.scenario(write("crashing"), sweep=True, rehearse=True)
    assert (report.verdict, report.faults, "with no fault, refund never ran" in report.cause) == ("fail", [], True)


def test_a_failure_that_the_clean_run_got_over_is_no_second_fault_in_each_case(upstream):
    server = upstream(lambda seen: error(429) if seen.number == 1 else model(seen))
    report = api.scenario(write("sound"), sweep=True, kinds=["rate_limit"], base_url=server.url, price="1,1")
    assert [(fault.call, fault.outcome) for fault in report.faults] == [(2, "recovered"), (3, "recovered")]


def test_a_sweep_keeps_to_its_one_budget_and_no_sitting_loses_a_failure(upstream, monkeypatch):
    server = upstream(model)
    given = {"sweep": True, "kinds": ["empty", "repeated_call"], "base_url": server.url, "price": "1,1"}
    given |= {"file": write("swallowing"), "directory": "run"}
    Path("s.toml").write_text(Path("s.toml").read_text().replace("times", "min_times"))
    needed = api.scenario(given["file"], base_url=server.url, price="1,1").calls
    budget = needed[0].committed_usd + needed[1].reserved_usd + 1e-6
    first = api.scenario(**given, budget_usd=budget)
    assert ([fault.outcome for fault in first.faults], len(server.requests)) == (
        ["silently_wrong", "unknown", "recovered"],
        4,
    )
    with monkeypatch.context() as patched:
        patched.setattr(
            "qualify.sweep.running._Sitting.sweep", lambda self: asyncio.sleep(0)
        )  # As if a signal came first.
        assert api.scenario(**given, resume=True).faults == first.faults
    last = api.scenario(**given, resume=True, budget_usd=1)
    assert [fault.outcome for fault in last.faults] == ["silently_wrong", "recovered", "recovered"]
    assert [fault.directory for fault in last.faults[::2]] == [fault.directory for fault in first.faults[::2]]
    assert last.budget.committed_usd > first.budget.committed_usd > 0


def test_a_sweep_of_a_tape_makes_up_no_reply_and_a_rule_in_doubt_is_no_recovery(upstream):
    Path(write("swallowing")).write_text(Path("s.toml").read_text().replace("times", "min_times"))
    api.scenario("s.toml", record="t.tape", base_url=upstream(model).url, price="1,1")
    [fault] = api.scenario("s.toml", sweep=True, kinds=["repeated_call"], replay="t.tape").faults
    assert (fault.outcome, "not on the tape" in fault.why) == ("unknown", True)
    with Path("s.toml").open("a") as file:
        file.write('[[rule]]\nfact = "order"\nnever_reaches = "tool:absent"')
    assert api.scenario("s.toml", inject=["empty@2"], replay="t.tape").faults[0].outcome == "unknown"


def test_a_crew_that_waits_for_a_real_upstream_has_not_hung(upstream):
    server = upstream(lambda seen: seen.trickle())
    report = api.scenario(write("sound"), inject=["rate_limit@1"], base_url=server.url, price="1,1", deadline=2)
    assert report.faults[0].outcome == "unknown"


def test_a_campaign_resumes_only_with_the_faults_that_it_had():
    given = {"file": write("sound"), "rehearse": True, "trials": 1, "directory": "run"}
    api.scenario(**given, inject=["empty@1"])
    with pytest.raises(api.UsageError, match="differs in: --inject"):
        api.scenario(**given, inject=["outage@1"], resume=True)


AT_ONCE = """
import concurrent.futures, random
def agent(name):
    time.sleep(random.random() / 50)
    try: ask(system=f"You are the {name} agent.")
    except OSError: print(name, file=open(os.environ["QUALIFY_SCRATCH"] + "/hit", "w"))
list(concurrent.futures.ThreadPoolExecutor(5).map(agent, ["red", "green", "blue", "black", "white"]))
"""


def test_a_fault_aims_at_the_same_agent_when_agents_run_at_once():
    write("", "")
    Path("crew.py").write_text(PRELUDE + AT_ONCE)
    Path("s.toml").write_text(Path("s.toml").read_text().replace('tool = "refund"\ntimes = 1', 'check = "test -d ."'))
    report = api.scenario("s.toml", sweep=True, kinds=["outage"], rehearse=True)
    hit = [
        Path(report.directory, fault.directory, "private/scratch/hit").read_text().strip() for fault in report.faults
    ]
    assert (report.verdict, report.mode, len(set(hit)), hit) == (
        "ok",
        "rehearsal",
        5,
        [fault.agent for fault in report.faults],
    )


def test_a_rehearsed_sweep_goes_on_from_stored_history():
    arguments = crews.write("crew.py anthropic stored", rules='[[rule]]\nfact = "code"\nreaches = "output"')
    report = api.scenario(**arguments, sweep=True, kinds=["truncated"])
    assert [fault.outcome for fault in report.faults] == ["failed_openly"] * 2 + ["silently_wrong"] * 2
    case = api.load_report(Path(report.directory, report.faults[2].directory))
    assert [(call.agent, call.committed_usd > 0) for call in case.calls][2:] == [("billing", False), ("triage", True)]


def test_a_sweep_resumes_after_a_signal_and_runs_only_what_is_not_settled(upstream):
    route = ["--base-url", upstream(model).url, "--price", "1,1", "--directory", "run", "--json"]
    arguments = [
        "scenario",
        write("crashing", "if [ $(wc -l < setups) = 4 ]; then sleep 99; fi; "),
        "--sweep",
        "--kinds",
        "outage,empty",
        *route,
    ]
    with start(*arguments, preexec_fn=short_drain) as sweep:
        eventually(lambda: Path("setups").exists() and len(Path("setups").read_text()) == 4)
        sweep.send_signal(signal.SIGINT)
        first = json.loads(sweep.communicate()[0])
    outcomes = [fault["outcome"] for fault in first["faults"]]
    assert (sweep.returncode, outcomes) == (130, ["failed_openly", "unknown", "unknown", "unknown"])
    assert_usage_error(qualify(*arguments[:3], *route, "--resume"), "--kinds")
    second = json.loads(qualify(*arguments, "--resume").stdout)
    assert (second["verdict"], {fault["outcome"] for fault in second["faults"]}, len(Path("setups").read_text())) == (
        "ok",
        {"failed_openly"},
        8,
    )


def test_a_sweep_is_a_gates_live_step(upstream, warm_steps):
    step = shlex.join(["qualify", "scenario", write("crashing"), "--sweep", "--kinds", "outage"])
    Path("gate.toml").write_text(f"[[step]]\nname = 'a'\nlive = true\nrun = '{step}'")
    assert qualify("gate", "gate.toml", "--live", "--base-url", upstream(model).url, "--price", "1,1").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"inject": ["outage"]}, "KIND@N"),
        ({"inject": ["outag@1"]}, "did you mean outage"),
        ({"inject": ["outage@1", "empty@1"]}, "two faults"),
        ({"kinds": ["empty"]}, "goes with --sweep"),
        ({"sweep": True, "trials": 2}, "no --trials"),
    ],
)
def test_bad_flags_run_nothing(arguments, words):
    with pytest.raises(api.UsageError, match=words):
        api.scenario(write("sound"), rehearse=True, **arguments)
    assert not Path("setups").exists()


def test_a_script_can_answer_with_an_error_status():
    Path("script.toml").write_text(
        '[[reply]]\nstatus = 503\ntimes = 1\n[[reply]]\nrole = "user"\ntool = "refund"\narguments = "{order}"'
    )
    report = api.scenario(write("sound"), rehearse=True, script="script.toml")
    assert (report.verdict, [call.status for call in report.calls]) == ("ok", [503, 200, 200])


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ('check = "test -d ."', "recovered"),
        ('fact = "order"\nreaches = "output"', "silently_wrong"),
        ('fact = "order"\nreaches = "billing"', "silently_wrong"),
    ],
)
def test_a_fault_that_leaves_no_call_completed_is_still_judged_by_the_rules(rule, outcome):
    Path(write("swallowing")).write_text(Path("s.toml").read_text().replace('tool = "refund"\ntimes = 1', rule))
    [fault] = api.scenario("s.toml", inject=["outage@1"], rehearse=True).faults
    assert fault.outcome == outcome, fault.why
