"""Campaigns in several processes of this machine."""

import json
import multiprocessing
import os
import signal
import threading
from pathlib import Path

import anyio
import psutil
import pytest

import qualify as api
from qualify.campaign import placing
from qualify.campaign.resuming import read_resume_state
from qualify.campaign.running import TrialOutcome, TrialRunner, working_in
from qualify.campaign.workers import dispatch, local, task
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.inspection.stored import ALL_RUBRICS, regrade
from qualify.run.supervisor import Supervisor
from qualify.workloads.handoff.planning import Handoff
from tests.support.campaigns import (
    campaign,
    counts,
    holder_goes,
    idle,
    short_drain,
    three_trials_are_worth_a_worker,
)
from tests.support.programs import is_running, program
from tests.support.running import eventually, qualify, start, verdicts, world_file
from tests.support.upstream import error
from tests.sweep.test_sweep import model, write


def leases(directory):
    return Evidence.load(Path(directory)).all(ev.Leased)


def pid_of(lease):
    return int(lease.worker.split()[-1])


def test_workers_come_to_what_one_process_does_and_leave_nothing_running(upstream):
    def run(workers):
        return campaign(6, upstream(holder_goes(idle, 3)), workers=workers)

    alone, spread = run(1), run(3)
    assert (counts(spread), spread.budget, verdicts(spread)) == (counts(alone), alone.budget, verdicts(alone))
    assert regrade(Path(spread.directory)).trials == spread.trials
    pids = set(map(pid_of, leases(spread.directory)))
    assert (len(pids), any(map(psutil.pid_exists, pids)), leases(alone.directory)) == (3, False, [])


@pytest.mark.parametrize(
    ("prepare", "is_spread"), [(None, False), (three_trials_are_worth_a_worker, len(os.sched_getaffinity(0)) > 1)]
)
def test_only_a_large_campaign_is_spread_unasked(prepare, is_spread):
    assert qualify("handoff", "--rehearse", "--trials", 6, "--directory", "run", preexec_fn=prepare).returncode == 0
    assert bool(leases("run")) == is_spread


def test_a_call_that_needs_most_of_the_budget_gets_it_from_the_other_workers(upstream):
    """Each is reserved at $0.90 of $1, which no even share would cover."""
    server, options = upstream(), {"price": "0,1", "budget_usd": 1, "max_output_tokens": 900_000}
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    crew = program("ask(max_tokens=900_000)")
    result = qualify("meter", "--base-url", server.url, *flags, "--trials", 3, "--workers", 2, "--json", "--", *crew)
    assert (json.loads(result.stdout)["trials"]["ok"], len(server.requests)) == (3, 3)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_dies_or_goes_silent_keeps_its_lease_and_the_rest_go_on(upstream, monkeypatch, number):
    source = f"""
        ask()
        if os.path.exists("run/trials/00003") and not os.system("mkdir once 2>/dev/null"):
            print(os.getppid(), file=open("pid", "w"), flush=True)
            os.kill(os.getppid(), {number})
        ask()
    """
    monkeypatch.setattr(dispatch, "SILENCE_S", 2)
    server, warnings = upstream(lambda seen: seen.play(usage=None)), []
    given = {"options": {"price": "0,1", "budget_usd": 1, "directory": "run"}, "command": program(source)}
    report = campaign(7, server, workers=2, concurrency=2, supervisor=Supervisor(warn=warnings.append), **given)
    lost = f"worker process {(pid := int(Path('pid').read_text()))} was lost"
    assert (report.verdict, report.trials.fail, report.trials.ok > 3) == ("unknown", 0, True)
    assert (lost in report.cause, lost in warnings[-1], psutil.pid_exists(pid)) == (True, True, False)
    assert len(server.requests) * 0.002 < report.budget.committed_usd <= 1
    asked, again = len(server.requests), campaign(7, server, resume=True, **given)
    assert (counts(again), again.budget.committed_usd, len(server.requests)) == (
        counts(report),
        report.budget.committed_usd,
        asked,
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_campaign_ends_its_workers_and_their_children_and_it_resumes(upstream, number):
    server = upstream(lambda seen: seen.trickle() if seen.number in (3, 4) else seen.play(usage=None))
    flags = ["meter", "--base-url", server.url, "--price", "0,1", "--directory", "run", "--json", "--trials", 8]
    crew = ["--", *program("ask()")]
    with start(
        *flags, "--workers", 2, "--concurrency", 2, *crew, start_new_session=True, preexec_fn=short_drain
    ) as process:
        eventually(lambda: len(server.requests) == 4)
        family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)  # As Ctrl-C reaches the whole group.
        assert "Traceback" not in process.communicate(timeout=30)[1]
    eventually(lambda: not any(map(is_running, family)))
    cut = regrade(Path("run"))
    assert (counts(cut), cut.budget.committed_usd) == ((2, 0, 6), 0.008)
    assert process.returncode == (130 if number == signal.SIGINT else -signal.SIGKILL)
    with working_in(Path("run")), pytest.raises(api.UsageError, match="still running"):  # As a worker that lingers.
        read_resume_state("run", ALL_RUBRICS)
    report = json.loads(qualify(*flags, "--resume", "--workers", 2, *crew).stdout)
    assert (report["trials"]["ok"], report["budget"]["committed_usd"], len(server.requests)) == (6, 0.016, 8)


FIRST_AND_SECOND = """
    try:
        os.mkdir("taken")
    except FileExistsError:
        while True:
            ask("second"), time.sleep(0.05)
    ask("first")
"""


def bad_news(is_violation):
    """The first trial's worker gets it. The second makes calls until they stop being answered."""
    begun = threading.Event()

    def respond(seen):
        if seen.body["messages"][0]["content"] == "first":
            begun.wait(30)
            return seen.play(model="other") if is_violation else error(429, retry_after="60")
        begun.set()
        return seen.play()

    return respond


def refusals():
    return [e for n in (1, 2) for e in Evidence.load(Path(f"run/trials/0000{n}")).all(ev.CallRefused)]


@pytest.mark.parametrize("is_violation", [False, True])
def test_one_workers_429_pauses_the_other_and_its_violation_halts_it(upstream, is_violation):
    server = upstream(bad_news(is_violation))
    flags = ["--base-url", server.url, "--trials", 2, "--workers", 2, "--deadline", 3, "--max-attempts", 999]
    qualify("meter", *flags, "--directory", "run", "--", *program(FIRST_AND_SECOND))
    assert len({lease.worker for lease in leases("run")}) == 2
    assert any(e.code == "halted" if is_violation else e.waited_s for e in refusals())


def test_a_violation_that_a_worker_dies_before_telling_still_halts_the_other(upstream, monkeypatch):
    send_renewal = task._LeaseWorker._send_renewal

    async def die_first(worker):
        if worker._news.broken:
            await anyio.sleep(0.5)
            os.kill(os.getpid(), signal.SIGKILL)
        return await send_renewal(worker)

    monkeypatch.setattr(task._LeaseWorker, "_send_renewal", die_first)
    options = {"directory": "run", "deadline": 10, "max_attempts": 999}
    report = campaign(2, upstream(bad_news(True)), workers=2, options=options, command=program(FIRST_AND_SECOND))
    assert (report.verdict, {refusal.code for refusal in refusals()}) == ("fail", {"halted"})


def test_a_worker_whose_disk_is_full_is_named(upstream, monkeypatch):
    async def full(runner, trial, supervisor):
        return TrialOutcome(None, disk_problem="No space left on device")

    monkeypatch.setattr(TrialRunner, "run", full)
    report = campaign(2, upstream(), workers=2)
    assert (report.verdict, "No space left on device, on worker process " in report.cause) == ("unknown", True)


def test_a_sweep_has_the_same_grid_on_workers(upstream):
    def grid(**more):
        report = api.scenario(write("retrying"), base_url=upstream(model).url, sweep=True, kinds=["outage"], **more)
        return [(fault.call, fault.kind, fault.outcome) for fault in report.faults]

    assert grid(workers=2, concurrency=2, directory="run") == grid()
    assert len({lease.worker for lease in leases("run")}) == 2


def test_runs_that_share_a_setup_go_one_at_a_time_unless_told_otherwise(upstream):
    flags = ["--base-url", upstream(model).url, "--trials", 2, "--workers", 2, "--directory", "run"]
    result = qualify("scenario", write("sound"), *flags)
    assert (result.returncode, "add --concurrency" in result.stderr, leases("run")) == (0, True, [])


def test_workers_run_the_world_as_it_was_when_the_campaign_began(upstream, tmp_path):
    def respond(seen):
        world.write_text("not a world")
        return seen.play()

    world = world_file(tmp_path)
    report = campaign(6, upstream(respond), what=Handoff(world=world), workers=2, concurrency=2)
    assert (counts(report), report.exit_code) == ((6, 0, 0), 3)


def test_a_program_that_has_chosen_not_to_fork_is_not_forked(monkeypatch):
    """A fork would have this process's patch, and refuse."""
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda allow_none=False: "forkserver")
    monkeypatch.setattr(local, "run_order", None)
    monkeypatch.setattr(placing, "_local", lambda _, start=placing._local: start(1))
    assert campaign(2, workers=2, command=program("ask()")).ok


def test_a_process_that_may_have_no_children_is_told_in_one_line(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with pytest.raises(api.UsageError, match=r"can't start 2 workers \(daemonic"):
        campaign(2, workers=2)
