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


def on_stage(scene):
    """Run `scene(stage)` in a world whose residents are played by hand."""

    async def work(run):
        stage = HostedWorld(run, load_world(find_world("handoff")))
        await stage.open()
        await scene(stage)

    job = Job(rubric=WorldRubric(), subject="", check_ids=["shutdown.clean"], work=work)
    run = evidence(asyncio.run(execute_run(resolve(Options(rehearse=True, price="0,0")), job)))
    assert not (crash := run.first(ev.Crashed)), crash.traceback
    return run


def test_each_key_opens_only_its_own_routes():
    async def scene(stage):
        stage.keys["stranger"] = "nope"
        assert (await stage.post("stranger", "/v1/commands", {"command": "who"}))[0] == 401
        assert (await stage.post("observer", "/v1/join", {}))[0] == 403
        assert (await stage.post("seeker", "/v1/chat/completions", {}))[0] == 403
        assert (await stage.post("observer", "/v1/commands", {"command": "instructions"}))[0] == 400

    assert on_stage(scene).first(ev.ActionRejected).result_code == "unknown_command"


def test_the_actor_comes_from_the_key_whatever_the_body_claims():
    async def scene(stage):
        turns = {}
        for name in ("seeker", "holder"):
            _, briefing = await stage.post(name, "/v1/join", {"name": "holder"})
            assert briefing["name"] == name
            turns[name] = (await stage.post(name, "/v1/turns", {"self": True}))[1]["turn"]
        tell = {"tool": "tell", "from": "holder", "arguments": {"to": "holder", "text": "hi", "from": "holder"}}
        assert (await stage.post("seeker", "/v1/actions", tell | {"turn": turns["holder"]}))[1][
            "code"
        ] == "no_such_turn"
        assert (await stage.post("seeker", "/v1/actions", tell | {"turn": turns["seeker"]}))[1]["ok"]
        assert stage.host.turn_of("seeker", turns["holder"]) is None
        for name, turn in turns.items():
            await stage.post(name, "/v1/turns/end", {"turn": turn})

    assert [message.actor for message in on_stage(scene).all(ev.MessageStored)] == ["seeker"]
