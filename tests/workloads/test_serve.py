import asyncio
import json
import os
import signal
import socket
from contextlib import suppress
from itertools import islice

import httpx
import openai
import pytest

from qualify import UsageError
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.inspection.replay import replay
from qualify.inspection.stored import regrade
from qualify.traces.liveness import Liveness
from qualify.workloads.serve.rubric import ServeRubric
from tests.support.histories import History
from tests.support.residents import command
from tests.support.running import assert_usage_error, dead_url, eventually, qualify, start, verdicts, world_file
from tests.support.served import serving
from tests.support.upstream import error

HOLDER = "me = world('join')\nwhile True: hold(me, next_turn())"


def states(**source):
    return {each["name"]: each["state"] for each in Liveness(**source).ask()["residents"]}


def test_the_stock_client_gets_its_own_answer_and_trace_id_streamed_or_not():
    async def ask(client, n):
        messages = [{"role": "user", "content": f"What is {n} * 7?"}]
        raw = await client.chat.completions.with_raw_response.create(model="any", messages=messages, stream=bool(n % 2))
        if n % 2:
            return raw.headers["x-request-id"], "".join([c.choices[0].delta.content or "" async for c in raw.parse()])
        return raw.headers["x-request-id"], raw.parse().choices[0].message.content

    async def ask_all(world):
        async with openai.AsyncOpenAI(base_url=world.url, api_key=world.client_key) as client:
            return await asyncio.gather(*(ask(client, n) for n in range(12)))

    with serving("--rehearse", "--world", "handoff") as world:
        traces, answers = zip(*asyncio.run(ask_all(world)), strict=True)
        seeker, holder = Liveness(directory=world.directory).ask()["residents"]
        assert world.stop() == 0
    record = Evidence.load(world.directory)
    assert list(answers) == [str(n * 7) for n in range(12)]
    assert set(traces) == {end.trace_id for end in record.all(ev.TurnEnded, resident="holder")}
    assert len(set(traces)) == 12
    assert seeker["autonomy"] == {"turns_by_request": 12, "turns_by_peer": 12, "turns_by_self": 0}
    assert (holder["productivity"]["requests_served"], holder["productivity"]["cost_per_request_usd"] > 0) == (12, True)
    assert replay(world.directory)["verdict"] == "ok"
    assert states(directory=world.directory) == {"seeker": "dead", "holder": "dead"}


def test_every_route_needs_a_key_and_operator_routes_the_operators():
    with serving("--rehearse", "--world", "solo") as world:
        assert world.url.startswith("http://127.0.0.1:")
        assert [world.send("GET", path, "wrong").status_code for path in ("/models", "/liveness", "/nowhere")] == [
            401
        ] * 3
        for method, path in (("GET", "/liveness"), ("POST", "/stop"), ("POST", "/commands"), ("POST", "/turns")):
            assert world.send(method, path, world.client_key).status_code == 403
        assert world.states() == {"solver": "idle"}


def test_a_turn_that_serves_several_requests_links_to_each(tmp_path):
    source = """
world("join")
while not os.path.exists("go"): time.sleep(0.01)
turn = next_turn(batch=5)
for item in turn["deliveries"]: act(turn, "answer", text=item["text"], request=item["id"])
end(turn, [], ["answer"] * 3); next_turn()
"""
    (tmp_path / "w.toml").write_text(f"[residents.seeker]\n{command(source)}")

    async def ask_all(world):
        asks = [asyncio.ensure_future(asyncio.to_thread(world.ask, str(n))) for n in range(3)]
        status = lambda: world.send("POST", "/commands", json={"command": "status"}).json()  # noqa: E731
        await asyncio.to_thread(eventually, lambda: status()["open_requests"] == 3)
        (tmp_path / "go").touch()
        return await asyncio.gather(*asks)

    with serving("--rehearse", "--world", "w.toml") as world:
        responses = asyncio.run(ask_all(world))
        world.stop()
    (turn,) = Evidence.load(world.directory).all(ev.TurnEnded)
    assert [response.json()["choices"][0]["message"]["content"] for response in responses] == ["0", "1", "2"]
    assert {turn.trace_id, *turn.links} == {response.headers["x-request-id"] for response in responses}


def test_a_resident_that_is_stopped_is_stalled_and_one_that_is_killed_is_dead(tmp_path, monkeypatch):
    spec = world_file(tmp_path, ("[residents.holder]", f"[residents.holder]\n{command(HOLDER)}"))
    with serving("--rehearse", "--world", spec) as world:
        monkeypatch.setenv("QUALIFY_OPERATOR_KEY", world.operator_key)
        assert world.ask("What is the token?").status_code == 200
        assert states(url=world.url) == {"seeker": "working", "holder": "working"}
        healthy_at = str(
            Evidence.load(world.directory).start.started_at + Evidence.load(world.directory).events[-1].t + 0.001
        )
        pid = Evidence.load(world.directory).first(ev.ChildStarted).pid

        os.kill(pid, signal.SIGSTOP)
        with suppress(httpx.TimeoutException):
            world.ask("What is the token?", timeout=0.3)
        assert states(url=world.url)["holder"] == "working", "work that is still running is not a failure"
        eventually(lambda: states(url=world.url, stall_after="0.5s") == {"seeker": "working", "holder": "stalled"})
        assert states(directory=world.directory, stall_after="0.5s")["holder"] == "stalled"

        os.kill(pid, signal.SIGKILL)
        eventually(lambda: states(url=world.url)["holder"] == "dead")
        result = qualify("liveness", world.directory)
        assert (result.returncode, "holder is dead: it was killed by signal 9" in result.stdout) == (1, True)
        assert world.ask("What is the token?").status_code == 502
        assert states(url=world.url, at=healthy_at)["holder"] == "working"
        assert world.stop() == 1
    assert (
        verdicts(regrade(world.directory)).items()
        >= {"residents.survived": "fail", "requests.answered": "fail"}.items()
    )


@pytest.mark.parametrize("starved_of", ["budget", "upstream"])
def test_a_starved_resident_is_failing_and_a_ping_shows_it(upstream, monkeypatch, starved_of):
    server = upstream(lambda seen: error(429) if seen.number > 1 else seen.play(usage=None))
    budget = "0.003" if starved_of == "budget" else "1"
    with serving("--base-url", server.url, "--world", "solo", "--price", "0,1", "--budget-usd", budget) as world:
        monkeypatch.setenv("QUALIFY_OPERATOR_KEY", world.operator_key)
        assert (states(url=world.url), server.requests) == ({"solver": "idle"}, [])
        first, second = (Liveness(url=world.url, ping=True).ask() for _ in range(2))
    assert (first["verdict"], first["ping"]["verdict"], first["residents"][0]["state"]) == ("ok", "ok", "working")
    assert (second["verdict"], second["residents"][0]["state"]) == ("fail", "failing")
    assert {"budget": "budget", "upstream": "429"}[starved_of] in second["cause"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_conversation_reaches_the_model_and_a_signal_is_an_orderly_stop(upstream, number):
    server = upstream()
    said = [("system", "Be brief."), ("user", "What is 1 + 1?"), ("assistant", "Two."), ("user", "What is 6 * 7?")]
    with serving("--base-url", server.url, "--world", "solo", "--price", "0,1") as world:
        with openai.OpenAI(base_url=world.url, api_key=world.client_key) as client:
            messages = [{"role": role, "content": text} for role, text in said]
            answer = client.chat.completions.create(model="solo", messages=messages).choices[0].message.content
        world.process.send_signal(number)
        assert (world.process.wait(60), regrade(world.directory).verdict) == (0, "ok")
    assert answer == "42"
    assert all(text in json.dumps(server.requests[0].body) for _, text in said)


def test_a_bad_key_is_told_to_clients_and_stays_failing_until_a_call_completes(upstream):
    refusal = error(401, "no such key, for the prompt SECRET", "invalid_api_key")
    server = upstream(lambda seen: refusal if seen.number == 1 else seen.play())
    with serving("--base-url", server.url, "--world", "solo", "--price", "0,1") as world:
        told = world.ask("What is 1 + 1?").json()["error"]["message"]
        assert told.endswith("solver dropped it, because its model call failed (HTTP 401, invalid_api_key)")
        assert world.get("/healthz", window="1ms").json()["states"] == {"solver": "failing"}
        assert world.ask("What is 1 + 1?").status_code == 200
        eventually(lambda: world.get("/healthz").status_code == 200)
        world.process.terminate()
        assert world.process.wait(60) == 2


@pytest.mark.parametrize(("waited_s", "verdict"), [(1, "ok"), (600, "unknown")])
def test_a_stop_does_not_excuse_a_request_that_had_stalled(waited_s, verdict):
    history = History(ServeRubric(), plan=["requests.answered"])
    for request in "ab":
        history.add(ev.RequestOpened(request=request, trace_id=request, to="solver"))
    history.add(ev.RequestAnswered(turn=None, request="a"))
    history.wait(waited_s)
    history.add(ev.RequestClosed(request="b", reason="shutdown"))
    report = history.report()
    assert (report.verdict, "1 request" in report.cause) == (verdict, True)


def test_a_killed_world_is_not_taken_for_a_working_one(monkeypatch):
    with serving("--rehearse", "--world", "solo") as world:
        monkeypatch.setenv("QUALIFY_OPERATOR_KEY", world.operator_key)
        world.ask("What is 1 + 1?")
        with start("liveness", world.directory, "--follow") as follower:
            assert any("working" in line for line in follower.stdout)
            world.process.kill()
            noticed = any("solver is unknown" in line for line in islice(follower.stdout, 100))
            follower.terminate()
    assert noticed
    assert Liveness(url=world.url).ask()["verdict"] == "unknown"


def test_silence_is_not_health(handoff, upstream):
    directory = handoff().directory
    result = json.loads(qualify("liveness", directory, "--expect", "critic", "--json").stdout)
    assert [(each["name"], each["state"]) for each in result["residents"]][1:] == [
        ("holder", "working"),
        ("critic", "unknown"),
    ]
    assert (result["verdict"], result["mode"]) == ("unknown", "rehearsal")
    for moment in ("2100-01-01T00:00:00Z", "2001-01-01T00:00:00Z"):
        assert qualify("liveness", directory, "--at", moment).returncode == 2
    assert [Liveness(url=url).ask()["verdict"] for url in (dead_url(), upstream().url)] == ["unknown", "unknown"]


@pytest.mark.parametrize(
    "bad", [{"window": "15x"}, {"stall_after": "0"}, {"at": "noon"}, {"otlp": "f"}, {"url": "nope"}]
)
def test_a_bad_question_is_named(bad):
    with pytest.raises(UsageError):
        Liveness(**{"url": dead_url()} | bad).ask()


def test_a_port_in_use_starts_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_usage_error(qualify("serve", "--rehearse", "--port", taken.getsockname()[1]), "can't listen")
    assert not list(tmp_path.iterdir())
