import json
from pathlib import Path

import structlog

from tests.support.campaigns import campaign
from tests.support.running import evidence, qualify
from tests.support.upstream import error


def lines(directory):
    return [json.loads(line) for line in Path(directory, "log.jsonl").read_text().splitlines()]


def test_each_event_is_a_line_with_its_run_and_agent_and_the_users_logging_is_left_alone(handoff):
    report = handoff()
    logged = lines(report.directory)
    assert [(line["seq"], line["event"], line["run_id"]) for line in logged] == [
        (event.seq, event.kind, report.run_id) for event in evidence(report).events
    ]
    assert [line["agent"] for line in logged if line["event"] == "call_ended"] == ["seeker", "holder", "seeker"]
    assert not structlog.is_configured()


def test_a_campaigns_log_names_the_trial_and_the_agent_of_what_went_wrong(upstream):
    report = campaign(3, upstream(lambda seen: error(500) if seen.number == 5 else seen.play()), concurrency=1)
    (line,) = (line for line in lines(report.directory) if line["level"] == "warning")
    assert line.items() >= {"trial": 2, "agent": "holder", "status": 500, "run_id": report.run_id}.items()


def test_the_log_goes_to_stderr_too_if_asked(monkeypatch):
    monkeypatch.setenv("QUALIFY_LOG", "1")
    assert "event=child_exited" in qualify("meter", "--rehearse", "--price", "0,0", "--", "true").stderr
