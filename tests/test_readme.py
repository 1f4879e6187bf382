import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from qualify.workloads.scenario.files import read_template
from tests.support.running import PATH, ROOT, qualify_line

README = (ROOT / "README.md").read_text()
OUTPUTS = [text for kind, text in re.findall(r"^```(\w*)\n(.*?)\n```$", README, re.M | re.S) if not kind]


def shell(command):
    """Run a line in a real shell, which starts the installed script."""
    return subprocess.run(command, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": PATH})


@pytest.mark.parametrize(
    ("run", "command", "code", "shown"),
    [
        (qualify_line, "qualify handoff --rehearse", 0, OUTPUTS[0]),
        (shell, re.search(r"^MODEL=.*", README, re.M)[0], 1, OUTPUTS[1]),
    ],
    ids=["handoff", "scenario"],
)
def test_a_command_prints_what_the_readme_shows(run, command, code, shown):
    shutil.copytree(ROOT / "examples/desk", "examples/desk")
    result = run(command)
    assert result.returncode == code, result.stdout + result.stderr
    assert set(shown.splitlines()) - set(result.stdout.splitlines()) == {"  ..."}


def test_the_readmes_scenario_is_the_one_that_it_runs():
    shown = tomllib.loads(re.search(r"^```toml\n(.*?)```", README, re.M | re.S)[1])
    real = read_template(ROOT / "examples/desk/limit.toml").data
    real["tools"] = {"refund_order": {"returns": real["tools"]["refund_order"]["returns"]}}
    assert shown.items() <= real.items()


def test_the_tutorial_goes_from_a_crew_to_a_replayed_suite_with_no_key():
    page = (ROOT / "docs/tutorial.md").read_text()
    for source, target in re.findall(r"^cp (\S+) (\S+)$", page, re.M):
        shutil.copy(ROOT / source, target)
    for name, text in re.findall(r"^```toml\n# (\S+)\n(.*?)```", page, re.M | re.S):
        Path(name).write_text(text)
    Path("tickets.csv").write_text(re.search(r"^```csv\n(.*?)```", page, re.M | re.S)[1])
    steps = re.findall(r"^```console\n\$ (.*?)\n(.*?)```", page, re.M | re.S)
    for (command, shown), code in zip(steps, (1, 0, 0, 0), strict=True):
        result = qualify_line(command if "--replay" in command else f"{command} --rehearse --script replies.toml")
        assert set(shown.splitlines()) <= set(result.stdout.splitlines()), result.stdout + result.stderr
        assert result.returncode == code
