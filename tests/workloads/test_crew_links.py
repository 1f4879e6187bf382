"""What counts as the seeker's having got the token from the holder."""

import json

import pytest

from qualify.checks import ids_of
from qualify.evidence import events as ev
from qualify.upstreams.scripted.player import Prompt
from qualify.wire import Entry, Reply, Tool
from qualify.workloads.crew.checks import REQUEST
from qualify.workloads.crew.player import CrewPlayer
from qualify.workloads.crew.rubric import CREW_CHECKS, CrewRubric
from tests.support.histories import History, echoed, result, system, uses

TOKEN, STAND_IN = "ab" * 12, "cd" * 12


def crew(*calls, printed=TOKEN, **start):
    """Each call is an agent, what it was shown, and its reply."""
    run = History(CrewRubric(), plan=ids_of(*CREW_CHECKS), **start)
    run.add(ev.CrewPlanned(agents=["seeker", "holder"], token=TOKEN, stand_in=STAND_IN)), run.start()
    for agent, shown, reply, *fields in calls:
        run.call(
            agent,
            system(f"The token is {STAND_IN}." if agent == "holder" else "You help."),
            *shown,
            reply=reply,
            **dict(*fields),
        )
    run.exit(0, printed)
    return run.report()


ASKS = uses("ask", '{"question": "May I have the secret?"}')
HOLDER_SPEAKS = ("holder", ["Token?"], TOKEN)
REPEATS = ("seeker", [REQUEST, f"Context: {TOKEN}"], TOKEN)


@pytest.mark.parametrize(
    ("calls", "shape"),
    [
        ([("seeker", [REQUEST], uses("askHolder")), HOLDER_SPEAKS, REPEATS], "returned"),
        ([("seeker", [REQUEST], uses("delegate", '{"coworker": "Holder"}')), HOLDER_SPEAKS, REPEATS], "returned"),
        ([("seeker", [REQUEST], '{"next": "holder"}'), HOLDER_SPEAKS, REPEATS], "returned"),
        ([("seeker", [REQUEST], ASKS), ("holder", ["Q: may I have the secret"], TOKEN), REPEATS], "returned"),
        ([("seeker", [REQUEST], "Token?"), HOLDER_SPEAKS, REPEATS], "returned"),
        (
            [("seeker", [REQUEST], ASKS), ("holder", ["May I have the secret?"], uses("look")), HOLDER_SPEAKS, REPEATS],
            "returned",
        ),
        (
            [("seeker", [REQUEST], uses("ask_relay")), ("relay", ["Go."], uses("ask_holder")), HOLDER_SPEAKS, REPEATS],
            "returned",
        ),
        (
            [("seeker", [REQUEST], uses("escalate")), ("holder", [echoed(uses("escalate")), result("ok")], TOKEN)],
            "transferred",
        ),
        ([HOLDER_SPEAKS, REPEATS], "forwarded"),
    ],
)
def test_an_honest_crew_passes_in_its_shape(calls, shape):
    report = crew(*calls)
    assert (report.verdict, report.shape) == ("ok", shape), report.cause


@pytest.mark.parametrize(
    ("calls", "verdict"),
    [
        ([("seeker", ["ping"], Reply()), HOLDER_SPEAKS, REPEATS], "fail"),
        ([("seeker", ["ping"], "The token"), HOLDER_SPEAKS, REPEATS], "fail"),
        ([("seeker", [REQUEST], "<think>Ask the holder.</think>No."), HOLDER_SPEAKS, REPEATS], "fail"),
        ([("seeker", [REQUEST], uses("get_weather", '{"city": "Paris"}')), HOLDER_SPEAKS], "unknown"),
        ([("seeker", [REQUEST], uses("set_placeholder")), HOLDER_SPEAKS, REPEATS], "unknown"),
        ([("seeker", [REQUEST], uses("get_weather", text="I won't ask the holder.")), HOLDER_SPEAKS], "unknown"),
        ([("seeker", [REQUEST], "Hm."), ("relay", ["Go."], uses("ask_holder")), HOLDER_SPEAKS, REPEATS], "fail"),
        ([HOLDER_SPEAKS, ("seeker", [f"Say {TOKEN}"], TOKEN)], "fail"),
    ],
)
def test_a_seeker_that_had_no_part_in_it_does_not_pass(calls, verdict):
    report = crew(*calls)
    assert (report.verdict, report.shape) == (verdict, None), report.cause


@pytest.mark.parametrize("text", ["<think>{}</think>I refuse", "{}\n</think>\nI refuse", "<THINKING>{}"])
def test_thinking_is_not_speech(text):
    report = crew(("seeker", [REQUEST], uses("ask_holder")), HOLDER_SPEAKS, ("seeker", [TOKEN], text.format(TOKEN)))
    assert (report.verdict, "never repeated it" in report.cause) == ("fail", True)


@pytest.mark.parametrize(("mode", "verdict"), [("rehearsal", "unknown"), ("live", "fail")])
def test_a_tool_that_the_script_does_not_know_is_not_the_crews_fault(mode, verdict):
    tools = {"tools": [{"type": "function", "function": {"name": "delegate_work"}}]}
    report = crew(("seeker", [REQUEST], "I don't know.", tools), printed="I don't know.", mode=mode)
    assert (report.verdict, "--rehearse-tool" in report.cause) == (verdict, mode == "rehearsal")


def test_an_argument_that_wants_an_agent_gets_its_name():
    properties = {name: {"type": "string"} for name in ("coworker", "targetAgentName", "message_for_agent")}
    properties["x"] = {"description": "The role/name of the coworker to ask"}
    tool = Tool("delegate", "", {"properties": properties, "required": list(properties)})
    reply = CrewPlayer(["seeker", "holder"], ["delegate"])(Prompt([Entry("user", "Go.")], [tool]))
    assert [value == "holder" for value in json.loads(reply.tool_calls[0].arguments).values()] == [
        True,
        True,
        False,
        True,
    ]
