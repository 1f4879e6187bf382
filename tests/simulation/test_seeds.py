import ast
from collections import Counter
from pathlib import Path

import pytest

from qualify.gateway import accounting
from tests.simulation.__main__ import main
from tests.simulation.cases import MISHAPS
from tests.simulation.host import simulated
from tests.simulation.pinned import PINNED
from tests.simulation.provider import FAULTS
from tests.simulation.seeds import run_case, run_seeds


def test_three_hundred_seeds_hold_and_reach_every_fault_and_give_the_same_again():
    results = list(run_seeds(range(300)))
    assert {result.seed: result.broken for result in results if result.broken} == {}
    reached = Counter(name for result in results for _, name in result.reached)
    assert {*FAULTS, *MISHAPS, "on a cluster", "in processes", "in one process", "0", "1", "2"} <= reached.keys()
    assert {"resumed", "harmful", "failed_openly", "recovered", "replay", "resume_other"} <= reached.keys()
    some = [result for result in results if ("campaigns", "on a cluster") in result.reached][:4] + results[:10]
    assert list(run_seeds([result.seed for result in some])) == some


@pytest.mark.parametrize("name", PINNED)
def test_a_case_that_once_failed_holds(name):
    with simulated():
        assert run_case(PINNED[name]).broken == []


def test_a_seed_that_fails_prints_the_command_that_shows_it_again(monkeypatch, capsys):
    monkeypatch.setattr(accounting, "charge", lambda *_, **__: 0)
    assert main(["--seeds", "50", "--stop"]) == 1
    found, command = capsys.readouterr().out.splitlines()[:2]
    assert "money: the bill is" in found
    assert main(command.removeprefix("  python -m tests.simulation").split()) == 1
    assert found.partition(": ")[2] in capsys.readouterr().out


@pytest.mark.parametrize(
    "name",
    ["oracle", "story_oracle", "books", "provider", "wires", "models", "programs", "story_crew", "client", "conducts"],
)
def test_the_truth_owes_nothing_to_qualify(name):
    nodes = list(ast.walk(ast.parse(Path(__file__).with_name(f"{name}.py").read_text())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert [module for module in modules if module.startswith("qualify")] == []
