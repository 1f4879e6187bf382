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
_MOST_CLUSTER_WORKERS = 1000  # Only to bound --concurrency before the cluster's size is known.
_BUSY_CONCURRENCY = 50  # This many trials fill a core even while they wait for a provider.
_TRIALS_WORTH_A_WORKER = 25 if sys.platform == "linux" else 250  # Elsewhere, each worker imports qualify anew.


def check_placing(campaign: CampaignOptions) -> None:
    """Raise UsageError if --workers, --scheduler and --concurrency are out of range or don't go together."""
    if campaign.workers is not None and campaign.scheduler is not None:
        raise UsageError("give --workers or --scheduler, not both: a cluster's workers are those that it has")
    if campaign.workers is not None and not 1 <= campaign.workers <= MOST_WORKERS:
        raise UsageError(f"--workers must be from 1 to {MOST_WORKERS}; got {campaign.workers}")
    most_workers = (campaign.workers or 1) if campaign.scheduler is None else _MOST_CLUSTER_WORKERS
    most = MOST_CONCURRENT * most_workers
    if campaign.concurrency is not None and not 1 <= campaign.concurrency <= most:
        raise UsageError(f"--concurrency must be from 1 to {most}; got {campaign.concurrency}")


@asynccontextmanager
async def place_trials(
    options: Options,
    jobs: CaseJobs,
    campaign: CampaignOptions,
    supervisor: Supervisor,
    at_once: int,
    trials: int,
) -> AsyncIterator[RunnerFactory]:
    """Start or join the workers that the trials need, if any, and yield what makes their runner.

    `at_once` is the default concurrency of each worker that was asked for, and `trials` is how many are left to run.
    """
    job = jobs.job
    has_asked_for_workers = (campaign.workers or 1) > 1 or campaign.scheduler is not None
    concurrency = campaign.concurrency  # If it stays None, it follows the number of workers.
    if concurrency is None and job.one_at_a_time:
        concurrency = 1
        if has_asked_for_workers:
            supervisor.warn(
                "its runs share a setup or a service, so they go one at a time: add --concurrency N if they need not"
            )
    elif concurrency is None and not has_asked_for_workers:
        concurrency = at_once

    workers = campaign.workers or 1
    if campaign.workers is None and campaign.may_fork:
        workers = _workers_worth_starting(jobs.setup, job, trials, concurrency or 1)
    workers = min(workers, concurrency or workers, max(1, trials))
    if campaign.scheduler is None and workers == 1:
        yield here(concurrency or at_once)
        return

    from qualify.campaign.workers.dispatch import Dispatcher

    def total_concurrency(workers_present: int) -> int:
        return min(concurrency or workers_present * at_once, workers_present * MOST_CONCURRENT)

    worker_options = _options_for_workers(options, jobs.setup)
    if campaign.scheduler is None:
        pool = await _local(workers)
    else:
        pool = await _cluster(campaign.scheduler, worker_options, jobs, supervisor)
    async with aclosing(pool):
        yield partial(Dispatcher, pool=pool, options=worker_options, concurrency=total_concurrency)


async def _local(workers: int) -> "Pool":
    """Start a pool of worker processes on this machine."""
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
    """Join the Dask cluster at `address`, once its workers are vetted. A signal ends the wait."""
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
    sent = pickle.dumps(vet)
    if jobs.setup.redactor.data(sent) != sent:
        raise UsageError(
            "a key is written in the command or the flags, and none is sent to a cluster: workers use their own"
        )
    with anyio.CancelScope() as scope:
        cancel = partial(asyncio.get_running_loop().call_soon_threadsafe, scope.cancel)
        supervisor.on_signal.append(cancel)
        try:
            if not supervisor.signal:
                return await join_cluster(address, expected, vet, supervisor.warn)
        finally:
            supervisor.on_signal.remove(cancel)
    raise UsageError(f"interrupted before the cluster at {address} was ready; nothing was spent")


def _workers_worth_starting(setup: Setup, job: Job, trials: int, concurrency: int) -> int:
    """Return how many workers would save time, for a user who named no number.

    A command has a process of its own already, and ten trials that wait for a provider do not fill one core.
    """
    fills_a_core = setup.rehearsal or is_loopback(setup.route.base_url) or concurrency >= _BUSY_CONCURRENCY
    if job.command or not fills_a_core:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, trials // _TRIALS_WORTH_A_WORKER, concurrency // 2))


def _options_for_workers(options: Options, setup: Setup) -> Options:
    """Return the options with what this process took from its environment and its disk filled in.

    The vendor's default address is not filled in, so that no worker's key is steered there unasked.
    """
    route = setup.route
    is_default_address = route.base_url in ("", route.wire.default_url)
    base_url = options.base_url or (None if is_default_address else route.base_url)
    for_workers = WorkerOptions(**vars(only(Options, options)), loaded_script=setup.script)
    return replace(for_workers, budget_usd=setup.options.budget_usd, model=route.model, base_url=base_url)
