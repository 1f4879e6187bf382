"""Campaigns on a real Dask scheduler, with workers that each have a folder and a key of their own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

import qualify as api
from qualify import UsageError
from qualify.base.web import listen
from qualify.campaign.workers import cluster as dask_pool
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.inspection.stored import regrade
from qualify.run.children import client_variables
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.run.supervisor import Supervisor
from qualify.workloads.handoff.planning import Handoff
from tests.support.campaigns import be_dask, campaign, counts
from tests.support.forking import ForkedCommand
from tests.support.programs import program
from tests.support.running import KEY, ROOT, dead_url, eventually, start, verdicts
from tests.sweep.test_sweep import model, write

pytestmark = pytest.mark.xdist_group("cluster")
PRICED = {"price": "0,1", "budget_usd": 1, "directory": "run"}  # With no usage, each call is billed $0.002.


class Cluster:
    """A scheduler and its workers, each a process with a folder of its own under `home`."""

    def __init__(self, home):
        self.home, self.workers = home, {}
        self._scheduler = self._start("scheduler", ["scheduler", "--port", "0", "--scheduler-file", "address"], {})
        file = home / "scheduler/address"
        eventually(lambda: file.exists() and file.read_text().strip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, name, arguments, variables, is_cold=False):
        """Fork it with qualify's imports done, unless it must really start with its environment."""
        folder = self.home / name
        folder.mkdir(exist_ok=True)
        arguments = [*arguments, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "QUALIFY_"))}
        environment = kept | {"TMPDIR": str(folder)} | variables
        with open(folder / "log", "w") as log:
            options = {"cwd": folder, "env": environment, "stdout": log, "stderr": log}
            if is_cold:
                return subprocess.Popen([sys.executable, "-m", "dask", *arguments], **options)
            return ForkedCommand(arguments, preexec_fn=be_dask, **options)

    def add(self, *names, nanny=False, **variables):
        for name in names:
            arguments = ["worker", self.address, "--nanny" if nanny else "--no-nanny", "--nthreads", "2"]
            with_key = variables | {"OPENAI_API_KEY": f"{KEY}-{name}"}
            self.workers[name] = self._start(name, arguments, with_key, is_cold=bool(variables))
        eventually(lambda: all("Registered to" in (self.home / name / "log").read_text() for name in names))

    def kill(self, name):
        with self.workers.pop(name) as process:
            process.kill()

    def kill_workers(self):
        for name in list(self.workers):
            self.kill(name)

    def close(self):
        self.kill_workers()
        with self._scheduler:
            self._scheduler.kill()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(started):
    started.add(*{"a", "b"} - started.workers.keys())
    return started


def worker_of(seen):
    return seen.headers["authorization"].removeprefix(f"Bearer {KEY}-")


def test_a_task_that_runs_twice_spends_once_and_evidence_comes_home_without_a_key(cluster, upstream, monkeypatch):
    def twice(self, *arguments):
        others.append(once(self, *arguments))
        return once(self, *arguments)

    once, others = dask_pool._PinnedExecutor.submit, []
    monkeypatch.setattr(dask_pool._PinnedExecutor, "submit", twice)
    server = upstream(lambda seen: seen.play(usage=None, echo=seen.headers["authorization"]))
    report = campaign(
        8, server, options=PRICED | {"api_key_env": "OPENAI_API_KEY"}, scheduler=cluster.address, concurrency=4
    )
    assert (report.verdict, len(server.requests), report.budget.committed_usd) == ("ok", 24, 0.048)
    assert (set(map(worker_of, server.requests)), len(others) > 1) == ({"a", "b"}, True)
    assert regrade(Path("run")).ok and regrade(Path("run/trials/00008")).ok
    assert not any(KEY.encode() in path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert not list(cluster.home.rglob("evidence.db"))


def test_a_trial_that_comes_home_without_its_evidence_may_fail_but_not_pass_and_its_cause_has_no_key(cluster, upstream):
    def respond(seen):
        Path("run/trials/00001/in the way").mkdir(parents=True, exist_ok=True)
        return seen.play(model=seen.headers["authorization"]) if seen.number == 2 else seen.play()

    server, reports = upstream(respond), []
    for _ in range(2):
        reports.append(campaign(1, server, options=PRICED, command=program("ask()"), scheduler=cluster.address))
        assert not any(KEY.encode() in path.read_bytes() for path in Path("run").glob("*.*"))
        shutil.rmtree("run")
    assert [counts(report) for report in reports] == [(0, 0, 1), (0, 1, 0)]


def test_a_worker_without_the_command_is_named_and_with_it_a_sweep_runs(cluster, upstream):
    def sweep():
        return api.scenario(
            file, base_url=server.url, sweep=True, kinds=["outage"], scheduler=cluster.address, concurrency=2
        )

    server, file = upstream(model), write("retrying")
    shutil.copy("crew.py", cluster.home / "a")
    with pytest.raises(UsageError, match=r"worker tcp://127.0.0.1:\d+ can't run this campaign: it lacks crew.py$"):
        sweep()
    (cluster.home / "b/crew.py").write_text("print('Refunded.')")
    with pytest.raises(UsageError, match=r"crew\.py differs"):
        sweep()
    assert (server.requests, list(Path().glob("reports/*"))) == ([], [])
    shutil.copy("crew.py", cluster.home / "b")
    report = sweep()
    assert ([fault.outcome for fault in report.faults], report.exit_code) == (["failed_openly", "harmful"], 1)
    assert len(Path(report.directory, report.faults[1].directory, "private/scratch/refunds").read_text().split()) == 2


@pytest.mark.parametrize("change", ["open('self.py', 'a').write('#')", "__import__('os').utime('self.py')"])
def test_a_command_that_changes_on_a_worker_contaminates_the_campaign(cluster, upstream, change):
    """The second is all that is left of a change that was put back."""
    for folder in (Path(), cluster.home / "a", cluster.home / "b"):
        (folder / "self.py").write_text(change)
    report = campaign(1, upstream(), what=Handoff(command=[sys.executable, "self.py"]), scheduler=cluster.address)
    assert (report.exit_code, "self.py on worker tcp://" in report.cause) == (3, True)


def test_killing_the_campaign_forfeits_its_open_leases_and_it_resumes(cluster, upstream):
    server = upstream(lambda seen: seen.trickle() if seen.number == 4 else seen.play(usage=None))
    flags = ["--base-url", server.url, "--price", "0,1", "--budget-usd", 1, "--directory", "run"]
    with start("handoff", *flags, "--trials", 9, "--concurrency", 1, "--scheduler", cluster.address) as process:
        eventually(lambda: len(server.requests) == 4)
        process.send_signal(signal.SIGKILL)
        process.communicate()
    cut = regrade(Path("run"))
    lost = len([lease for lease in Evidence.load(Path("run")).all(ev.Leased) if lease.trials][-1].trials)
    assert (cut.verdict, cut.trials.ok, 0.008 < cut.budget.committed_usd < 1) == ("unknown", 1, True)
    report = campaign(9, server, options=PRICED, resume=True)
    assert counts(report) == (9 - lost, 0, lost)
    assert report.budget.committed_usd == pytest.approx(cut.budget.committed_usd + (8 - lost) * 0.006)


def test_a_worker_that_is_killed_partway_costs_its_lease_and_never_the_limit(cluster, upstream):
    def respond(seen):
        if seen.number > 12 and worker_of(seen) == "b" and "b" in cluster.workers:
            cluster.kill("b")
        return seen.play(usage=None)

    server = upstream(respond)
    report = campaign(24, server, options=PRICED | {"budget_usd": 0.25}, scheduler=cluster.address, concurrency=2)
    assert (report.verdict, report.trials.fail, report.trials.ok > 5, "was lost" in report.cause) == (
        "unknown",
        0,
        True,
        True,
    )
    assert len(server.requests) * 0.002 <= report.budget.committed_usd <= 0.25
    assert ("counts as spent" in report.notes[-1], regrade(Path("run")).budget) == (True, report.budget)


def test_a_violation_outlives_the_worker_that_saw_it(cluster, upstream):
    def respond(seen):
        def chunks():
            yield b'data: {"model": "other", "choices": []}\n\n'
            eventually(lambda: Evidence.load(Path("run")).first(ev.TrialBroke))
            cluster.kill(worker_of(seen))

        return replace(seen.trickle(), body=chunks())

    server, what = upstream(respond), Handoff(command=program("chat(key='QUALIFY_SEEKER_KEY', stream=True)"))
    settings = {"options": PRICED, "what": what, "min_pass_rate": 0.01, "concurrency": 1}
    for report in (
        campaign(5, server, scheduler=cluster.address, **settings),
        campaign(5, server, resume=True, **settings),
    ):
        assert (report.verdict, verdicts(report)["upstream.route"], len(server.requests)) == ("fail", "fail", 1)
    assert len(cluster.workers) == 1, "the violation was not on disk before its trial ended"


def test_a_worker_with_another_build_is_named(started, upstream):
    shutil.copytree(ROOT / "qualify", started.home / "other/qualify", ignore=shutil.ignore_patterns("campaign"))
    started.add("other", PYTHONPATH=str(started.home / "other"))
    try:
        with pytest.raises(
            UsageError, match=rf"it has qualify {api.__version__}, and this is {api.__version__} \(\w+\)"
        ):
            campaign(2, upstream(), scheduler=started.address)
    finally:
        started.kill("other")


def test_a_command_gets_what_the_user_set_on_its_worker_and_nothing_that_the_nanny_added(started, monkeypatch):
    names = ["PYTHONHASHSEED", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"]
    for name in names:
        monkeypatch.delenv(name, raising=False)
    started.kill_workers()
    started.add("nannied", nanny=True, PYTHONHASHSEED="7", MKL_NUM_THREADS="1")
    try:
        crew = program(f"print(json.dumps([os.environ.get(name) for name in {names}]))")
        campaign(1, options={"directory": "run"}, what=Handoff(command=crew), scheduler=started.address)
    finally:
        started.kill("nannied")
    assert json.loads(Path("run/trials/00001/private/command.out").read_text()) == ["7", "1", None, None, None]


def test_no_key_is_sent_to_a_cluster_and_a_wrong_address_is_one_line(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(dask_pool, "CONNECT_S", 0.2)
    nowhere = dead_url().replace("http", "tcp").removesuffix("/v1")
    with pytest.raises(UsageError, match="a key is written in the command"):
        campaign(2, dead_url(), what=Handoff(command=["echo", KEY]), scheduler=nowhere)
    with pytest.raises(UsageError, match="not be the key itself"):
        campaign(2, dead_url(), options={"api_key_env": "sk-Unset-0123456789"}, scheduler=nowhere)
    with pytest.raises(UsageError, match="no Dask scheduler answers"):
        campaign(2, dead_url(), scheduler=nowhere)


def test_a_campaign_inside_another_run_may_not_take_a_cluster_around_its_budget(monkeypatch):
    outer = resolve(Options(rehearse=True))
    for name, value in client_variables(outer, outer.route, origin := dead_url().removesuffix("/v1"), KEY).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match="--scheduler would go around the budget"):
        campaign(2, options={"rehearse": False}, scheduler=origin.replace("http", "tcp"))


@pytest.mark.parametrize(("signalled", "said"), [(False, "is silent"), (True, "interrupted before the cluster")])
def test_a_port_that_is_open_and_silent_is_given_up_and_a_signal_does_not_wait_for_that(monkeypatch, signalled, said):
    def accept():
        with silent.accept()[0]:
            if signalled:
                supervisor.interrupt(signal.SIGTERM)
            over.wait()

    monkeypatch.setattr(dask_pool, "CONNECT_S", 5 if signalled else 0.1)
    supervisor, over = Supervisor(), threading.Event()
    with listen() as silent:
        threading.Thread(target=accept, daemon=True).start()
        with pytest.raises(UsageError, match=said):
            campaign(2, supervisor=supervisor, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        over.set()
