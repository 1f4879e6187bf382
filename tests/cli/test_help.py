import shlex
from pathlib import Path

import pytest
import typer

from qualify import UsageError
from qualify.cli.app import _build, invoke
from qualify.cli.help import EXAMPLES, GROUPS
from qualify.run.supervisor import Supervisor


def printed(capsys, *arguments):
    assert invoke(list(arguments), Supervisor()) == 0
    return capsys.readouterr().out


def test_the_way_in_comes_before_the_list_of_commands(capsys):
    page = printed(capsys, "--help")
    assert page.index("qualify handoff --rehearse\n") < page.index("--draft") < page.index(next(iter(GROUPS)))
    assert printed(capsys, "help") == page


def test_a_command_shows_examples_then_its_own_flags_then_the_shared_ones(capsys):
    page = printed(capsys, "help", "scenario")
    places = [page.index(f"\n{start}") for start in ("Examples:", "  --sweep", "Limits:", "  --budget-usd", "Output:")]
    assert places == sorted(places)
    assert page.startswith("Usage: qualify scenario [OPTIONS] PATH...\n")


@pytest.mark.parametrize("example", sorted({command for each in EXAMPLES.values() for _, command in each}))
def test_an_example_is_a_command_that_parses(example):
    _, name, *arguments = shlex.split(example)
    command = typer.main.get_command(_build([name])).commands[name]
    assert command.make_context(name, arguments).args == []


@pytest.mark.parametrize(
    ("arguments", "way_in"),
    [([], "--rehearse"), (["scenario", "crew.py"], "--draft"), (["scenario", "missing.toml"], "--draft")],
)
def test_a_first_guess_is_told_the_way_in(arguments, way_in):
    Path("crew.py").write_text("import openai")
    with pytest.raises(UsageError, match=way_in):
        invoke(arguments, Supervisor())
