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
from qualify.campaign.workers.pool import Pool
from qualify.campaign.workers.shares import Shares
from qualify.campaign.workers.terms import SILENCE_S, LeaseOrder, LeaseTerms, Renewal
from qualify.gateway.pacer import RatePacer
from qualify.run.options import Options

LEASE_S = 2  # About how much work goes in a lease, and so is lost with a worker.
RENEW_EVERY_S, MOST_RENEWALS_A_SECOND = 0.1, 200  # By each worker, and by all of them together.
ROLL_CALL_S = 0.5
MOST_WAIT_S = 300  # For any worker at all to begin a task.
_NOT_BEGUN = "it did not begin its task"


class Dispatcher:
    def __init__(
        self, admission: TrialAdmission, pool: Pool, options: Options, concurrency: Callable[[int], int]
    ) -> None:
        """`concurrency` is of all the workers together, given how many there are."""
        self._admission, self._owner, self._pool = admission, admission.owner, pool
        self._options, self._concurrency = options, concurrency
        self._shares, self._pacer = Shares(self._owner.services.budget_queue.budget), RatePacer(1)
        self._workers: dict[str, Executor] = {}
        self._dismissed: set[str] = set()
        self._leases: dict[int, Lease] = {}
        self._numbers = itertools.count(1)
        self._trials: Iterator[Trial] = iter(())
        self._returned: deque[Trial] = deque()
        self._unleased = 0
        self._unheard_s = 0.0
        self._trials_a_second: dict[str, float] = {}
        self._signal: int | None = None
        self._changed = anyio.Event()
        pool.listen(self._answer)
        self._owner.drainables.append(self)
        self._owner.closers.append(self._close)
        self._owner.spawn(self._keep_calling_the_roll)

    async def run(self, jobs: CaseJobs, trials: Iterable[Trial], how_many: int) -> None:
        assert jobs.replan
        self._trials, self._returned, self._unleased = iter(trials), deque(), how_many
        self._unheard_s = 0
        self._call_the_roll()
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

    async def _keep_calling_the_roll(self) -> None:
        """Silence is counted in roll calls, so that a campaign that was itself suspended blames no worker."""
        while True:
            await anyio.sleep(ROLL_CALL_S)
            self._call_the_roll()
            self._unheard_s += ROLL_CALL_S
            if self._unheard_s > MOST_WAIT_S and self._leases:
                self._admission.stop(f"no worker began a task in {MOST_WAIT_S} s")
            for lease in self._leases.values():
                lease.silent_s += 0 if lease.busy.locked() else ROLL_CALL_S
                if lease.worker not in self._workers:
                    lease.give_up("it has gone")
                elif lease.silent_s > SILENCE_S:
                    lease.give_up(f"it was silent for {SILENCE_S} s" if lease.claim else _NOT_BEGUN)
            self._wake()

    def _call_the_roll(self) -> None:
        present = self._pool.workers()
        self._dismissed &= present.keys()
        self._workers = {
            name: present[name] for name in (*self._workers, *present) if name in present.keys() - self._dismissed
        }
        self._pacer.resize(self._concurrency(len(self._workers) or 1))

    def _share_of(self, name: str) -> int:
        """How many trials the worker may have running."""
        if name not in self._workers or self._admission.is_over:
            return 0
        each, more = divmod(self._pacer.allowed, len(self._workers))
        taken = sum(lease.at_once for lease in self._leases.values() if lease.worker != name)
        free = self._concurrency(len(self._workers)) - taken
        return max(0, min(each + (list(self._workers).index(name) < more), free))

    def _under_way(self) -> int:
        return sum(len(lease.trials) for lease in self._leases.values())

    def _hand_out(self, name: str, replan: CaseJobsPlanner) -> None:
        at_once, workers = self._share_of(name), len(self._workers)
        if not (at_once and self._unleased):
            return
        size = at_once
        if rate := self._trials_a_second.get(name):  # A lease ends with idle places, so each must fill several times.
            size = max(math.ceil(rate * LEASE_S), 4 * at_once - 3)
        size = min(size, max(at_once, self._unleased // workers), math.ceil(self._unleased / self._idle()))
        size = min(size, self._admission.affordable(self._under_way()))
        if not size:
            return
        trials = [self._returned.popleft() if self._returned else next(self._trials) for _ in range(size)]
        self._unleased -= size
        number, is_remote = next(self._numbers), self._pool.is_remote
        self._leases[number] = Lease(number, name, is_remote, dict(trials), at_once, self._admission, self._shares)
        order = LeaseOrder(
            number,
            self._owner.run_id,
            replan,
            self._options,
            trials,
            at_once=math.ceil(self._concurrency(workers) / workers),
            renew_every_s=min(max(RENEW_EVERY_S, workers / MOST_RENEWALS_A_SECOND), SILENCE_S / 3),
            home=None if is_remote else self._owner.directory.path,
            expected=self._pool.expected,
        )
        self._owner.spawn(partial(self._see_through, self._leases[number], self._workers[name], order), shielded=True)

    def _idle(self) -> int:
        busy = {lease.worker for lease in self._leases.values()}
        return max(1, min(len(self._workers.keys() - busy), self._pacer.allowed - len(busy)))

    async def _see_through(self, lease: Lease, executor: Executor, order: LeaseOrder) -> None:
        began, task = anyio.current_time(), asyncio.create_task(self._submit(lease, executor, order))
        try:
            await lease.over.wait()
            async with lease.busy:
                if lease.problem:
                    task.cancel()
                    await self._lose(lease)
            done = len(order.trials) - len(lease.trials)
            self._trials_a_second[lease.worker] = done / max(anyio.current_time() - began, 0.001)
            self._returned.extend(Trial(number, case) for number, case in lease.trials.items())
            self._unleased += len(lease.trials)
        finally:
            del self._leases[lease.number]
            self._wake()

    async def _submit(self, lease: Lease, executor: Executor, order: LeaseOrder) -> None:
        try:
            parting = await asyncio.wrap_future(executor.submit(self._pool.task, order))
        except Exception as error:  # The task itself raises nothing.
            lease.give_up("it has gone" + f" ({type(error).__name__})" * (not isinstance(error, BrokenExecutor)))
            return
        if parting and parting.traceback:
            self._admission.crashed(f"{parting.problem} on worker {lease.worker}", parting.traceback)
        if parting:  # If not, another run of the task has the lease, or had it and is now silent.
            lease.give_up(one_line(parting.problem, 300) or "its last word was lost")

    async def _lose(self, lease: Lease) -> None:
        executor = self._workers.pop(lease.worker, None)
        if lease.problem == _NOT_BEGUN and executor:  # It may be busy with another's work, so it goes to the back.
            self._workers[lease.worker] = executor
        else:
            self._dismissed.add(lease.worker)
            self._owner.supervisor.warn(f"worker {lease.worker} was lost: {lease.problem}")
            await self._pool.dismiss(lease.worker)
        if lease.claim:
            lease.forfeit()
        else:
            self._shares.close(lease.number, 0)

    async def _answer(self, renewal: Renewal) -> LeaseTerms | None:
        """A violation and a rate limit are news even from a worker that was given up."""
        budget_queue, lease = self._owner.services.budget_queue, self._leases.get(renewal.lease)
        for so_far in renewal.broken:
            budget_queue.halt(renewal.halted or "the upstream broke the deal")
            self._admission.record_broken_deal(so_far)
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
        at_once = self._share_of(lease.worker) if is_affordable else 0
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
        for lease in self._leases.values():
            if not lease.claim:
                lease.give_up(_NOT_BEGUN)

    async def drained(self) -> None:
        while self._leases:
            await self._changed.wait()

    def close(self) -> None:
        self._signal = self._owner.supervisor.signal or signal.SIGTERM

    async def _close(self) -> list[str]:
        with anyio.move_on_after(CLOSING_S):
            await self.drained()
        for lease in self._leases.values():
            lease.give_up("it did not stop when it was told to")
        with anyio.move_on_after(CLOSING_S):
            await self.drained()
        return [f"the lease of worker {lease.worker}" for lease in self._leases.values()]
