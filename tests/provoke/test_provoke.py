import asyncio
import json

from qualify.checks import ids_of, ok
from qualify.checks.core import Check
from qualify.provoke.job import run_provoke
from qualify.run.options import Options
from qualify.workloads.handoff.provocations import handoff_provocations
from qualify.workloads.handoff.rubric import HANDOFF_CHECKS, HandoffRubric
from tests.support.running import qualify, verdicts


def test_every_check_goes_red_and_each_of_the_handoffs_is_seen_ok_fail_and_unknown():
    result = qualify("provoke", "--all", "--json")
    checks = json.loads(result.stdout)["checks"]
    assert (result.returncode, [check["id"] for check in checks if check["verdict"] != "ok"]) == (0, [])
    assert all(each["condition"] for check in checks for each in check["conditions"])
    handoff_ids = ids_of(*HANDOFF_CHECKS)
    seen = {check["id"]: check["seen"] for check in checks}
    assert all(seen[check_id] == ["ok", "fail", "unknown"] for check_id in handoff_ids)
    history = json.loads(qualify("history", "--never-red", "--json").stdout)
    assert not [check for check in history["never_red"] if check["id"] in handoff_ids]
    assert {check["id"] for check in history["checks"] if check["provoked_reds"]} >= set(handoff_ids)
    assert not any(check["real_reds"] for check in history["checks"])


def test_a_check_that_stays_green_or_has_no_provocation_fails(monkeypatch):
    async def nothing(run):
        pass

    kept = [each for each in handoff_provocations() if each.name in ("receipts.match", "answer.exact")]
    monkeypatch.setattr("qualify.provoke.job.handoff_provocations", lambda: kept)
    monkeypatch.setattr("qualify.provoke.job._other_provocations", list)
    monkeypatch.setattr("qualify.provoke.job._kill_a_run", nothing)
    always_green = [Check(name, lambda record: ok("fine", record.start)) for name in ("receipts.match", "brand.new")]
    monkeypatch.setattr(HandoffRubric, "checks", (*always_green, *HandoffRubric.checks))

    report = asyncio.run(run_provoke(Options(), everything=True))
    assert [verdicts(report)[name] for name in ("answer.exact", "receipts.match", "brand.new")] == [
        "ok",
        "fail",
        "fail",
    ]
    assert "stayed green" in report.check("receipts.match").reason
    assert "has no provocation" in report.check("brand.new").reason
    assert list(verdicts(asyncio.run(run_provoke(Options())))) == ids_of(*HANDOFF_CHECKS)
