"""A run inside another gives the result that it gives alone."""

import asyncio
import json
import shlex
from pathlib import Path

import pytest

import qualify
from qualify.run.options import Options
from qualify.tapes.options import TapeOptions
from qualify.workloads.gate.job import run_gate
from qualify.workloads.meter.session import Session
from tests.support.programs import program

SCRIPT = """
[[reply]]
agent = "billing"
times = 1
text = "Refunded {order} to {card}"
[[reply]]
when = "Again"
text = "It was {order}"
[[reply]]
when = "Break"
status = 418
"""
BILLING = """
    said = ask(sys.stdin.read(), "You handle money.", model="gpt-6-sol")
    assert said == f"Refunded {os.environ['QUALIFY_FACT_ORDER']} to (not known)", said
    print(said)
"""
STORED_THREAD = """
    url, key = os.environ["OPENAI_BASE_URL"] + "/responses", os.environ["OPENAI_API_KEY"]
    first = post(url, key, {"model": "gpt-6-luna", "input": sys.stdin.read()})
    print(post(url, key, {"model": "gpt-6-luna", "input": "Again", "previous_response_id": first["id"]}))
"""
SCRIPTED_ERROR = """
    try:
        ask("Break")
    except urllib.error.HTTPError as error:
        assert error.code == 418
        print(ask("Again " + sys.stdin.read()))
"""
REHEARSED = {"rehearse": True, "script": "replies.toml"}


def write_scenario(crew):
    Path("replies.toml").write_text(SCRIPT)
    Path("s.toml").write_text(f"""
        run = {json.dumps(shlex.join(program(crew)))}
        input = "Refund {{order}}"
        facts = {{ order = "ORD-48213", card = "4242 4242 4242 4242" }}
        agents = {{ billing = "You handle money" }}
        rule = [{{ fact = "order", reaches = ["output"] }}]
    """)


@pytest.fixture
def inside(monkeypatch):
    """Put the rest of the test inside a run, as the pytest plugin does. Returns what ends that run."""
    sessions = []

    def enter(**options):
        sessions.append(session := Session(Options(**options), TapeOptions()))
        for name, value in session.start().items():
            monkeypatch.setenv(name, value)
        return lambda: session.finish(0)

    yield enter
    for session in sessions:
        session.finish(0)


@pytest.mark.parametrize(
    ("crew", "calls"), [(BILLING, 1), (STORED_THREAD, 2), (SCRIPTED_ERROR, 2)], ids=["agent", "thread", "error"]
)
def test_an_outer_runs_script_knows_each_scenarios_agents_and_facts(inside, crew, calls):
    write_scenario(crew)
    assert qualify.scenario("s.toml", **REHEARSED).verdict == "ok"
    finish = inside(**REHEARSED)
    for report in (qualify.scenario("s.toml"), qualify.scenario("s.toml")):
        assert (report.verdict, report.mode) == ("ok", "rehearsal"), report.cause
    assert finish().budget.attempts == 2 * calls


@pytest.mark.parametrize("limit", [{"allow_model": ["gpt-6-luna"]}, {"max_attempts": 0}])
def test_a_limit_that_the_user_gave_the_outer_run_holds(inside, limit):
    write_scenario(BILLING)
    finish = inside(**REHEARSED, **limit)
    assert qualify.scenario("s.toml").verdict == "unknown"
    assert finish().budget.attempts == 0


def test_an_outer_runs_script_may_also_have_other_scenarios_agents_and_long_replies(inside):
    write_scenario("assert len(ask('Long')) == 200_000; print(sys.stdin.read())")
    more = f'[[reply]]\nagent = "shipping"\ntext = "Sent"\n[[reply]]\ntext = "{"word " * 40_000}"'
    Path("replies.toml").write_text(SCRIPT + more)
    inside(**REHEARSED)
    assert qualify.scenario("s.toml").verdict == "ok"


def test_a_script_reaches_a_scenario_through_a_gate_and_a_meter():
    write_scenario(BILLING)
    Path("gate.toml").write_text('[[step]]\nname = "a"\nlive = true\nrun = "qualify meter -- qualify scenario s.toml"')
    report = asyncio.run(run_gate(Options(**REHEARSED), Path("gate.toml"), live=True))
    assert (report.steps[0].exit_code, report.budget.attempts) == (0, 1), report.cause
    assert "a rehearsal does not count" in report.cause


def test_a_crew_is_played_as_it_would_be_alone(inside):
    crew = program("""
        tools = [{"type": "function", "function": {"name": "transfer_to_holder", "parameters": {"type": "object"}}}]
        request = {"role": "user", "content": os.environ["QUALIFY_REQUEST"]}
        reply = chat(request, key="QUALIFY_SEEKER_KEY", tools=tools)["choices"][0]["message"]
        assert reply["tool_calls"]
        print(ask(request["content"], os.environ["QUALIFY_TOKEN"], key="QUALIFY_HOLDER_KEY"))
    """)
    inside(rehearse=True)
    report = qualify.handoff(command=crew)
    assert report.verdict == "ok", report.cause


def test_a_run_that_rehearses_by_itself_does_not_take_the_outer_runs_model(inside):
    inside(rehearse=True, model="unlisted", price="0,0")
    inner = qualify.handoff(rehearse=True)
    assert (inner.verdict, inner.route["model"]) == ("ok", "gpt-6-luna")
