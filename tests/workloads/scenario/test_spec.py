from pathlib import Path
from random import Random

import pytest

from qualify import UsageError
from qualify.base.slots import filled
from qualify.workloads.scenario.files import read_template

FILE = (
    """version = 1
run = "python crew.py"
input = """
    + '"""'
    + """
Refund order {order}.
I paid with {card}."""
    + '"""'
    + """

[facts]
card = "4242 4242 4242 4242"
order = { shape = "A-######" }
code = { shape = "????-####", plant = "billing" }

[agents]
triage = "You are the triage agent"
billing = "You are the billing agent"

[[rule]]
fact = "order"
reaches = ["billing", "tool:refund_order"]

[[rule]]
tool = "refund_order"
times = 1
"""
)


def load(old="", new=""):
    assert old in FILE
    Path("s.toml").write_text(FILE.replace(old, new, 1))
    return read_template(Path("s.toml")).scenario()


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("reaches", "reachs", 18, "did you mean reaches?"),
        ('fact = "order"', 'fact = "ordr"', 17, "did you mean order?"),
        ('["billing"', '["Biling"', 18, "did you mean billing?"),
        ('"tool:refund_order"', '"refund_order"', 18, "tool:NAME"),
        ('plant = "billing"', 'plant = "biling"', 10, "did you mean billing?"),
        ("{card}", "{crad}", 3, "did you mean card?"),
        ("{card}", "{code}", 3, "planted"),
        ("crew.py", "crew.py {order}", 2, "$QUALIFY_FACT_ORDER"),
        ("4242 4242 4242 4242", "4-2-4", 8, "fewer than four"),
        ("the billing agent", "THE  triage agent", 14, "same text"),
        ("triage =", "output =", 13, "can't be an agent's name"),
        ('["billing", "tool:refund_order"]', "[]", 18, "can't fail"),
        ("times = 1", "", 21, "can't fail"),
        ("times = 1", "min_times = 0", 21, "can't fail"),
        ('tool = "refund_order"\ntimes = 1', 'check = " "', 21, "can't fail"),
        ("times = 1", "min_times = 2\nmax_times = 1", 22, "can't pass"),
        ("times = 1", 'times = "1"', 22, "integer"),
        ("times = 1", "max_calls = 1", 22, "does not go with tool"),
        ("times = 1", 'times = 1\nagent = "billing"', 23, "is its by"),
        ("reaches = [", 'never_reaches = "billing"\nreaches = [', 18, "can't pass"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, line, words):
    with pytest.raises(UsageError) as raised:
        load(old, new)
    assert f"s.toml, line {line}: " in str(raised.value) and words in str(raised.value)


def test_a_file_with_no_command_is_refused():
    with pytest.raises(UsageError, match=r"^s\.toml: the key run is missing$"):
        load('run = "python crew.py"', "")


def test_a_file_with_no_rule_is_refused():
    with pytest.raises(UsageError, match="no \\[\\[rule"):
        load(FILE[FILE.index("[[rule]]") :], "")


@pytest.mark.parametrize(
    ("old", "new"), [("tool:refund", " Tool: refund"), ('tool = "', 'tool = "tool:'), ("version = 1\n", "\ufeff")]
)
def test_other_spellings_mean_the_same(old, new):
    assert load(old, new) == load()


def test_shaped_facts_are_fresh_and_only_their_slots_are_filled():
    scenario = load()
    first, second = (scenario.draw_facts(Random(seed)) for seed in (1, 2))
    assert first["card"] == second["card"] and first["order"] != second["order"]
    assert first["code"][:4].isalpha() and first["code"][5:].isdigit()
    assert filled('{"a": {"b": "{order}"}} {{order}}', {"order": "X"}) == '{"a": {"b": "X"}} {order}'


def test_a_drawn_number_survives_being_passed_as_an_integer():
    scenario = load("A-######", "######")
    assert {len(str(int(scenario.draw_facts(Random(seed))["order"]))) for seed in range(100)} == {6}
