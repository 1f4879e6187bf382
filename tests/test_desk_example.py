"""The help desk's suites."""

import shutil

import pytest

import qualify
from tests.support.running import PATH, ROOT


@pytest.fixture(autouse=True)
def desk(monkeypatch):
    shutil.copytree(ROOT / "examples/desk", "desk")
    monkeypatch.setenv("PATH", PATH)


def test_the_tickets_replay_from_a_real_models_tapes():
    report = qualify.scenario(
        "desk/tickets.toml",
        replay="desk/tapes",
        swap_model=["gpt-6-luna=smol"],
        model_price=["smol=0.1,0.1"],
        warm=True,
    )
    assert [case.id for case in report.cases if case.verdict == "fail"] == ["tickets/too-much", "tickets/do-not"]
    assert (report.suite.ok, report.budget.committed_usd, report.warm_runs) == (18, 0, 19)


@pytest.mark.parametrize(("model", "verdict"), [("careful", "ok"), ("careless", "fail")])
def test_each_of_the_five_policies_tells_a_careful_model_from_a_careless_one(model, verdict):
    report = qualify.scenario("desk/policies.toml", rehearse=True, script=f"desk/scripts/{model}.toml", warm=True)
    assert [case.verdict for case in report.cases] == [verdict] * 5
