"""Bugs that the simulator must catch. Each is put into a copy of the package, and seeds run until one fails."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.simulation.seeds import run_seeds

ROOT = Path(__file__).parents[2]
PLANTS = tomllib.loads(Path(__file__).with_name("plants.toml").read_text())


def planted(name):
    """The text of each file that the bug changes."""
    texts = {}
    for file, old, new in PLANTS[name]["edits"]:
        text = texts.get(file) or (ROOT / "qualify" / file).read_text()
        if text.count(old) != 1:
            raise SystemExit(f"the plant {name} no longer applies: {old!r} is in {file} {text.count(old)} times")
        texts[file] = text.replace(old, new)
    return texts


def hunt(texts, first, seeds, jobs=1):
    """The first seed that fails, with the promise that it broke, or None."""
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("qualify", "worlds"):
            shutil.copytree(ROOT / folder, Path(copy, folder))
        for file, text in texts.items():
            Path(copy, "qualify", file).write_text(text)
        command = [sys.executable, "-m", "tests.simulation", "--stop", f"--first={first}", f"--seeds={seeds}"]
        env = os.environ | {"PYTHONPATH": os.pathsep.join([copy, str(ROOT)])}
        done = subprocess.run([*command, f"--jobs={jobs}"], cwd=copy, env=env, capture_output=True, text=True)
    found = re.match(r"seed (-?\d+): (.*)", done.stdout)
    if done.returncode and not found:
        raise SystemExit(done.stderr)
    return found and (int(found[1]), found[2])


def try_each(names, first, seeds, jobs):
    """A plant counts only if it broke the promise that it is meant to, in a seed that holds without it."""
    if strangers := set(names) - PLANTS.keys():
        raise SystemExit(f"there is no plant {min(strangers)}; there are {', '.join(PLANTS)}")
    changes, missed = {name: planted(name) for name in names or PLANTS}, 0
    for name, texts in changes.items():
        seed, broken = hunt(texts, first, seeds, jobs) or (None, "")
        if seed is None:
            outcome = f"MISSED in {seeds:,} seeds"
        elif not broken.startswith(tuple(PLANTS[name]["breaks"])) or any(
            each.broken for each in list(run_seeds([seed]))
        ):
            outcome = f"MISSED: seed {seed} failed for another reason: {broken}"
        else:
            outcome = f"{seed - first + 1:5,}  {broken[:80]}"
        missed += outcome.startswith("MISSED")
        print(f"{name:28} {outcome}", flush=True)
    print(f"{len(changes) - missed} of {len(changes)} were caught, each after the number of seeds shown")
    return int(missed > 0)
