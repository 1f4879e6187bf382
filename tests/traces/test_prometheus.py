"""The shipped scrape config and rules, in a real Prometheus."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import httpx
import pytest

from tests.support.running import ROOT, dead_url, eventually
from tests.support.served import receiving, serving
from tests.support.upstream import Seen, error

PYTHON = os.environ.get("QUALIFY_TEST_ALERTS_PYTHON")
EXAMPLE = ROOT / "examples/alerts"

pytestmark = pytest.mark.skipif(not PYTHON, reason="needs Prometheus: see examples/alerts")


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def scraping(folder, receiver, world):
    """Only the targets' ports differ from what is shipped."""
    config = (EXAMPLE / "prometheus.yml").read_text()
    for shipped, url in (("127.0.0.1:4318", receiver), ("127.0.0.1:8000", world)):
        assert shipped in config
        config = config.replace(shipped, urlsplit(url).netloc)
    (folder / "prometheus.yml").write_text(config)
    shutil.copy(EXAMPLE / "rules.yml", folder)
    address = urlsplit(dead_url()).netloc

    def query(expression, label):
        time.sleep(0.5)
        with suppress(httpx.ConnectError, json.JSONDecodeError):  # It is still starting.
            found = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, verify=False, timeout=30)
            return sorted(each["metric"][label] for each in found.json()["data"]["result"])

    storage = f"--storage.tsdb.path={folder / 'data'}"  # Debian's default is the system's own.
    with running("prometheus", "--config.file=prometheus.yml", storage, f"--web.listen-address={address}", cwd=folder):
        yield query


def test_the_alert_fires_when_calls_fail_and_clears_when_they_recover(upstream, tmp_path):
    model = upstream()
    with (
        receiving() as receiver,
        serving("--rehearse", "--world", "solo") as world,
        scraping(tmp_path, receiver, world.url) as query,
    ):
        variables = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "OTEL_EXPORTER_OTLP_ENDPOINT": receiver}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with running(PYTHON, EXAMPLE / "app.py", env=variables, **pipes) as app:

            def failures_in(questions):
                print("What is 6 * 7?\n" * questions, end="", file=app.stdin, flush=True)
                return sum(app.stdout.readline().startswith("failed") for _ in range(questions))

            well = 'qualify_resident_state{state=~"working|idle"} == 1'
            assert failures_in(3) == 0
            eventually(lambda: query(well, "resident") == ["helpdesk", "solver"])
            assert query('ALERTS{alertstate="firing"}', "alertname") == []

            model.respond = lambda seen: error(401, "the key was revoked")
            assert failures_in(3) == 3
            firing = 'ALERTS{alertname="QualifyResidentNotWorking", alertstate="firing"}'
            assert eventually(lambda: query(firing, "resident"), 120) == ["helpdesk"]

            model.respond = Seen.play
            assert failures_in(3) == 0
            eventually(lambda: query("ALERTS", "alertname") == [])
            assert query(well, "resident") == ["helpdesk", "solver"]

        world.process.kill()
        assert eventually(lambda: query('ALERTS{alertstate="firing"}', "alertname"), 120) == ["QualifyTargetDown"]


@pytest.mark.parametrize(
    ("alert", "series"),
    [
        ("QualifyResidentNotWorking", {'qualify_resident_state{state="stalled"}': "0x9 1x9"}),
        ("QualifyResidentUnknown", {'qualify_resident_state{state="unknown"}': "0x9 1x9"}),
        ("QualifyNoResidents", {"qualify_residents": "1x9 0x9"}),
        ("QualifyLimitUsedUp", {"qualify_limit_used_up": "0x9 1x9"}),
        ("QualifyBudgetLow", {"qualify_budget_usd": "5x19", "qualify_budget_remaining_usd": "4x9 0.4x9"}),
        ("QualifyAttemptsLow", {"qualify_attempts_remaining": "100x9 90-10x9"}),
        ("QualifySpansLost", {"qualify_spans_rejected_total": "0x9 1+1x9"}),
    ],
)
def test_each_rule_is_quiet_and_then_fires(tmp_path, alert, series):
    given = [{"series": name, "values": values} for name, values in (series | {'up{job="qualify"}': "1x19"}).items()]
    expression = 'count by (alertname) (ALERTS{alertstate="firing"})'
    checks = [
        {"expr": expression, "eval_time": "9m", "exp_samples": []},
        {"expr": expression, "eval_time": "19m", "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}]},
    ]
    test = {"interval": "1m", "input_series": given, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(EXAMPLE / "rules.yml")], "tests": [test]}))
    done = subprocess.run(["promtool", "test", "rules", "test.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
