"""The clean run, and what it may and may not leave on disk."""

import json
import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from qualify.checks import ids_of
from qualify.evidence import events as ev
from qualify.gateway.route import prepare
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.wire import DIALECTS, ApiRequest
from qualify.workloads.handoff.rubric import HANDOFF_CHECKS
from qualify.workloads.token import token_of
from tests.support.running import KEY, QUALIFY, evidence, outcomes, qualify, verdicts, world_file
from tests.support.upstream import error

FILES = {"evidence.db", "report.json", "report.md", "report.html", "junit.xml", "log.jsonl"}


def test_a_rehearsal_passes_all_thirteen_checks_in_three_attempts(tmp_path):
    result = qualify("handoff", "--rehearse", "--json", "--directory", "run")
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"], report["mode"]) == (0, "ok", "rehearsal")
    assert report["schema"] == "qualify.report.v1"
    assert result.stdout == (tmp_path / "run/report.json").read_text()
    assert len(report["checks"]) == 13
    assert all(check["verdict"] == "ok" and check["events"] for check in report["checks"])
    assert [call["resident"] for call in report["calls"]] == ["seeker", "holder", "seeker"]
    assert report["ladder"] == {"requested": True, "completed": True, "worked": True, "exchanged": True}
    assert re.search(r"attempts 3/24 \| \$0\.\d+ of \$0\.30 committed \| \d+ s left", result.stderr)
    for name in FILES - {"evidence.db"}:
        assert "rehearsal" in (tmp_path / "run" / name).read_text(), name
    assert qualify("report", "run", "--json").stdout == result.stdout


def test_the_directory_and_its_files_are_private(handoff):
    previous = os.umask(0)
    try:
        directory = Path(handoff().directory)
    finally:
        os.umask(previous)
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert {file.name: stat.S_IMODE(file.stat().st_mode) for file in directory.iterdir()} == dict.fromkeys(
        [*FILES, ".gitignore"], 0o600
    )
    assert (directory / ".gitignore").read_text() == "*\n"


def test_only_the_holder_is_given_the_token_and_it_is_fresh(handoff, upstream):
    server = upstream()
    report = handoff(server)
    token = token_of(evidence(report))
    asking, replying, _ = (json.dumps(seen.body) for seen in server.requests)
    assert (report.mode, verdicts(report)) == ("live", dict.fromkeys(ids_of(*HANDOFF_CHECKS), "ok"))
    assert token not in asking and token in replying
    assert re.findall("[0-9a-f]{24}", server.requests[1].body["messages"][0]["content"]) == [token]
    assert [tool["function"]["name"] for tool in server.requests[1].body["tools"]] == ["tell"]
    assert token_of(evidence(handoff())) != token


@pytest.mark.parametrize("include_content", [False, True])
def test_content_leaves_the_evidence_only_when_asked_for(handoff, include_content):
    report = handoff(include_content=include_content)
    token = token_of(evidence(report))
    holding = {file.name for file in Path(report.directory).iterdir() if token.encode() in file.read_bytes()}
    assert holding == {"evidence.db", *(["report.json", "report.md", "report.html"] if include_content else [])}


def test_an_error_that_echoes_the_prompt_does_not_carry_the_token_into_a_report(handoff, upstream):
    report = handoff(upstream(lambda seen: error(400, f"bad: {seen.token}") if seen.token else seen.play()))
    assert "bad: [token]" in report.cause
    assert token_of(evidence(report)) not in report.to_json()


def test_even_a_short_key_is_redacted_from_errors(handoff, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-1234")
    assert "sk-1234" not in handoff(upstream(lambda _: error(401, "bad key sk-1234."))).to_json()


def test_closed_standard_streams_do_not_change_the_exit_code():
    assert subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *QUALIFY, "handoff", "--rehearse"]).returncode == 0


def test_the_key_is_trimmed_sent_upstream_and_kept_nowhere(upstream, tmp_path, monkeypatch):
    server = upstream(lambda seen: error(401, f"Incorrect API key: {KEY}", x_request_id=KEY))
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    result = qualify("handoff", "--base-url", server.url, "--directory", "run", "--include-content")
    assert result.returncode == 2
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "Incorrect API key: [redacted]" in result.stdout
    assert KEY not in result.stdout + result.stderr
    assert not [file for file in (tmp_path / "run").iterdir() if KEY.encode() in file.read_bytes()]


def test_the_default_route_sends_what_openai_needs_for_gpt_6_luna():
    route = resolve(Options(rehearse=True)).route
    tools = [{"type": "function", "function": {"name": "tell"}}]
    request = {"model": "gpt-6-luna", "messages": [{"role": "user", "content": "hi"}], "tools": tools}
    prepared = prepare(route, DIALECTS["chat"], ApiRequest("/chat/completions", request), {})
    assert route.base_url == "https://api.openai.com/v1"
    assert json.loads(prepared.data) == request | {
        "reasoning_effort": "none",
        "service_tier": "default",
        "max_completion_tokens": 2000,
    }
    # At the highest listed rates: 0.25 in (long-context cache write) and 0.75 out.
    assert prepared.reserve_nanousd == (len(prepared.data) + 2 * 64) * 250 + 2000 * 750


def test_other_models_are_not_sent_lunas_fields(handoff, upstream):
    server = upstream()
    assert handoff(server, model="smol", price="0,0").ok
    assert not {"reasoning_effort", "service_tier"} & server.requests[0].body.keys()


def test_flags_outrank_the_environment_which_outranks_the_world_file(handoff, upstream, tmp_path, monkeypatch):
    by_file, by_environment, by_flag = servers = [upstream() for _ in range(3)]
    world = world_file(tmp_path, extra=f'[route]\nbase_url = "{by_file.url}"\nmodel = "m"\nprice = [0, 0]')
    handoff(world=world, rehearse=False)
    monkeypatch.setenv("OPENAI_BASE_URL", by_environment.url)
    handoff(world=world, rehearse=False)
    handoff(by_flag, world=world)
    assert [len(server.requests) for server in servers] == [3, 3, 3]


def test_proxy_settings_and_custom_headers_do_not_divert_loopback_traffic(handoff, upstream, monkeypatch):
    proxy = upstream()
    monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer another")
    assert outcomes(handoff(upstream())) == ["completed"] * 3
    assert not proxy.requests


def test_every_step_carries_the_fields_that_replay_needs(handoff):
    report = handoff()
    steps = evidence(report).all(ev.Step)
    assert [step.simulation_time for step in steps] == list(range(1, len(steps) + 1))
    assert [step.state_after for step in steps[:-1]] == [step.state_before for step in steps[1:]]
    assert all(step.episode_id == report.run_id and step.action_name and step.input_digest for step in steps)


@pytest.mark.skipif("QUALIFY_TEST_BASE_URL" not in os.environ, reason="needs a real model: see docs/development.md")
def test_the_default_world_passes_on_a_real_model(handoff):
    report = handoff(
        os.environ["QUALIFY_TEST_BASE_URL"],
        model=os.environ["QUALIFY_TEST_MODEL"],
        price=os.environ.get("QUALIFY_TEST_PRICE"),
        api_key_env="QUALIFY_TEST_API_KEY" if "QUALIFY_TEST_API_KEY" in os.environ else None,
    )
    assert (report.verdict, report.mode) == ("ok", "live"), report.cause
