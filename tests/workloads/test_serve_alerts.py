"""A served world that does no work is never called well."""

import json
import math
import os
import signal
import subprocess

import httpx
import pytest

from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.traces.liveness import Liveness
from tests.support.residents import command
from tests.support.running import eventually, world_file
from tests.support.served import samples, serving

HOLDER = "me = world('join')\nwhile True: hold(me, next_turn())"
# It does as the request says, after a good call.
OBEYS = """
me = world("join")
while True:
    turn = next_turn()
    call, order = think(turn, "Hi.")[0], turn["deliveries"][0]["text"]
    if order == "answer": act(turn, "answer", text="done")
    if order == "bounce": act(turn, "tell", to=me["peers"][0], text=order)
    for n in range(10 * (order in ("loop", "vary"))): act(turn, "search", page=n * (order == "vary"))
    if order in ("loop", "vary"): act(turn, "answer", text="done")
    if order != "hang": end(turn, [call])
"""


def test_a_loop_shows_and_so_does_a_stuck_turn_after_a_good_one(tmp_path):
    (tmp_path / "w.toml").write_text(f"[residents.seeker]\n{command(OBEYS)}")
    with serving("--rehearse", "--world", "w.toml") as world:
        world.ask("vary")
        assert world.states() == {"seeker": "working"}
        world.ask("loop")
        assert [world.states(loop_after=n)["seeker"] for n in (10, 11)] == ["looping", "working"]
        eventually(lambda: "is looping" in Liveness(directory=world.directory).ask()["cause"])
        with pytest.raises(httpx.TimeoutException):
            world.ask("hang", timeout=0.5)
        assert world.ask("answer").status_code == 200
        assert world.states(stall_after="0.4s") == {"seeker": "stalled"}


def test_dropped_requests_fail_and_name_who_dropped_them(tmp_path):
    residents = "".join(f"[residents.{name}]\n{command(OBEYS)}\n" for name in ("seeker", "holder"))
    (tmp_path / "w.toml").write_text(f"max_hops = 3\n{residents}")
    with serving("--rehearse", "--world", "w.toml") as world:

        def after(order):
            status, result = world.ask(order).status_code, world.send("GET", "/liveness").json()
            return status, world.get("/healthz").status_code, result["cause"]

        dropped = "seeker is failing: it dropped 1 request, the latest because it neither answered nor passed it on"
        assert after("drop") == (502, 503, dropped)
        assert after("answer")[:2] == (200, 200)
        assert after("bounce")[2].startswith("holder is failing: it dropped 1 request, the latest because it went back")
        after("drop"), after("drop"), after("answer")
        assert "seeker is failing: it dropped 3 requests" in after("bounce")[2]
        assert world.stop() == 1


@pytest.mark.parametrize(
    ("flags", "named", "left"),
    [(("--max-attempts", 1), "cap of 1 attempts", 0), (("--budget-usd", 0.003), "budget of $0.003", math.inf)],
)
def test_a_used_up_limit_fails_for_good_and_is_named_at_once(upstream, flags, named, left):
    route = ("--base-url", upstream(lambda seen: seen.play(usage=None)).url, "--price", "0,1")
    with serving(*route, "--world", "solo", *flags, stderr=subprocess.PIPE) as world:
        before = samples(world.get("/metrics"))
        assert world.ask("What is 1 + 1?").status_code == 200
        assert world.states(window="1ms") == {"solver": "failing"}, "though nothing was refused yet"
        refused = world.ask("What is 1 + 1?")
        assert (refused.status_code, named in refused.text) == (502, True)
        assert any(named in line for line in world.process.stderr)
        later = Liveness(directory=world.directory, window="1ms").ask
        assert eventually(lambda: named in later()["cause"]) and later()["verdict"] == "fail"
        now = samples(world.get("/metrics", window="1ms"))
        log = [json.loads(line) for line in (world.directory / "log.jsonl").read_text().splitlines()]
    assert [named in line["reason"] for line in log if line["event"] == "limit_used_up"] == [True]
    assert [each["qualify_resident_state", "solver", "failing"] for each in (before, now)] == [0, 1]
    assert 0 < now["qualify_budget_remaining_usd",] < before["qualify_budget_remaining_usd",]
    assert (now["qualify_attempts_remaining",], now["qualify_limit_used_up",]) == (left, 1)


def test_a_ping_says_whom_it_reached_and_a_death_is_told_at_once(tmp_path, monkeypatch):
    spec = world_file(tmp_path, ("[residents.holder]", f"[residents.holder]\n{command(HOLDER)}"))
    with serving("--rehearse", "--world", spec, stderr=subprocess.PIPE) as world:
        monkeypatch.setenv("QUALIFY_OPERATOR_KEY", world.operator_key)
        well = Liveness(url=world.url, ping=True).ask()
        pid = Evidence.load(world.directory).first(ev.ChildStarted).pid
        os.kill(pid, signal.SIGSTOP)
        monkeypatch.setattr("qualify.traces.liveness.served.ROLL_CALL_S", 0.2)
        frozen = Liveness(url=world.url, ping=True).ask()
        os.kill(pid, signal.SIGKILL)
        assert any("holder is dead" in line for line in world.process.stderr)
    assert (well["verdict"], well["ping"]["reached"], well["ping"]["not_reached"]) == ("ok", ["seeker"], ["holder"])
    assert (frozen["verdict"], frozen["ping"]["silent"]) == ("unknown", ["holder"])
    assert "it reached seeker, and did not reach holder" in frozen["cause"]


def test_the_monitors_key_reads_and_can_do_nothing_else(monkeypatch):
    monkeypatch.setenv("QUALIFY_MONITOR_KEY", key := "monitor-0123456789")
    with serving("--rehearse", "--world", "solo") as world:
        for path in ("/metrics", "/healthz"):
            assert [world.get(path, given).status_code for given in ("", "wrong", key)] == [401, 401, 200]
        assert world.get("/healthz", key, expect="critic").status_code == 503
        assert world.get("/metrics", key, window="2h").status_code == 400
        assert {world.send("POST", path, key).status_code for path in ("/stop", "/chat/completions")} == {401}
