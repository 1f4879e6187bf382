import asyncio
import json
import os
import sys
import time
from pathlib import Path

import pytest
import scipy

from qualify import UsageError, handoff, scenario
from qualify.inspection.compare import compare
from qualify.ledger.store import ledger_path
from qualify.run.options import Options
from qualify.workloads.benchmark.importing import import_results
from qualify.workloads.benchmark.running import Benchmark, run_benchmark
from tests.support.campaigns import campaign, holder_goes, idle
from tests.support.programs import PRELUDE
from tests.support.running import qualify
from tests.support.upstream import error


def filed(outcomes, target="a", name="b", question="q", note=""):
    """A benchmark run with an item for each character: 1 right, 0 wrong, ? not graded."""
    items = [
        {"id": n, "correct": {"1": True, "0": False}.get(c), "question": question, "expected": "e"}
        for n, c in enumerate(outcomes)
    ]
    Path("results.json").write_text(json.dumps({"items": items, "note": note}))
    arguments = {
        "target_kind": "model",
        "target": json.dumps({"model": target}),
        "name": name,
        "replicate_group": target,
    }
    return import_results(ledger_path(None), Path("results.json"), **arguments)["run_id"]


def compared(a, b):
    return compare(a, b, ledger_path(None))


@pytest.mark.xdist_group("scipy")
def test_runs_are_paired_item_by_item_with_an_exact_test():
    weak, strong = filed("1" * 10 + "0" * 10 + "1"), filed("1" * 20 + "0", "z")
    found = compared(weak, strong)
    assert (found["verdict"], found["items_b_won"], found["items_a_won"]) == ("ok", 10, 1)
    assert found["p_value"] == pytest.approx(scipy.stats.binomtest(10, 11).pvalue)
    assert 0 < found["interval"][0] < found["difference"] == pytest.approx(9 / 21)
    assert "single replication" in found["cause"]
    assert compared(strong, weak)["verdict"] == "fail"


def test_repeating_a_few_items_does_not_manufacture_a_difference():
    for n in range(5):
        filed("000111", "a", note=str(n)), filed("111111", "z", note=str(n))
    found = compared("a", "z")
    assert (found["verdict"], len(found["replications"]), found["single_replication"]) == ("unknown", 5, False)
    assert "not shown" in found["cause"]


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ({"outcomes": "10", "name": "another"}, "different benchmarks"),
        ({"outcomes": "101"}, "different items"),
        ({"outcomes": "10", "question": "reworded"}, "another question"),
        ({"outcomes": "1?"}, "not valid"),
        ({"outcomes": "11"}, "same execution"),
    ],
)
def test_runs_that_are_not_comparable_are_refused_with_the_reason(other, why):
    with pytest.raises(UsageError, match=why):
        compared(filed("11"), filed(**other))


def test_an_invalid_run_is_left_out_of_its_side_and_named():
    weak, spoilt, _ = filed("0" * 8), filed("1" * 7 + "?"), filed("1" * 8, "z")
    for side in ("a", f"{spoilt},{weak}"):
        found = compared(side, "z")
        assert (found["verdict"], found["a"]["rate"], found["single_replication"]) == ("ok", 0, True)
        assert found["a"]["left_out"] == [{"run_id": spoilt, "reason": "1 of its items have no outcome"}]
        assert found["cause"].endswith("with 1 invalid run left out")
        assert [spoilt in note for note in found["notes"]] == [True]
    filed("?", "broken"), filed("??", "broken")
    with pytest.raises(UsageError, match="nor is any other run of broken"):
        compared("z", "broken")


def test_a_crew_is_compared_with_its_baseline_and_its_extra_cost_is_shown():
    solo, crew = (
        asyncio.run(run_benchmark(Options(rehearse=True), Benchmark("starter", world=world))).run_id
        for world in ("solo", "crew")
    )
    result = qualify("compare", solo, crew)
    assert (result.returncode, "not shown" in result.stdout, "rehearsal" in result.stdout) == (2, True, True)
    assert compared(solo, crew)["extra_cost_usd"] > 0


@pytest.mark.xdist_group("scipy")
def test_campaigns_are_compared_by_rate_and_an_outage_is_no_regression(upstream):
    good, bad, outage = (
        campaign(10, upstream(holder_goes(wrong, every))).directory
        for wrong, every in ((idle, 99), (idle, 2), (lambda _: error(400), 2))
    )
    found = compared(good, bad)
    assert (found["verdict"], found["p_value"]) == (
        "fail",
        pytest.approx(scipy.stats.fisher_exact([[10, 0], [5, 5]]).pvalue),
    )
    assert compared(good, outage)["verdict"] == "unknown"
    with pytest.raises(UsageError, match="rehearsal"):
        compared(good, campaign(1).directory)


def test_a_campaign_on_a_stale_build_is_refused_on_either_side():
    Path("server").touch()
    os.utime("server", (time.time() + 5,) * 2)
    fresh = handoff(rehearse=True, trials=1).directory
    stale = handoff(rehearse=True, trials=1, watch=["server"], watch_pid=[os.getpid()]).directory
    for sides, name in (((stale, fresh), "A"), ((fresh, stale), "B")):
        with pytest.raises(UsageError, match=f"{name}: .*stale build"):
            compared(*sides)


def test_campaigns_that_were_judged_by_other_rules_are_refused():
    def judged(name, check, run="true"):
        Path("s.toml").write_text(f'run = "{run}"\n[[rule]]\nname = "{name}"\ncheck = "{check}"')
        return scenario("s.toml", rehearse=True, trials=1).directory

    strict, renamed, lax = judged("works", "false"), judged("runs", "false", "echo"), judged("works", "true")
    assert compared(strict, renamed)["verdict"] == "unknown"
    with pytest.raises(UsageError, match="judged by different rules, such as 'works'"):
        compared(strict, lax)


def test_campaigns_that_met_other_facts_or_faults_are_refused():
    def met(facts, **flags):
        Path("s.toml").write_text(f'run = "true"\n[facts]\n{facts}\n[[rule]]\ncheck = "true"')
        return scenario("s.toml", rehearse=True, trials=1, **flags).directory

    usual = 'card = "4242"\norder = { shape = "A-######" }'
    first = met(usual)
    assert compared(first, met(usual))["verdict"] == "unknown"
    for other, why in (
        (met(usual.replace("4242", "4243")), "different facts, such as 'card'$"),
        (met(usual.replace("A-", "B-")), "different facts, such as 'order'$"),
        (met(""), "different facts"),
        (met(usual, inject=["outage@1"]), "differ in --inject"),
    ):
        with pytest.raises(UsageError, match=why):
            compared(first, other)


def test_a_replay_is_compared_only_with_a_replay_and_is_called_one(upstream):
    url = upstream().url
    Path("crew.py").write_text(PRELUDE + 'ask("Hi.")')
    Path("s.toml").write_text(f'run = "{sys.executable} -S crew.py"\n[[rule]]\ncheck = "true"')
    scenario("s.toml", base_url=url, record="t.tape")
    live = scenario("s.toml", base_url=url, trials=1).directory
    replays = [scenario("s.toml", replay="t.tape", trials=1).directory for _ in range(2)]
    assert compared(*replays)["cause"].endswith(", in a replay")
    with pytest.raises(UsageError, match="one is a replay and the other is not"):
        compared(live, replays[0])
