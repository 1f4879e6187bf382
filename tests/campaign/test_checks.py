"""A campaign's checks, on short histories of what its trials came to."""

import pytest

from qualify.campaign.rubric import CampaignRubric
from qualify.evidence import events as ev
from tests.support.histories import History


def judged(verdicts, *, planned=None, rate=None, **each):
    history = History(CampaignRubric())
    history.add(ev.CampaignPlanned(trials=planned or len(verdicts), min_pass_rate=rate, trial_job="meter", settings={}))
    counts = {"attempts": 1, "completed_calls": 1, "committed_nanousd": 0, "duration_s": 1}
    rest = {"cause": "why", "static_failures": {}, "out_of_budget": False, "rehearsed": False, "crashed": False}
    for number, verdict in enumerate(verdicts, 1):
        history.add(ev.TrialEnded(number=number, folder="t", digest="d", verdict=verdict, **counts | rest | each))
    return history.report()


@pytest.mark.parametrize(
    ("verdicts", "planned", "verdict"),
    [
        (["ok"] * 5, 5, "ok"),
        (["ok"] * 5 + ["unknown"] * 5, 10, "unknown"),
        (["ok"] * 5, 10, "unknown"),
        (["fail"] * 5, 5, "fail"),
        (["fail"] * 5 + ["unknown"] * 5, 10, "unknown"),
    ],
)
def test_trials_that_are_unknown_or_never_started_count_against_either_verdict(verdicts, planned, verdict):
    assert judged(verdicts, planned=planned, rate=0.5).verdict == verdict


@pytest.mark.parametrize(("nanousd", "verdict"), [(500, "ok"), (501, "fail")])
def test_trials_that_are_each_within_the_budget_may_not_pass_it_together(nanousd, verdict):
    assert judged(["ok", "ok"], committed_nanousd=nanousd).check("limits.held").verdict == verdict
