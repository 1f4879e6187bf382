"""Where a campaign's trials run: in its own process, in others on this machine, or on a cluster."""

import asyncio
import os
import pickle
import sys
from collections.abc import AsyncIterator
from concurrent.futures import BrokenExecutor
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import anyio

from qualify.base.errors import UsageError
from qualify.base.flags import only
from qualify.base.http import is_loopback
from qualify.campaign.options import CampaignOptions
from qualify.campaign.running import CaseJobs
from qualify.campaign.trials import RunnerFactory, here
from qualify.run.chaining import outer_run
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.setup import Setup, WorkerOptions
from qualify.run.supervisor import Supervisor

if TYPE_CHECKING:
    from qualify.campaign.workers.pool import Pool

MOST_CONCURRENT = 100  # In one process, since each trial holds several files open.
MOST_WORKERS = 128
_TRIALS_WORTH_A_WORKER = 25 if sys.platform == "linux" else 250  # Elsewhere, each worker imports qualify anew.


def check_placing(campaign: CampaignOptions) -> None:
    if campaign.workers is not None and campaign.scheduler is not None:
        raise UsageError("give --workers or --scheduler, not both: a cluster's workers are those that it has")
    if campaign.workers is not None and not 1 <= campaign.workers <= MOST_WORKERS:
        raise UsageError(f"--workers must be from 1 to {MOST_WORKERS}; got {campaign.workers}")
    most = MOST_CONCURRENT * (campaign.workers or (1 if campaign.scheduler is None else 1000))
    if campaign.concurrency is not None and not 1 <= campaign.concurrency <= most:
        raise UsageError(f"--concurrency must be from 1 to {most}; got {campaign.concurrency}")


@asynccontextmanager
async def placed(
    options: Options,
    jobs: CaseJobs,
    campaign: CampaignOptions,
    supervisor: Supervisor,
    at_once: int,
    trials: int,
) -> AsyncIterator[RunnerFactory]:
    """`at_once` is the default concurrency of each worker that was asked for."""
    setup, trial = jobs.setup, jobs.job
    concurrency, is_asked = campaign.concurrency, (campaign.workers or 1) > 1 or campaign.scheduler is not None
    if concurrency is None and (trial.one_at_a_time or not is_asked):
        concurrency = 1 if trial.one_at_a_time else at_once
        if is_asked:
            supervisor.warn("its runs share a setup, so they go one at a time: add --concurrency N if they need not")
    workers = campaign.workers or (_worthwhile(setup, trial, trials, concurrency or 1) if campaign.may_fork else 1)
    workers = min(workers, concurrency or workers, max(1, trials))
    if campaign.scheduler is None and workers == 1:
        yield here(concurrency or at_once)
        return

    from qualify.campaign.workers.dispatch import Dispatcher

    def in_all(present: int) -> int:
        return min(concurrency or present * at_once, present * MOST_CONCURRENT)

    handed, address = _handed_on(options, setup), campaign.scheduler
    pool = await (_local(workers) if address is None else _cluster(address, handed, jobs, supervisor))
    async with aclosing(pool):
        yield partial(Dispatcher, pool=pool, options=handed, concurrency=in_all)


async def _local(workers: int) -> "Pool":
    from qualify.campaign.workers.local import LocalPool

    pool = LocalPool()
    try:
        for _ in range(workers):
            pool.add()
    except (OSError, BrokenExecutor, AssertionError) as error:  # The last is how a daemon is refused.
        await pool.aclose()
        raise UsageError(f"can't start {workers} workers ({error}): try fewer, with --workers") from None
    return pool


async def _cluster(address: str, options: Options, jobs: CaseJobs, supervisor: Supervisor) -> "Pool":
    from qualify.campaign.workers.vetting import equipment, objection

    if outer_run() and not jobs.setup.options.rehearse:
        raise UsageError("--scheduler would go around the budget of the run that this one is inside")
    try:
        from qualify.campaign.workers.cluster import join_cluster
    except ImportError:
        raise UsageError("--scheduler needs Dask's distributed: install qualify with its 'dask' extra") from None
    assert jobs.replan
    expected = equipment(jobs.setup, jobs.job)
    vet = partial(objection, jobs.replan, options, expected)
    if jobs.setup.redactor.data(sent := pickle.dumps(vet)) != sent:
        raise UsageError(
            "a key is written in the command or the flags, and none is sent to a cluster: workers use their own"
        )
    with anyio.CancelScope() as scope:
        supervisor.on_signal.append(cancel := partial(asyncio.get_running_loop().call_soon_threadsafe, scope.cancel))
        try:
            if not supervisor.signal:
                return await join_cluster(address, expected, vet, supervisor.warn)
        finally:
            supervisor.on_signal.remove(cancel)
    raise UsageError(f"interrupted before the cluster at {address} was ready; nothing was spent")


def _worthwhile(setup: Setup, trial: Job, trials: int, concurrency: int) -> int:
    """A command has a process of its own already, and ten trials that wait for a provider do not fill one core."""
    is_busy = setup.rehearsal or is_loopback(setup.route.base_url) or concurrency >= 50
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 1 if trial.command or not is_busy else max(1, min(cores, trials // _TRIALS_WORTH_A_WORKER, concurrency // 2))


def _handed_on(options: Options, setup: Setup) -> Options:
    """With what this process took from its environment. Nobody's key is steered to the vendor's address unasked."""
    route = setup.route
    base_url = options.base_url or (None if route.base_url in ("", route.wire.default_url) else route.base_url)
    handed = WorkerOptions(**vars(only(Options, options)), loaded_script=setup.script)
    return replace(handed, budget_usd=setup.options.budget_usd, model=route.model, base_url=base_url)
