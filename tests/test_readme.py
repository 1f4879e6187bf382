import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.running import ROOT

README = (ROOT / "README.md").read_text()
OUTPUTS = re.findall(r"^```\n((?:  .*\n)+.*)\n```$", README, re.M)


@pytest.mark.parametrize(
    ("command", "code", "shown"),
    [("qualify handoff --rehearse", 0, OUTPUTS[0]), (re.search(r"^MODEL=.*", README, re.M)[0], 1, OUTPUTS[1])],
    ids=["handoff", "scenario"],
)
def test_a_command_prints_what_the_readme_shows(command, code, shown):
    shutil.copytree(ROOT / "examples/support", "examples/support", ignore=shutil.ignore_patterns("node_modules"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(command, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert result.returncode == code, result.stdout + result.stderr
    assert set(shown.splitlines()) - set(result.stdout.splitlines()) == {"  ..."}
