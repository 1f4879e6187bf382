import asyncio
import json

from qualify.checks import ids_of, ok
from qualify.checks.core import Check
from qualify.provoke.job import run_provoke
from qualify.run.options import Options
from qualify.workloads.handoff.rubric import HANDOFF_CHECKS, HandoffRubric
from tests.support.running import qualify, verdicts


def test_each_of_the_thirteen_checks_is_seen_ok_fail_and_unknown():
    result = qualify("provoke", "--json")
    checks = json.loads(result.stdout)["checks"]
    assert (result.returncode, [check["id"] for check in checks]) == (0, ids_of(*HANDOFF_CHECKS))
    assert all(check["seen"] == ["ok", "fail", "unknown"] for check in checks)
    assert all(each["condition"] for check in checks for each in check["conditions"])
    history = json.loads(qualify("history", "--never-red", "--json").stdout)
    assert history["never_red"] == []
    assert all(check["provoked_reds"] and not check["real_reds"] for check in history["checks"])


def test_a_check_that_stays_green_or_has_no_provocation_fails(monkeypatch):
    always_green = [Check(name, lambda run: ok("fine", run.start)) for name in ("receipts.match", "brand.new")]
    monkeypatch.setattr(HandoffRubric, "checks", (*always_green, *HandoffRubric.checks))
    report = asyncio.run(run_provoke(Options(), everything=True))
    assert {name: verdict for name, verdict in verdicts(report).items() if verdict != "ok"} == {
        "receipts.match": "fail",
        "brand.new": "fail",
    }
