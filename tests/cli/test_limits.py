"""What is too large or too deep is refused in one line, and an early signal is no crash."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from qualify import UsageError, load_report
from qualify.upstreams.scripted.script import load_script
from qualify.workloads.gate.spec import load_gate
from qualify.world.spec import load_world
from tests.support.running import assert_usage_error, qualify, world_file


def residents(number):
    return "[residents.seeker]\n" + "".join(f"[residents.r{n}]\n" for n in range(1, number))


TOO_MUCH = {
    "residents": (load_world, residents(1000), "1,000 entries under residents.*100"),
    "assertions": (
        load_world,
        residents(1) + "".join(f"[[assertion]]\nname = 'a{n}'\nat_most = 1\n" for n in range(1001)),
        "1,001 entries under assertion",
    ),
    "rules": (load_script, "[[reply]]\ntext = ''\n" * 10_001, "10,001 entries under reply"),
    "gate": (load_gate, "#" * 5_000_000, "larger than 4 MiB"),
    "arrays": (load_script, "[[reply]]\ntool = 't'\narguments.a = " + "[" * 150 + "]" * 150, "100 levels"),
    "endless arrays": (load_gate, "a = " + "[" * 5000, "100 levels"),
    "dotted key": (load_world, "route.extra_body" + ".a" * 3000 + " = 1", "100 levels"),
    "unfinished key": (load_world, "a." * 3000, "100 levels"),
    "digits": (load_world, "max_hops = " + "9" * 5000, "not valid TOML"),
    "hex digits": (load_world, f"max_hops = 0x{'f' * 5000}\n{residents(1)}", "64 bits"),
    "command": (load_world, f"{residents(1)}command = '{'x' * 140_000}'", "command.*131,072"),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_a_file_past_a_limit_is_refused_with_the_limit(tmp_path, case):
    load, text, named = TOO_MUCH[case]
    (tmp_path / "file.toml").write_text(text)
    with pytest.raises(UsageError, match=named):
        load(tmp_path / "file.toml")


def test_a_world_at_the_limit_loads(tmp_path):
    (tmp_path / "file.toml").write_text(residents(100))
    assert len(load_world(tmp_path / "file.toml").residents) == 100


def test_a_huge_world_is_one_line_and_creates_nothing(tmp_path):
    world = world_file(tmp_path, extra="#" * 5_000_000)
    assert_usage_error(qualify("handoff", "--rehearse", "--world", world), "world.toml", "4 MiB")
    assert list(tmp_path.iterdir()) == [world]


@pytest.mark.parametrize("text", ["[" * 100_000, '{"evidence":' * 100_000, '{"evidence": [1]}', "\0"], ids=range(4))
def test_a_damaged_report_file_does_not_stop_the_evidence_from_being_graded(handoff, text):
    directory = Path(handoff().directory)
    (directory / "report.json").write_text(text)
    assert load_report(directory).ok


SIGNAL_AT_AN_IMPORT = """
import os, runpy, sys

module, number, where = sys.argv[1:4]
del sys.argv[1:4]

class Sender:
    def send(self, *_):
        os.kill(os.getpid(), int(number))
        for _ in range(100): pass

class Finder:
    def find_spec(self, name, *_):
        if name == module:
            if where == "plain":
                Sender().send()
            elif where == "finaliser":
                type("Dropped", (), {"__del__": Sender.send})()
            else:
                type("Owner", (), {"field": type("Field", (), {"__set_name__": Sender.send})()})

sys.meta_path.insert(0, Finder())
runpy.run_module("qualify", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("module", "number", "where", "words"),
    [
        ("qualify.run.supervisor", signal.SIGINT, "plain", "handoff --rehearse"),
        ("qualify.run.supervisor", signal.SIGTERM, "plain", "--version"),
        ("typer", signal.SIGINT, "plain", "--version"),
        ("typer", signal.SIGTERM, "plain", "gate missing.toml"),
        ("qualify.workloads.benchmark.importing", signal.SIGTERM, "plain", "benchmark import"),
        ("encodings.utf_8_sig", signal.SIGINT, "finaliser", "worlds"),
        ("encodings.utf_8_sig", signal.SIGTERM, "class", "worlds"),
    ],
)
def test_a_signal_during_an_import_gives_its_exit_code_and_no_traceback(module, number, where, words):
    argv = [sys.executable, "-c", SIGNAL_AT_AN_IMPORT, module, str(int(number)), where, *words.split()]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert result.returncode == 128 + number, result.stderr
    assert "Traceback" not in result.stderr
