"""What a campaign saw outlasts a full disk, a kill and a resume."""

import json
import resource
import signal
import sys
from functools import partial
from pathlib import Path
from random import Random

import pytest

from qualify.campaign.resuming import put_last_sitting_away
from qualify.inspection.stored import regrade
from qualify.run.supervisor import Supervisor
from tests.support.campaigns import campaign, counts, holder_goes, idle
from tests.support.running import qualify, verdicts


def limited_to(kib):
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (kib * 1024, kib * 1024))


def flags(server, trials):
    route = ["--base-url", server.url, "--price", "1,1", "--budget-usd", 5]
    return ["handoff", *route, "--directory", "run", "--trials", trials, "--json"]


@pytest.mark.parametrize(
    ("changes", "check", "least_usd"),
    [
        ({"usage": {"prompt_tokens": 1, "completion_tokens": 1_800_000}}, "limits.held", 1.8),
        ({"model": "other"}, "upstream.route", 0),
    ],
)
def test_a_violation_outlasts_a_reply_too_large_for_the_disk_and_a_resume(upstream, changes, check, least_usd):
    padding = Random(0).randbytes(200_000).hex()  # No part repeats.
    server = upstream(lambda seen: seen.play(padding=padding, **changes) if seen.number == 4 else seen.play())
    arguments = [*flags(server, 10), "--concurrency", 1, "--min-pass-rate", 0.1]
    first = json.loads(qualify(*arguments, preexec_fn=limited_to(300)).stdout)
    assert (first["verdict"], "could not be written" in first["cause"]) == ("unknown", True)
    assert qualify(*arguments, "--resume").returncode == 1
    report = regrade(Path("run"))
    assert (verdicts(report)[check], report.budget.committed_usd > least_usd, len(server.requests)) == ("fail", True, 4)


def test_another_model_is_on_disk_before_its_stream_ends_and_the_unseen_end_is_counted(upstream):
    server = upstream(lambda seen: seen.trickle(b": wait\n\n", b'data: {"model": "other", "choices": []}\n\n'))
    source = "import os, urllib.request as u; r = u.urlopen(u.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', b'{\"model\": \"m\", \"stream\": true}', {'authorization': 'Bearer ' + os.environ['QUALIFY_SEEKER_KEY']})); r.read(9); os.kill(os.getppid(), 9)"
    arguments = [*flags(server, 3), "--concurrency", 1, "--model", "m"]
    assert qualify(*arguments, "--", sys.executable, "-c", source).returncode == -9
    report = json.loads(qualify(*arguments, "--resume", "--", sys.executable, "-c", source).stdout)
    assert (report["verdict"], report["budget"]["unseen_ends"], len(server.requests)) == ("fail", 1, 1)
    assert "never seen" in report["notes"][0]


@pytest.mark.parametrize("kib", [70, 130])
def test_the_first_failed_write_stops_every_trial_and_the_cause_names_the_disk(upstream, kib):
    server = upstream()
    result = qualify(*flags(server, 60), preexec_fn=limited_to(kib))
    for report in (json.loads(result.stdout), regrade(Path("run")).model_dump()):
        assert (report["exit_code"], report["cause"][:33]) == (2, "the evidence could not be written")
        assert report["trials"]["fail"] == 0 and len(server.requests) <= report["budget"]["attempts"] < 180


@pytest.mark.parametrize("stopped", ["by a signal", "with no log", "with an empty log"])
def test_a_resume_that_is_stopped_at_once_keeps_the_earlier_totals_and_failures(upstream, stopped):
    server, options = upstream(holder_goes(idle, 2)), {"directory": "run"}
    before = campaign(2, server, options=options)
    if stopped == "by a signal":
        campaign(2, server, options=options, resume=True, supervisor=Supervisor(signal=signal.SIGINT))
    else:
        put_last_sitting_away(Path("run"))
        Path("run", "evidence.db" if stopped == "with an empty log" else "other").touch()
    after = regrade(Path("run"))
    assert (counts(after), after.budget.committed_usd, after.ok) == ((1, 1, 0), before.budget.committed_usd, False)
    assert counts(campaign(2, server, options=options, resume=True)) == (1, 1, 0)
