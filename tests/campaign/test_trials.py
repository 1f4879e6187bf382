import json
import shutil
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from qualify import UsageError
from qualify.campaign.running import repeating
from qualify.campaign.trials import campaign_job, here
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.inspection.replay import replay
from qualify.inspection.stored import regrade
from qualify.run.options import Options
from qualify.run.supervisor import Supervisor
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from qualify.workloads.token import token_of
from tests.support.browser import in_a_browser, look
from tests.support.campaigns import campaign, counts, holder_goes, idle, short_drain
from tests.support.clock import Slow, simulate
from tests.support.programs import program
from tests.support.running import dead_url, eventually, qualify, start, verdicts, world_file
from tests.support.upstream import error

anywhere = pytest.mark.parametrize("workers", [1, 2])


def test_each_trial_has_its_own_token_and_needs_only_its_evidence(tmp_path):
    result = qualify("handoff", "--rehearse", "--trials", 4, "--json", "--directory", "run")
    report = json.loads(result.stdout)
    assert (result.returncode, report["budget"]["attempts"], report["trials"]["pass_rate"]) == (0, 12, 1)
    assert report["trials"]["lower_bound"] == pytest.approx(0.05**0.25)
    folders = sorted((tmp_path / "run/trials").iterdir())
    assert {file.name for folder in folders for file in folder.iterdir()} == {"evidence.db"}
    assert len({token_of(Evidence.load(folder)) for folder in folders}) == 4
    assert (len(regrade(folders[0]).checks), (folders[0] / "report.html").exists()) == (13, True)
    assert replay(folders[1])["verdict"] == "ok"
    assert qualify("report", "run", "--json").stdout == result.stdout
    shutil.rmtree(folders[2])
    assert regrade(tmp_path / "run").verdict == "unknown"


@in_a_browser
def test_failures_are_grouped_by_cause_and_link_to_a_trial(upstream):
    def inspect(page):
        assert page.locator(".histogram").count() == 2
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert "holder never replied" in Path(report.directory, page.get_attribute("#causes a", "href")).read_text()

    report = campaign(4, upstream(holder_goes(idle, 2)))
    assert (report.verdict, counts(report), [cause.count for cause in report.trials.causes]) == ("fail", (2, 2, 0), [2])
    look(report, inspect, viewport={"width": 360, "height": 700})


@pytest.mark.parametrize(
    ("wrong", "rate", "verdict"),
    [(idle, 0.05, "ok"), (idle, 0.6, "unknown"), (idle, 0.95, "fail"), (lambda _: error(400), 0.95, "unknown")],
)
def test_the_bounds_decide_and_unknown_trials_never_do(upstream, wrong, rate, verdict):
    report = campaign(4, upstream(holder_goes(wrong, 2)), min_pass_rate=rate)
    assert (report.verdict, report.trials.pass_rate) == (verdict, 0.5)
    assert ("would settle it" in report.cause) == (verdict == "unknown")


@anywhere
def test_one_budget_holds_at_any_concurrency_and_what_it_cuts_short_is_unknown(upstream, workers):
    server, warnings = upstream(lambda seen: seen.play(usage=None)), []
    options = {"price": "0,1", "budget_usd": 0.021}
    report = campaign(
        200, server, options=options, concurrency=30, workers=workers, supervisor=Supervisor(warn=warnings.append)
    )
    assert (len(server.requests), report.budget.committed_usd, report.verdict) == (9, 0.018, "unknown")
    assert counts(report) == (3, 0, 197)
    assert "looks too small" in warnings[0]


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"model": "other"}, "upstream.route"),
        ({"usage": {"prompt_tokens": 1, "completion_tokens": 9999}}, "limits.held"),
    ],
)
@anywhere
def test_a_violation_fails_the_campaign_at_any_rate(upstream, changes, check, workers):
    server = upstream(lambda seen: seen.play(**changes) if seen.number == 8 else seen.play())
    report = campaign(200, server, min_pass_rate=0.01, workers=workers, concurrency=2)
    assert (report.verdict, verdicts(report)[check], report.trials.fail) == ("fail", "fail", 1)
    assert len(server.requests) < 15 * workers**2


@anywhere
def test_a_dead_upstream_stops_the_campaign_early(workers):
    report = campaign(500, dead_url(), workers=workers, concurrency=10)
    assert (report.verdict, counts(report), "stopped early" in report.cause) == ("unknown", (0, 0, 500), True)
    assert report.budget.attempts < 60


@anywhere
def test_a_rate_limit_slows_the_campaign_and_fails_no_trial(upstream, workers):
    lock, served = threading.Lock(), []

    def four_in_a_tenth_of_a_second(seen):
        with lock:
            if len(served) >= 4 and time.monotonic() - served[-4] < 0.1:
                return error(429, retry_after="0.1")
            served.append(time.monotonic())
        return seen.play()

    report = campaign(8, upstream(four_in_a_tenth_of_a_second), workers=workers)
    assert (report.verdict, report.trials.failed_calls > 0) == ("ok", True), report.cause


def test_a_trial_that_waits_out_a_rate_limit_until_its_deadline_is_not_a_failure():
    setup, trial = plan_handoff(Options(rehearse=True, price="1,1", deadline=15), Handoff())
    limited = Slow(
        setup.route.upstream, lambda _: 0, refusal=lambda number: {"retry-after": "30"} if number == 1 else None
    )
    planned = ev.CampaignPlanned(trials=3, min_pass_rate=None, trial_job="handoff", settings={})
    report = simulate(
        replace(setup, options=replace(setup.options, deadline=None)),
        lambda machine: campaign_job(
            repeating(replace(setup.answered_by(limited), machine=machine), trial), planned, here(2)
        ),
    )
    assert (counts(report)[1], counts(report)[2] > 1) == (0, True)


def test_trials_work_with_a_users_own_crew():
    source = """
        chat({"role": "user", "content": "Go."}, key="QUALIFY_SEEKER_KEY", tools=[{"type": "function", "function": {"name": "to_holder"}}])
        print(ask(system=os.environ["QUALIFY_TOKEN"], key="QUALIFY_HOLDER_KEY"))
    """
    assert counts(campaign(2, what=Handoff(command=program(source)))) == (2, 0, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_resuming_repeats_no_trial_and_forgets_no_money(upstream, tmp_path, number):
    server = upstream(lambda seen: seen.trickle() if seen.number == 8 else seen.play(usage=None))
    flags = ["handoff", "--base-url", server.url, "--price", "0,1", "--directory", "run", "--json"]
    with start(*flags, "--trials", 5, "--concurrency", 1, "--budget-usd", 0.5, preexec_fn=short_drain) as process:
        eventually(lambda: len(server.requests) == 8)
        with pytest.raises(UsageError, match="still running"):
            campaign(5, server, resume=True, options={"directory": "run"})
        process.send_signal(number)
        process.communicate()
    cut = regrade(tmp_path / "run")
    assert (cut.verdict, counts(cut), cut.budget.committed_usd) == ("unknown", (2, 0, 3), 0.016)
    assert "--trials" in qualify(*flags, "--resume", "--trials", 50).stderr
    assert "--model-alias" in qualify(*flags, "--resume", "--model-alias", "other").stderr

    report = json.loads(qualify(*flags, "--resume").stdout)
    assert [report["trials"][name] for name in ("planned", "ok", "unknown")] == [5, 4, 1]
    assert (len(server.requests), report["budget"]["committed_usd"], report["budget"]["limit_usd"]) == (14, 0.028, 0.5)


def test_a_system_that_changed_between_sittings_contaminates_the_campaign(tmp_path):
    what, options = Handoff(world=world_file(tmp_path)), {"directory": "run"}
    assert campaign(1, what=what, options=options).ok
    assert campaign(1, what=what, options=options, resume=True).ok and regrade(tmp_path / "run/earlier/001").ok
    world_file(tmp_path, ("temperature = 0", "temperature = 1"))
    assert campaign(1, what=what, options=options, resume=True).exit_code == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"trials": 0},
        {"concurrency": 0},
        {"min_pass_rate": 95},
        {"resume": True},
        {"workers": 0},
        {"workers": 2, "scheduler": "tcp://127.0.0.1:1"},
    ],
)
def test_bad_campaign_settings_start_nothing(tmp_path, settings):
    with pytest.raises(UsageError, match=next(iter(settings)).replace("_", "-")):
        campaign(**{"trials": 2} | settings)
    assert not list(tmp_path.iterdir())


def test_an_agents_own_price_is_planned_for_so_that_no_trial_is_lost():
    what, options = Handoff(agents=["holder=gpt-5-pro"]), {"directory": "run"}
    first = campaign(20, what=what, options=options)
    assert (first.trials.ok > 0, len(list(Path("run/trials").iterdir()))) == (True, first.trials.ok)
    assert campaign(20, what=what, options=options | {"budget_usd": 2}, resume=True).trials.ok == 20
