"""What a child is given in place of the user's keys."""

import asyncio
import json
import shlex
from pathlib import Path

import pytest

import qualify
from qualify.run.options import Options
from qualify.workloads.gate.job import run_gate
from qualify.workloads.parity.arms import run_parity
from tests.support.programs import program
from tests.support.running import KEY, run_meter, world_file

DOTENV = {
    "OPENAI_API_KEY": KEY,
    "OUR_OWN_NAME": KEY,
    "GROQ_API_KEY": "gsk-only-in-the-file",
    "ANTHROPIC_AUTH_TOKEN": "sk-ant-only-in-the-file",
    "GOOGLE_GENAI_USE_VERTEXAI": "true",
    "OPENAI_API_BASE": "http://127.0.0.1:1/v1",
    "DATABASE": "orders",
}
# It fills in what is missing, as load_dotenv() does, and notes which values came from the file.
LOADS_DOTENV = program("""
    dotenv = json.load(open("dotenv.json"))
    for name, value in dotenv.items():
        os.environ.setdefault(name, value)
    print(*(name for name, value in dotenv.items() if os.environ[name] == value), file=open("refilled", "a"))
""")
IN_A_SHELL = json.dumps(shlex.join(LOADS_DOTENV))


def gate_step():
    Path("gate.toml").write_text(f'[[step]]\nname = "a"\nrun = {IN_A_SHELL}')
    asyncio.run(run_gate(Options(), Path("gate.toml")))


def scenario_with_setup_and_check():
    Path("s.toml").write_text(f"setup = {IN_A_SHELL}\nrun = {IN_A_SHELL}\n[[rule]]\ncheck = {IN_A_SHELL}")
    qualify.scenario("s.toml", rehearse=True)


def resident():
    command = ("[residents.holder]", f"[residents.holder]\ncommand = {json.dumps(LOADS_DOTENV)}")
    qualify.handoff(world=world_file(Path.cwd(), command), rehearse=True)


CHILDREN = {
    "gate": (gate_step, 1),
    "scenario": (scenario_with_setup_and_check, 3),
    "resident": (resident, 1),
    "crew": (lambda: qualify.handoff(command=LOADS_DOTENV, rehearse=True), 1),
    "meter": (lambda: asyncio.run(run_meter(Options(rehearse=True), LOADS_DOTENV)), 1),
    "parity": (lambda: asyncio.run(run_parity(Options(rehearse=True), LOADS_DOTENV)), 2),
}


@pytest.mark.parametrize("kind", CHILDREN)
def test_a_dotenv_file_gives_no_child_a_key_or_a_way_around_the_gateway(kind, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OUR_OWN_NAME", KEY)
    Path("dotenv.json").write_text(json.dumps(DOTENV))
    run, children = CHILDREN[kind]
    run()
    assert Path("refilled").read_text().splitlines() == ["DATABASE"] * children
