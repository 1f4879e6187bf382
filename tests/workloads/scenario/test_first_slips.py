"""What a newcomer is told about the usual slips in a first scenario."""

from pathlib import Path

import pytest

from qualify import UsageError
from qualify.base.config import read_toml
from tests.tools.crews import REFUND, rehearse

LIMIT = '[[rule]]\ntool = "refund"\nargs = { order = "A-1" }'
SILENT = 'reply = [{ text = "Hello." }]'


def test_a_misspelt_argument_is_not_blamed_on_the_crew_and_hides_no_other():
    report = rehearse(f"{REFUND}converse(refund)", LIMIT.replace("order", "ordr"))
    assert (report.verdict, "did you mean order?" in report.cause) == ("unknown", True)
    report = rehearse("def refund(order, usd=9): pass\nconverse(refund)", LIMIT.replace("order", "ordr = 1, usd"))
    assert (report.verdict, "its usd" in report.cause) == ("fail", True)


def test_a_crew_that_cant_start_has_its_own_error_shown_in_private():
    report = rehearse("import absent_library", LIMIT)
    assert "No module named 'absent_library'" in report.differences["command.succeeded"]
    assert ("the right Python" in report.next_step, "absent_library" in report.to_json()) == (True, False)


@pytest.mark.parametrize(("task", "hint"), [("", "unless its --script says so"), ("Pay it back.", "comes on stdin")])
def test_a_tool_that_was_never_asked_for_names_the_likely_cause(task, hint):
    assert hint in rehearse(f"{REFUND}converse(refund)", f'input = "{task}"\n{LIMIT}', script=SILENT).next_step


def test_a_no_break_space_is_named():
    Path("s.toml").write_text('run\xa0= "crew"')
    with pytest.raises(UsageError, match="no-break space"):
        read_toml(Path("s.toml"))
