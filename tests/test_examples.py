"""The commands in examples/README.md, word for word, with the real frameworks. `.ci/examples` installs those."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.running import ROOT

EXAMPLES = ROOT / "examples"
ROW = re.compile(r"^\| \[.+?\]\((.+?)\) \|.+\| (?:`(\w+)`|none) \| `(qualify .+)` \|$", re.M)
ROWS = {path: (shape or None, command) for path, shape, command in ROW.findall((EXAMPLES / "README.md").read_text())}
RESIDENT = "resident/resident.mjs"
CREWS = {
    "crews/openai_agents_crew.py": ["agents"],
    "crews/pydantic_ai_crew.py": ["pydantic_ai"],
    "crews/langgraph_crew.py": ["langchain", "langchain_openai", "langgraph"],
}


def require(name, found):
    if not found:
        stop = pytest.fail if os.environ.get("QUALIFY_TEST_EXAMPLES") == "1" else pytest.skip
        stop(f"{name} is not installed: see examples/README.md")


@pytest.fixture
def root(tmp_path):
    """Stands in for the repository root, so that nothing is written into the checkout."""
    for folder in ("crews", "resident"):
        shutil.copytree(EXAMPLES / folder, tmp_path / "examples" / folder)
    return tmp_path


def rehearse(root, command):
    assert " --rehearse " in command
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    result = subprocess.run(command, shell=True, cwd=root, env=environment, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stdout + result.stderr
    [written] = root.glob("reports/*/report.json")
    report = json.loads(written.read_bytes())
    assert (report["verdict"], report["mode"]) == ("ok", "rehearsal")
    return report


def test_the_readme_has_a_command_for_every_example_and_shows_both_shapes():
    crews = {f"crews/{path.name}" for path in EXAMPLES.glob("crews/*.py")}
    assert set(ROWS) == {*CREWS, RESIDENT} == {*crews, RESIDENT}
    assert {ROWS[crew][0] for crew in crews} == {"returned", "transferred"}


@pytest.mark.parametrize("crew", CREWS)
def test_a_crew_passes_in_the_shape_that_the_readme_gives(root, crew):
    for module in CREWS[crew]:
        require(module, importlib.util.find_spec(module))
    shape, command = ROWS[crew]
    assert command.endswith(crew)
    assert rehearse(root, command)["shape"] == shape


def test_the_node_resident_passes_as_the_holder(root):
    require("node", shutil.which("node"))
    shape, command = ROWS[RESIDENT]
    assert rehearse(root, command)["shape"] == shape


def test_the_node_resident_passes_as_the_seeker_too(root):
    require("node", shutil.which("node"))
    world = root / "examples/resident/world.toml"
    text = world.read_text()
    [command] = re.findall(r"^command = .*\n", text, re.M)
    before, heading, after = text.partition("[residents.seeker]\n")
    world.write_text(before + heading + command + after)
    rehearse(root, ROWS[RESIDENT][1])
