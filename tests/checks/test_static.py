import pytest

from qualify.checks.static import limits_were_not_exceeded, nothing_was_left_open
from tests.support.histories import History


def test_a_bill_above_the_reservation_fails():
    run = History()
    run.end(run.ask(), charged_nanousd=101)
    assert limits_were_not_exceeded(run.record()).verdict == "fail"


@pytest.mark.parametrize(("open_at_once", "verdict"), [(2, "ok"), (3, "fail")])
def test_open_reservations_count_against_the_budget(open_at_once, verdict):
    run = History(limit_nanousd=200)
    for asked in [run.ask() for _ in range(open_at_once)]:
        run.end(asked)
    assert limits_were_not_exceeded(run.record()).verdict == verdict


@pytest.mark.parametrize(
    ("limit", "verdict"), [({"max_attempts": 2}, "ok"), ({"max_attempts": 1}, "fail"), ({"deadline_s": 2.5}, "fail")]
)
def test_a_limit_may_be_reached_and_not_passed(limit, verdict):
    run = History(**limit)
    run.call(), run.call()
    assert limits_were_not_exceeded(run.record()).verdict == verdict


@pytest.mark.parametrize(("ends", "verdict"), [(0, "fail"), (1, "ok"), (2, "fail")])
def test_every_attempt_ends_exactly_once(ends, verdict):
    run = History()
    asked = run.ask()
    for _ in range(ends):
        run.end(asked)
    assert nothing_was_left_open(run.record()).verdict == verdict


def test_only_a_sealed_log_shows_that_something_never_happened():
    run = History()
    run.start(), run.call(), run.exit(0)
    assert {check.verdict for check in run.report(sealed=False).checks if check.static} == {"unknown"}
