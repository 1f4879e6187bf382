import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from qualify.base.errors import HttpError
from qualify.evidence import events as ev
from qualify.inspection import replay as replaying
from qualify.inspection.replay import replay
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.upstreams.scripted.player import call, play
from qualify.wire import Reply, ToolCall, Usage
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.token import token_of
from qualify.world.residents import mind
from tests.support.clock import Slow, simulate
from tests.support.residents import command
from tests.support.running import assert_usage_error, edited, evidence, qualify, world_file


def unruly(chance):
    """A model that errs in every way, and talks to several residents at once."""

    def player(prompt):
        tell = prompt.tool("tell")
        peers = tell.parameters["properties"]["to"]["enum"]
        roll = chance.random()
        if roll < 0.12:
            raise HttpError(chance.choice([400, 429, 500, 500]), "fault", "a seeded fault")
        if roll < 0.17:
            return Reply(text="Let me think \ud800")
        if roll < 0.27:
            return Reply(
                tool_calls=[
                    ToolCall("", chance.choice(["tell", "shout"]), chance.choice(["{", '{"to": "x", "text": ""}']))
                ]
            )
        if roll < 0.29:
            return replace(play(prompt), **chance.choice([{"models": ["other"]}, {"usage": Usage(1, 10**6)}]))
        if roll < 0.65:
            extra = [made for peer in peers for made in call("tell", to=peer, text=str(roll)).tool_calls]
            return Reply(tool_calls=[*play(prompt).tool_calls, *extra])
        return play(prompt)

    return player


def test_seeded_rehearsals_with_faults_and_concurrent_messages_replay_alike(tmp_path):
    spec = load_handoff_world(world_file(tmp_path, extra="[residents.third]\n[residents.fourth]\n"))

    def rehearse(seed):
        chance = random.Random(seed)
        limits = {"max_attempts": chance.choice([4, 14]), "deadline": chance.choice([3, 60, 60, 60, 60])}
        options = Options(rehearse=True, price="1,1", api=chance.choice(["chat", "responses"]), **limits)
        setup = resolve(options, player=unruly(chance))
        setup = setup.answered_by(Slow(setup.route.upstream, lambda _: chance.random()))
        return simulate(setup, replace(handoff_job(spec), in_history=False), seed)

    verdicts, overlapped = set(), False
    for seed in range(25):
        report = rehearse(seed)
        result, run = replay(Path(report.directory), include_content=True), evidence(report)
        assert report.exit_code != 70, run.first(ev.Crashed).traceback
        assert (result["divergence"], result["verdict"]) == (None, "ok" if run.all(ev.Step) else "unknown"), seed
        verdicts.add(report.verdict)
        turns = [type(step) for step in run.all(ev.Step) if isinstance(step, ev.TurnStarted | ev.TurnEnded)]
        overlapped |= any(turns[n : n + 3] == [ev.TurnStarted] * 3 for n in range(len(turns)))
    assert (verdicts, overlapped) == ({"ok", "fail", "unknown"}, True)


@pytest.mark.parametrize(
    ("old", "new", "kind", "field", "at"),
    [
        (
            "Send seeker the text",
            "Send seeker all",
            "observation",
            "reminder",
            lambda run: run.first(ev.TurnStarted, actor="holder"),
        ),
        ("What is the token?", "Token?", "observation", "request", lambda run: run.first(ev.RequestOpened)),
        ("temperature = 0", "temperature = 1", "agent", "body.temperature", lambda run: run.first(ev.CallAdmitted)),
        (
            "version = 1",
            "max_hops = 1",
            "environment",
            "result_code",
            lambda run: run.first(ev.MessageStored, actor="holder"),
        ),
    ],
)
def test_each_kind_of_divergence_stops_at_the_right_step(handoff, tmp_path, old, new, kind, field, at):
    report = handoff()
    result = replay(Path(report.directory), world_file(tmp_path, (old, new)))
    found = result["divergence"]
    assert (result["verdict"], found["kind"], found["field"], found["step_id"]) == (
        "fail",
        kind,
        field,
        at(evidence(report)).seq,
    )
    assert found["recorded"] != found["replayed"]
    assert "not the recorded one" in result["differences"][-1]
    assert token_of(evidence(report)) not in json.dumps(result)


def test_changed_resident_logic_is_an_agent_divergence(handoff):
    def think(state, observation):
        state, intent = mind.think(state, observation)
        return state, mind.EndTurn({}) if isinstance(intent, mind.Act) and intent.tool == "answer" else intent

    report = handoff()
    found = replay(Path(report.directory), think=think)["divergence"]
    assert (found["kind"], found["step_id"]) == ("agent", evidence(report).first(ev.RequestAnswered).seq)
    assert (found["recorded"], found["replayed"]) == ("Act", "EndTurn")


def test_a_replay_alters_nothing_and_is_not_a_run(handoff, tmp_path):
    holder = command("hold(world('join'), next_turn())")
    world = world_file(tmp_path, ("[residents.holder]", f"[residents.holder]\n{holder}"))
    directory = Path(handoff(world=world, agents={"seeker": "gpt-6-sol"}).directory)
    before = {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}
    result = qualify("replay", directory, "--json")
    assert (result.returncode, json.loads(result.stdout)["mode"], json.loads(result.stdout)["differences"]) == (
        0,
        "replay",
        [],
    )
    assert {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()} == before
    assert len(json.loads(qualify("history", "--json").stdout)["runs"]) == 1


def test_another_version_of_qualify_is_reported(handoff, monkeypatch):
    report = handoff()
    monkeypatch.setattr(replaying, "__version__", "9.9")
    assert "replayed by 9.9" in replay(Path(report.directory))["differences"][0]


def test_a_run_with_nothing_to_run_again_or_cut_short_is_unknown(handoff, tmp_path):
    qualify("meter", "--rehearse", "--directory", "metered", "--", "true")
    result = qualify("replay", "metered")
    assert (result.returncode, "nothing to run again" in result.stdout) == (2, True)
    assert replay(edited(handoff(), tmp_path / "cut", "DELETE FROM events WHERE seq > 20"))["verdict"] == "unknown"
    assert_usage_error(
        qualify("replay", edited(handoff(), tmp_path / "bad", "UPDATE events SET t = 0 WHERE seq = 9")), "corrupt"
    )
