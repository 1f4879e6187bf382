import json

import pytest

from tests.support.inner_pytest import run_pytest
from tests.support.programs import program
from tests.support.running import qualify


def warned(result):
    """Return the flags that a command warned of for being given more than once."""
    return [line.split()[1] for line in result.stderr.splitlines() if "the last one counts" in line]


def test_the_last_value_wins_with_one_warning():
    budgets = ["--budget-usd", "3", "--budget-usd=2", "--budget-usd", "1"]
    result = qualify("handoff", "--rehearse", "--json", *budgets)
    assert (warned(result), json.loads(result.stdout)["budget"]["limit_usd"]) == (["--budget-usd"], 1)


@pytest.mark.parametrize(
    "words",
    [
        "benchmark submissions --ledger a --ledger=b",
        "history --ledger a --ledger b",
        "history --ledger a import --ledger b .",
    ],
)
def test_a_subcommand_warns_too(words):
    assert warned(qualify(*words.split())) == ["--ledger"]


def test_switches_repeatable_flags_values_and_the_users_command_do_not_warn():
    own = ["--rehearse", "--rehearse", "--model-alias", "--deadline", "--model-alias", "--deadline", "--deadline", "60"]
    result = qualify("meter", *own, "--", *program("ask()"), "--model", "a", "--model", "b")
    assert (result.returncode, warned(result)) == (0, [])


def test_the_pytest_plugin_warns_too():
    flags = "--qualify-rehearse --qualify-budget-usd 2 --qualify-budget-usd=1 --qualify-model-alias=a --qualify-model-alias=b"
    result = run_pytest(*flags.split())
    assert warned(result) == ["--qualify-budget-usd"]
    assert "of $1.00" in result.stdout
