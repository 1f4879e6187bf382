"""The world's HTTP face, as its participants meet it."""

import asyncio

from qualify.evidence import events as ev
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.workloads.hosted.hosting import HostedWorld
from qualify.workloads.hosted.rubric import WorldRubric
from qualify.world.spec import find_world, load_world
from tests.support.running import evidence


def in_a_world(play):
    """Run `play(hosted)` in a world whose residents the test plays itself, and return the evidence."""

    async def work(run):
        hosted = HostedWorld(run, load_world(find_world("handoff")))
        await hosted.open()
        await play(hosted)

    job = Job(rubric=WorldRubric(), subject="", check_ids=["shutdown.clean"], work=work)
    record = evidence(asyncio.run(execute_run(resolve(Options(rehearse=True, price="0,0")), job)))
    assert not (crash := record.first(ev.Crashed)), crash.traceback
    return record


def test_each_key_opens_only_its_own_routes():
    async def play(hosted):
        hosted.keys["stranger"] = "nope"
        assert (await hosted.post("stranger", "/v1/commands", {"command": "who"}))[0] == 401
        assert (await hosted.post("observer", "/v1/join", {}))[0] == 403
        assert (await hosted.post("seeker", "/v1/chat/completions", {}))[0] == 403
        assert (await hosted.post("observer", "/v1/commands", {"command": "instructions"}))[0] == 400

    assert in_a_world(play).first(ev.ActionRejected).result_code == "unknown_command"


def test_the_actor_comes_from_the_key_whatever_the_body_claims():
    async def play(hosted):
        turns = {}
        for name in ("seeker", "holder"):
            _, briefing = await hosted.post(name, "/v1/join", {"name": "holder"})
            assert briefing["name"] == name
            turns[name] = (await hosted.post(name, "/v1/turns", {"self": True}))[1]["turn"]
        tell = {"tool": "tell", "from": "holder", "arguments": {"to": "holder", "text": "hi", "from": "holder"}}
        _, refusal = await hosted.post("seeker", "/v1/actions", tell | {"turn": turns["holder"]})
        assert refusal["code"] == "no_such_turn"
        assert (await hosted.post("seeker", "/v1/actions", tell | {"turn": turns["seeker"]}))[1]["ok"]
        assert hosted.host.turn_of("seeker", turns["holder"]) is None
        for name, turn in turns.items():
            await hosted.post(name, "/v1/turns/end", {"turn": turn})

    assert [message.actor for message in in_a_world(play).all(ev.MessageStored)] == ["seeker"]
