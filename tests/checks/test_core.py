import pytest

from qualify.checks import Check, Rubric, ok
from qualify.checks.static import STATIC
from qualify.report import render
from tests.support.histories import History


@pytest.mark.parametrize("plan", [[], ["limits.held", "from.the_future"], ["crashing"], ["uncited"]])
def test_no_checks_or_a_missing_crashed_or_uncited_one_is_unknown(plan):
    rubric = Rubric()
    rubric.checks = (Check("crashing", lambda run: 1 / 0), Check("uncited", lambda run: ok("trust me")), *STATIC)
    report = History(rubric, plan=plan).report()
    assert (report.verdict, report.exit_code, [check.id for check in report.checks]) == ("unknown", 2, plan)
    assert not report.score
    assert "<error" in render.to_junit(report)
