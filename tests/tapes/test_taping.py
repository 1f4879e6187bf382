"""Recording and replaying whole runs."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest

import qualify as api
from qualify.campaign.options import CampaignOptions
from qualify.launch import launch
from qualify.request import RunRequest
from qualify.run.options import Options
from qualify.tapes.options import TapeOptions
from qualify.wire import Reply
from qualify.workloads.meter.job import plan_meter
from tests.support.inner_pytest import run_pytest
from tests.support.programs import program
from tests.support.running import KEY, assert_usage_error, eventually, outcomes, qualify, start
from tests.support.upstream import error, events
from tests.workloads.scenario.crews import flags, write


def meter(source, server=None, trials=None, options=(), **tape_options):
    chosen = Options(**({"base_url": server.url, "price": "1,1"} if server else {}) | dict(options))
    plan = partial(plan_meter, command=program(source))
    return asyncio.run(launch(RunRequest(plan, chosen, CampaignOptions(trials=trials), TapeOptions(**tape_options))))


def numbered(seen):
    return seen.play(lambda prompt: Reply(text=f"reply {seen.number} to {prompt.last('user')}"))


@pytest.mark.parametrize("wire", ["chat", "responses stored", "anthropic stored", "gemini"])
def test_a_scenario_replays_on_every_wire_with_its_facts(wire, capfd):
    arguments = write(f"crew.py {wire}")
    recorded = api.scenario(**arguments, record="t.tape")
    printed = capfd.readouterr().out
    for source in ("t.tape", recorded.directory):
        report = api.scenario(arguments["file"], replay=source, record="again.tape", budget_usd=0)
        assert (report.verdict, report.mode, report.divergence, report.budget.committed_usd) == (
            "ok",
            "replay",
            None,
            0,
        ), report.cause
        assert (capfd.readouterr().out, Path("again.tape").read_text()) == (printed, Path("t.tape").read_text())


def test_a_replay_is_graded_afresh():
    arguments = write()
    api.scenario(**arguments, record="t.tape")
    write(rules='[[rule]]\nagent = "billing"\nmax_usd = 0.000001')
    assert api.scenario(arguments["file"], replay="t.tape").cause.startswith("billing spent $0.0")


def test_drift_shows_its_diff_on_the_terminal_and_in_no_file_unless_content_is_asked_for():
    arguments = write()
    assert (
        "holds prompts and replies"
        in qualify("scenario", *flags(arguments), "--record", "t.tape", "--directory", "first").stderr
    )
    assert "qualify scenario task/s.toml --replay first" in qualify("replay", "first").stdout
    crew = Path("task/crew.py")
    crew.write_text(crew.read_text().replace("the billing agent.", "the billing agent. Be curt."))
    result = qualify("scenario", arguments["file"], "--replay", "t.tape", "--directory", "run")
    assert (result.returncode, "+ You are the billing agent. Be curt." in result.stdout) == (1, True)
    field = "the system prompt (messages[0].content)"
    assert json.loads(Path("run/report.json").read_text())["divergence"] == {
        "kind": "changed",
        "agent": "billing",
        "call": 2,
        "field": field,
    }
    assert "FAIL (replay): billing's call 2 differs from the tape in the system prompt" in result.stdout
    assert not [path for path in Path("run").glob("*.*") if path.suffix != ".db" and "curt" in path.read_text()]
    qualify("report", "run", "--include-content")
    assert "Be curt" in Path("run/report.html").read_text()


RAW = """
def raw(**fields):
    body = json.dumps({"model": os.environ["QUALIFY_MODEL"], "messages": [], **fields}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})
    try: response = urllib.request.urlopen(request, timeout=1)
    except urllib.error.HTTPError as failed: response = failed
    except TimeoutError: return "gave up"
    return response.status, response.headers["content-type"], response.headers["retry-after"], response.read()
"""


def test_the_client_gets_what_it_got_before_failures_and_all_and_the_tape_has_no_key(upstream, monkeypatch, capfd):
    replies = [
        lambda seen: error(429, f"slow down, {KEY}", retry_after="7"),
        numbered,
        numbered,
        numbered,
        lambda seen: events({"choices": [{"delta": {"content": "Hal"}}]}, None),
        lambda seen: seen.trickle(),
    ]
    server, source = (
        upstream(lambda seen: replies[seen.number - 1](seen)),
        RAW + "print(raw(), raw(), raw(), raw(stream=True), raw(stream=True), raw(user='x'))",
    )
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    recorded, before = meter(source, server, record="t.tape", options={"model": "mine"}), capfd.readouterr().out
    monkeypatch.delenv("OPENAI_API_KEY")
    report = meter(source, replay="t.tape")
    assert (capfd.readouterr().out, outcomes(report), report.verdict) == (before, outcomes(recorded), "ok")
    assert set(outcomes(report)) == {"completed", "failed", "cancelled"} and "reply 3" in before
    assert (len(server.requests), KEY in Path("t.tape").read_text()) == (6, False)


CROWD = """
import concurrent.futures, datetime, random, uuid
def agent(n):
    time.sleep(random.random() / 100)
    ticket = str(uuid.uuid4())
    first = ask(ticket, system=f"You are worker {n % 5}. It is {datetime.datetime.now()}.")
    assert ticket in first and ticket in ask(first, system=f"You are worker {n % 5}.")
list(concurrent.futures.ThreadPoolExecutor(10).map(agent, range(10)))
"""


def test_ten_agents_at_once_replay_in_any_order_each_with_its_own_new_id(upstream):
    assert meter(CROWD, upstream(numbered), record="t.tape").ok
    report = meter(CROWD, trials=int(os.environ.get("QUALIFY_TEST_REPLAYS", 3)), replay="t.tape")
    assert (report.verdict, report.mode, report.budget.committed_usd) == ("ok", "replay", 0), report.cause


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("ask('a'); ask('b')\ntry: ask('c')\nexcept OSError: pass", "extra"),
        ("ask('a')", "missing"),
        ("ask('a'); ask('b', model='new')", "changed"),
    ],
)
def test_a_replay_that_drifts_fails_whatever_the_command_makes_of_it(upstream, source, kind):
    meter("ask('a'); ask('b')", upstream(), record="t.tape")
    before = Path("t.tape").read_text()
    report = meter(source, replay="t.tape", record="t.tape")
    assert (report.verdict, report.divergence.kind, Path("t.tape").read_text()) == ("fail", kind, before)


def test_going_live_pays_only_for_what_changed_and_can_write_the_new_tape(upstream):
    server = upstream(numbered)
    meter("ask('a'); ask('b'); ask('c')", server, record="t.tape")
    edited = "print(ask('a'), ask('B'), ask('c'))"
    report = meter(edited, server, replay="t.tape", record="t.tape", live_after_drift=True)
    assert (report.verdict, report.mode, report.divergence.kind, len(server.requests)) == ("ok", "replay", "changed", 4)
    assert [call.committed_usd > 0 for call in report.calls] == [False, True, False]
    assert meter(edited, replay="t.tape").ok


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("ask('b'); time.sleep(99)", {"deadline": 1}),
        ("ask('b'); sys.exit(1)", {}),
        ("ask('b')\ntry: ask('c')\nexcept OSError: pass", {"max_attempts": 1}),
        ("pass", {}),
    ],
)
def test_a_run_that_is_cut_short_never_replaces_a_tape(upstream, source, options):
    meter("ask('a')", server := upstream(), record="t.tape")
    before = Path("t.tape").read_text()
    assert not meter(source, server, record="t.tape", options=options).ok
    assert Path("t.tape").read_text() == before


@pytest.mark.parametrize(("statuses", "is_replaced"), [((200, 503), False), ((429, 200), True), ((200, 400), True)])
def test_a_run_that_lost_a_call_to_an_outage_never_replaces_a_tape(upstream, statuses, is_replaced):
    meter("ask('a')", upstream(), record="t.tape")
    server = upstream(
        lambda seen: error(status) if (status := (*statuses, 200)[seen.number - 1]) > 200 else seen.play()
    )
    source = f"for text in '{'bbc' if statuses[0] > 200 else 'bcd'}':\n try: ask(text)\n except OSError: pass"
    assert meter(source, server, record="t.tape").ok
    assert ('"b"' in Path("t.tape").read_text()) == is_replaced


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_text("print('my crew')"),
        lambda path: path.write_text('TAPE = {"qualify_tape": 1}'),
        lambda path: path.write_text('{"tapes": [{"qualify_tape": 1}]}'),
        os.mkfifo,
    ],
)
def test_only_a_tape_is_ever_recorded_over(make):
    make(Path("crew.py"))
    with pytest.raises(api.UsageError, match="is not a tape"):
        meter("ask()", record="crew.py", options={"rehearse": True})


def test_a_real_models_tape_is_never_replaced_by_a_scripted_one(upstream):
    meter("ask()", server := upstream(), record="real.tape")
    meter("ask()", record="scripted.tape", options={"rehearse": True})
    Path("cut.tape").write_text((real := Path("real.tape").read_text())[:-50])
    for how in (
        {"record": "real.tape", "options": {"rehearse": True}},
        {"record": "cut.tape", "options": {"rehearse": True}},
        {"record": "real.tape", "replay": "scripted.tape"},
        {"record": "real.tape", "replay": "real.tape", "live_after_drift": True, "options": {"rehearse": True}},
    ):
        with pytest.raises(api.UsageError, match="a real model's replies"):
            meter("ask()", **how)
    assert Path("real.tape").read_text() == real
    assert meter("ask()", server, record="scripted.tape").ok


def test_secrets_stay_off_the_tape_and_it_replays_with_other_ones(upstream, monkeypatch):
    source = "key = os.environ['STRIPE_KEY']\nassert key in ask(key + os.environ['DB'].partition('app')[2])"
    monkeypatch.setenv("STRIPE_KEY", "sk_live_51Hx9aaaaBBBB")
    monkeypatch.setenv("DB", "postgres://app:swordfish@db/shop")
    recorded = meter(source, upstream(numbered), record="t.tape")
    assert [word for word in ("sk_live", "swordfish") if word in Path("t.tape").read_text()] == []
    assert meter(source, replay=recorded.directory).ok
    monkeypatch.setenv("STRIPE_KEY", "test")
    monkeypatch.setenv("DB", "postgres://app:x@db/shop")
    report = meter(source, replay="t.tape")
    assert (report.verdict, report.forgiven) == ("ok", {"secret": 2})


def test_a_tape_from_another_zone_replays_and_the_report_counts_what_differed(upstream, zone):
    source = "import uuid; ask(f'{time.strftime(\"%F\")} {uuid.uuid4()} {uuid.uuid4()}')"
    zone("WEST+12")
    meter(source, upstream(), record="t.tape")
    zone("EAST-12")
    report = meter(source, replay="t.tape")
    assert (report.verdict, report.forgiven) == ("ok", {"time": 1, "uuid": 2})
    assert report.check("replay.matched").reason.endswith("forgiven: 1 timestamp, 2 UUIDs")


@pytest.fixture
def zone(monkeypatch):
    def move_to(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move_to
    monkeypatch.undo()
    time.tzset()


def test_an_id_that_is_edited_in_the_scenario_is_drift():
    def scenario(**tape_options):
        arguments = write()
        file = Path(arguments["file"])
        file.write_text(file.read_text().replace("Refund order", f"For tenant {uuid4()}, refund order"))
        return api.scenario(**arguments, **tape_options)

    scenario(record="t.tape")
    report = scenario(replay="t.tape")
    assert (report.verdict, "is not new in this run" in report.diff) == ("fail", True)


@pytest.mark.parametrize("cap", [None, 30])
def test_a_replay_has_the_attempt_cap_of_its_tape(cap):
    source = "for _ in range(25): ask()"
    meter(source, record="t.tape", options={"rehearse": True, "max_attempts": cap})
    assert meter(source, replay="t.tape").ok


def test_a_tapes_price_is_never_what_live_calls_are_held_to(upstream):
    meter("ask('a')", server := upstream(), record="t.tape", options={"price": "0,0"})
    options = {"base_url": server.url, "budget_usd": 0}
    report = meter("ask('a'); ask('b')", options=options, replay="t.tape", live_after_drift=True)
    assert (report.ok, len(server.requests)) == (False, 1)


def test_a_run_that_is_ended_by_a_signal_writes_no_tape():
    command = program("ask(); open('asked', 'w'); time.sleep(99)")
    with start("meter", "--rehearse", "--record", "t.tape", "--", *command) as run:
        eventually(Path("asked").exists)
        run.send_signal(signal.SIGTERM)
        run.communicate()
    assert not Path("t.tape").exists()


def test_a_tape_that_cannot_be_written_or_read_is_never_a_pass(upstream):
    report = meter("ask(); os.mkdir('t.tape')", upstream(), record="t.tape")
    assert (report.verdict, "can't write t.tape" in report.cause) == ("unknown", True)
    Path("bad.tape").write_text('{"qualify_tape": 1, "calls": [')
    assert_usage_error(qualify("meter", "--replay", "bad.tape", "--", "touch", "ran"), "damaged")
    assert not Path("ran").exists()


def test_a_replay_is_not_a_gates_live_step(upstream, warm_steps):
    meter("ask()", server := upstream(), record="t.tape")
    step = subprocess.list2cmdline(["qualify", "meter", "--replay", "t.tape", "--", sys.executable, "ask.py"])
    Path("ask.py").write_text(program("ask()")[-1])
    Path("gate.toml").write_text(f"[[step]]\nname = 'a'\nlive = true\nrun = '{step}'")
    result = qualify("gate", "gate.toml", "--live", "--base-url", server.url, "--price", "1,1")
    assert (result.returncode, "exited with code 0, but no live model call" in result.stdout) == (2, True)


SUITE = """
import os, httpx, pytest
CLIENT = httpx.Client(verify=False, base_url=os.environ["OPENAI_BASE_URL"], headers={"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})

@pytest.mark.parametrize("n", ["a/1", "a 1", "b"])
def test_asks(n):
    CLIENT.post("/chat/completions", json={"model": "gpt-6-luna", "messages": [{"role": "user", "content": n + os.environ.get("EDIT", "") * (n == "b")}]})

def test_scenario(qualify_scenario):
    assert qualify_scenario("task/s.toml").mode == os.environ["MODE"]

def test_nothing():
    pass
"""


def test_the_pytest_plugin_keeps_a_tape_for_each_test():
    Path("test_it.py").write_text(SUITE)
    script = write(rules='[[rule]]\nfact = "order"\nreaches = "triage"')["script"]
    recorded = run_pytest(
        "--qualify-rehearse",
        "--qualify-price=1,1",
        f"--qualify-script={script}",
        "--qualify-record=tapes",
        MODE="rehearsal",
    )
    assert (recorded.returncode, len(list(Path("tapes").iterdir()))) == (0, 4), recorded.stdout
    replayed = run_pytest("--qualify-replay=tapes", "-n2", MODE="replay")
    assert (replayed.returncode, "OK (replay)" in replayed.stdout) == (0, True), replayed.stdout
    drifted = run_pytest("--qualify-replay=tapes", "-k", "asks", EDIT="ye")
    assert (drifted.returncode, "1 failed, 2 passed" in drifted.stdout, "- b\n+ bye" in drifted.stdout) == (
        1,
        True,
        True,
    ), drifted.stdout


ENDINGS = (
    SUITE.partition("@pytest")[0]
    + """
import unittest
AGAIN = os.environ.get("AGAIN", "")

def ask(text):
    CLIENT.post("/chat/completions", json={"model": "gpt-6-luna", "messages": [{"role": "user", "content": text + AGAIN}]})

@pytest.fixture
def greeted():
    ask("hello")

def test_calls_no_more():
    AGAIN or ask("once")

def test_fails():
    ask("fail")
    assert not AGAIN

class TestParts(unittest.TestCase):
    def test_a_subtest_fails(self):
        ask("subtest")
        for n in range(4):
            with self.subTest(n):
                assert n or not AGAIN

    def test_a_subtest_is_skipped(self):
        ask("skip")
        with self.subTest():
            self.skipTest("not here")

def test_swallows_an_outage():
    ask("outage")

def test_is_interrupted(greeted):
    if AGAIN:
        pytest.exit("enough", returncode=1)
    ask("more")
"""
)


def test_only_a_test_that_played_out_replaces_its_tape(upstream):
    server = upstream(lambda seen: error(503) if "outage!" in str(seen.body) else seen.play())
    arguments = [f"--qualify-base-url={server.url}", "--qualify-record=tapes"]
    Path("test_it.py").write_text(ENDINGS)
    assert run_pytest(*arguments).returncode == 0
    before = {path.name: path.read_text() for path in Path("tapes").iterdir()}
    run_pytest(*arguments, AGAIN="!")
    changed = [name.split("-")[1] for name, text in before.items() if Path("tapes", name).read_text() != text]
    assert (len(before), sorted(changed)) == (6, ["TestParts", "test_calls_no_more"])
    assert ["skip!" in path.read_text() for path in Path("tapes").glob("*is_skipped*")] == [True]
    assert "a real model's replies" in run_pytest("--qualify-rehearse", "--qualify-record=tapes").stderr
    assert " 1 passed" in run_pytest("--qualify-replay=tapes", "-k", "no_more", AGAIN="!").stdout
