"""Handing trials out to workers, and telling each how to go on."""

import asyncio
import itertools
import math
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from functools import partial

import anyio

from qualify.base.text import one_line
from qualify.campaign.admission import TrialAdmission
from qualify.campaign.running import CaseJobs, CaseJobsPlanner, Trial
from qualify.campaign.trials import CLOSING_S
from qualify.campaign.workers.lease import Lease
from qualify.campaign.workers.messages import SILENCE_S, LeaseOrder, LeaseTerms, Renewal
from qualify.campaign.workers.pool import Pool
from qualify.campaign.workers.shares import Shares
from qualify.gateway.pacer import RatePacer
from qualify.run.options import Options

LEASE_S = 2  # About how much work goes in a lease, and so is lost with a worker.
LEAST_ROUNDS = 4  # Of slow trials in a lease. It ends with idle places, so each place must fill several times.
RENEW_EVERY_S = 0.1
MOST_RENEWALS_A_SECOND = 200  # By all workers together.
ROLL_CALL_S = 0.5  # How often the workers are counted, and their silence measured.
MOST_WAIT_S = 300  # For any worker at all to begin a task.
_NOT_BEGUN = "it did not begin its task"


class Dispatcher:
    """A campaign's `Runner` for a pool of workers. It leases trials and money to each, and answers their renewals."""

    def __init__(
        self, admission: TrialAdmission, pool: Pool, options: Options, concurrency: Callable[[int], int]
    ) -> None:
        """`concurrency` gives how many trials may run in all, from the number of workers that are there."""
        self._admission = admission
        self._campaign_run = admission.campaign_run
        self._pool = pool
        self._options = options
        self._concurrency = concurrency
        self._shares = Shares(self._campaign_run.services.budget_queue.budget)
        self._pacer = RatePacer(1)
        self._workers: dict[str, Executor] = {}
        self._dismissed: set[str] = set()
        self._leases: dict[int, Lease] = {}
        self._lease_numbers = itertools.count(1)
        self._trials: Iterator[Trial] = iter(())
        self._returned: deque[Trial] = deque()  # Trials that were leased and never begun.
        self._unleased = 0  # How many trials are still to be handed out.
        self._unheard_s = 0.0  # Since any worker last renewed a lease.
        self._trials_a_second: dict[str, float] = {}  # By worker, in its last lease.
        self._signal: int | None = None  # For the workers to pass to their trials.
        self._changed = anyio.Event()
        pool.listen(self._answer_renewal)
        self._campaign_run.drainables.append(self)
        self._campaign_run.closers.append(self._close)
        self._campaign_run.spawn(self._watch_workers)

    async def run(self, jobs: CaseJobs, trials: Iterable[Trial], how_many: int) -> None:
        """Give each idle worker a lease, until every trial has ended or the campaign starts no more."""
        assert jobs.replan
        self._trials = iter(trials)
        self._returned = deque()
        self._unleased = how_many
        self._unheard_s = 0
        self._refresh_workers()
        while True:
            busy = {lease.worker for lease in self._leases.values()}
            for name in [name for name in self._workers if name not in busy]:
                self._hand_out(name, jobs.replan)
            if self._unleased and not (self._workers or self._leases or self._admission.is_over):
                self._admission.stop("no worker is left")
            if not self._leases and (not self._unleased or self._admission.is_over):
                return
            await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _watch_workers(self) -> None:
        """Give up the lease of each worker that has gone or is silent, for as long as the campaign runs.

        Silence is counted in roll calls and not by the clock, so that a campaign that was itself suspended blames no
        worker.
        """
        while True:
            await anyio.sleep(ROLL_CALL_S)
            self._refresh_workers()
            self._unheard_s += ROLL_CALL_S
            if self._unheard_s > MOST_WAIT_S and self._leases:
                self._admission.stop(f"no worker began a task in {MOST_WAIT_S} s")
            for lease in self._leases.values():
                if not lease.busy.locked():
                    lease.silent_s += ROLL_CALL_S
                if lease.worker not in self._workers:
                    lease.give_up("it has gone")
                elif lease.silent_s > SILENCE_S:
                    lease.give_up(f"it was silent for {SILENCE_S} s" if lease.claim else _NOT_BEGUN)
            self._wake()

    def _refresh_workers(self) -> None:
        """Take the pool's present workers, less the dismissed. Those already known keep their order."""
        present = self._pool.workers()
        self._dismissed &= present.keys()
        self._workers = {
            name: present[name] for name in (*self._workers, *present) if name in present.keys() - self._dismissed
        }
        self._pacer.resize(self._concurrency(len(self._workers) or 1))

    def _allowed_at_once(self, name: str) -> int:
        """Return how many trials the worker may have running."""
        if name not in self._workers or self._admission.is_over:
            return 0
        share, remainder = divmod(self._pacer.allowed, len(self._workers))
        if list(self._workers).index(name) < remainder:
            share += 1
        taken = sum(lease.at_once for lease in self._leases.values() if lease.worker != name)
        free = self._concurrency(len(self._workers)) - taken
        return max(0, min(share, free))

    def _under_way(self) -> int:
        return sum(len(lease.trials) for lease in self._leases.values())

    def _hand_out(self, name: str, replan: CaseJobsPlanner) -> None:
        """Lease some trials to an idle worker, if there are any that it may start."""
        at_once = self._allowed_at_once(name)
        if not (at_once and self._unleased):
            return
        size = self._lease_size(name, at_once)
        if not size:
            return
        trials = [self._returned.popleft() if self._returned else next(self._trials) for _ in range(size)]
        self._unleased -= size
        number = next(self._lease_numbers)
        workers = len(self._workers)
        is_remote = self._pool.is_remote
        self._leases[number] = Lease(number, name, is_remote, dict(trials), at_once, self._admission, self._shares)
        order = LeaseOrder(
            number,
            self._campaign_run.run_id,
            replan,
            self._options,
            trials,
            at_once=math.ceil(self._concurrency(workers) / workers),
            renew_every_s=min(max(RENEW_EVERY_S, workers / MOST_RENEWALS_A_SECOND), SILENCE_S / 3),
            home=None if is_remote else self._campaign_run.directory.path,
            expected=self._pool.expected,
        )
        self._campaign_run.spawn(
            partial(self._follow_lease, self._leases[number], self._workers[name], order), shielded=True
        )

    def _lease_size(self, name: str, at_once: int) -> int:
        """Return how many trials to give a worker: by its speed so far, within its fair share and the budget."""
        by_speed = at_once
        if rate := self._trials_a_second.get(name):
            by_speed = max(math.ceil(rate * LEASE_S), 1 + LEAST_ROUNDS * (at_once - 1))
        among_all = max(at_once, self._unleased // len(self._workers))
        among_the_idle = math.ceil(self._unleased / self._idle_workers())
        return min(by_speed, among_all, among_the_idle, self._admission.affordable(self._under_way()))

    def _idle_workers(self) -> int:
        """Count the workers that could take a lease now, and at least one."""
        busy = {lease.worker for lease in self._leases.values()}
        return max(1, min(len(self._workers.keys() - busy), self._pacer.allowed - len(busy)))

    async def _follow_lease(self, lease: Lease, executor: Executor, order: LeaseOrder) -> None:
        """Send a lease's task, wait until the lease is over, and take back the trials that it never began."""
        began = anyio.current_time()
        task = asyncio.create_task(self._submit(lease, executor, order))
        try:
            await lease.over.wait()
            async with lease.busy:
                if lease.problem:
                    task.cancel()
                    await self._settle_lost_lease(lease)
            done = len(order.trials) - len(lease.trials)
            self._trials_a_second[lease.worker] = done / max(anyio.current_time() - began, 0.001)
            self._returned.extend(Trial(number, case) for number, case in lease.trials.items())
            self._unleased += len(lease.trials)
        finally:
            del self._leases[lease.number]
            self._wake()

    async def _submit(self, lease: Lease, executor: Executor, order: LeaseOrder) -> None:
        """Run the task on its worker. If it ends while the lease is still open, give the lease up."""
        try:
            result = await asyncio.wrap_future(executor.submit(self._pool.task, order))
        except Exception as error:  # The task itself raises nothing.
            has_died = isinstance(error, BrokenExecutor)
            lease.give_up("it has gone" if has_died else f"it has gone ({type(error).__name__})")
            return
        if result and result.traceback:
            self._admission.record_crash(f"{result.problem} on worker {lease.worker}", result.traceback)
        if result:  # If not, another run of the task has the lease, or had it and is now silent.
            lease.give_up(one_line(result.problem, 300) or "its last word was lost")

    async def _settle_lost_lease(self, lease: Lease) -> None:
        """Dismiss the worker of a lease that was given up, and forfeit the lease if it was claimed."""
        executor = self._workers.pop(lease.worker, None)
        if lease.problem == _NOT_BEGUN and executor:  # It may be busy with another's work, so it goes to the back.
            self._workers[lease.worker] = executor
        else:
            self._dismissed.add(lease.worker)
            self._campaign_run.supervisor.warn(f"worker {lease.worker} was lost: {lease.problem}")
            await self._pool.dismiss(lease.worker)
        if lease.claim:
            lease.forfeit()
        else:
            self._shares.close(lease.number, 0)

    async def _answer_renewal(self, renewal: Renewal) -> LeaseTerms | None:
        """Take in a worker's news and return its new terms, or None if it has no lease.

        A violation and a rate limit are news even from a worker that was given up.
        """
        budget_queue = self._campaign_run.services.budget_queue
        lease = self._leases.get(renewal.lease)
        for so_far in renewal.broken:
            budget_queue.halt(renewal.halted or "the upstream broke the deal")
            self._admission.record_violation(so_far)
        for reply in renewal.replies:
            self._pacer.hear(*reply)
        if lease is None:
            return None
        async with lease.busy:
            if not await lease.renew(renewal, len(self._workers) or 1):
                return None
        self._unheard_s = 0
        if renewal.halted:
            budget_queue.halt(renewal.halted)
        is_affordable = self._under_way() <= max(1, self._admission.covered())
        at_once = self._allowed_at_once(lease.worker) if is_affordable else 0
        lease.at_once = max(at_once, renewal.running)
        self._wake()
        return LeaseTerms(
            limit_nanousd=lease.limit_nanousd,
            campaign_spent_nanousd=budget_queue.budget.spent_nanousd,
            is_tight=self._shares.is_tight,
            at_once=at_once,
            is_slowed=self._pacer.is_slowed,
            paused_s=self._pacer.paused_s,
            halted=budget_queue.halted,
            signal=self._signal,
        )

    def begin_closing(self) -> None:
        """Give up the leases that no worker has claimed yet."""
        for lease in self._leases.values():
            if not lease.claim:
                lease.give_up(_NOT_BEGUN)

    async def drained(self) -> None:
        """Wait until no lease is open."""
        while self._leases:
            await self._changed.wait()

    def close(self) -> None:
        """Have each worker interrupt its trials at its next renewal."""
        self._signal = self._campaign_run.supervisor.signal or signal.SIGTERM

    async def _close(self) -> list[str]:
        """Wait for the workers to stop, give up those that don't, and name the leases that are still open."""
        with anyio.move_on_after(CLOSING_S):
            await self.drained()
        for lease in self._leases.values():
            lease.give_up("it did not stop when it was told to")
        with anyio.move_on_after(CLOSING_S):
            await self.drained()
        return [f"the lease of worker {lease.worker}" for lease in self._leases.values()]
