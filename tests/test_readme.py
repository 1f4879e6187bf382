import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.running import PATH, ROOT, qualify_line

README = (ROOT / "README.md").read_text()
OUTPUTS = re.findall(r"^```\n((?:  .*\n)+.*)\n```$", README, re.M)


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
    shutil.copytree(ROOT / "examples/support", "examples/support", ignore=shutil.ignore_patterns("node_modules"))
    result = run(command)
    assert result.returncode == code, result.stdout + result.stderr
    assert set(shown.splitlines()) - set(result.stdout.splitlines()) == {"  ..."}


def test_the_tutorial_drafts_and_runs_a_scenario_with_no_key():
    page = (ROOT / "docs/tutorial.md").read_text()
    for source, target in re.findall(r"^cp (\S+) (\S+)$", page, re.M):
        shutil.copy(ROOT / source, target)
    rule = re.search(r"^```toml\n(.*?)```", page, re.M | re.S)[1]
    draft, run = re.findall(r"^```console\n\$ (.*?)\n(.*?)```", page, re.M | re.S)[:2]
    for (command, shown), then in ((draft, rule), (run, "")):
        result = qualify_line(command.replace("refund.toml", "refund.toml --rehearse --script replies.toml"))
        assert set(shown.splitlines()) <= set(result.stdout.splitlines()), result.stdout + result.stderr
        with Path("refund.toml").open("a") as file:
            file.write(then)
