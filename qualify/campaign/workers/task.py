"""A worker's side of a lease: run its trials, and keep in touch."""

import asyncio
import json
import signal
import tempfile
import traceback
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, aclosing, suppress
from dataclasses import replace
from pathlib import Path

import anyio
import uvloop
from anyio.abc import TaskGroup

from qualify.base.clock import random_hex
from qualify.base.errors import UsageError
from qualify.base.redaction import Redactor
from qualify.campaign.running import CaseJobs, Trial, TrialOutcome, TrialRunner, working_in
from qualify.campaign.workers.leased_budget import LeasedBudgetQueue
from qualify.campaign.workers.messages import LeaseOrder, LeaseResult, LeaseTerms, Renew, Renewal
from qualify.campaign.workers.transfer import discard, pack
from qualify.campaign.workers.vetting import changed_programs, modification_times
from qualify.evidence import events as ev
from qualify.evidence.bodies import encode
from qualify.gateway.pacer import RatePacer
from qualify.run.keys import SECRET_VARIABLES, from_environment
from qualify.run.network import DirectNetwork
from qualify.run.services import open_services
from qualify.run.supervisor import Supervisor
from qualify.run.trials import TRIALS

OVERDUE_S = 1  # With no answer for this long, the campaign may have been killed, so calls wait until it answers.

Exchange = Callable[[Renewal], LeaseTerms | None]  # As `Renew`, but it blocks.


def run_order(
    order: LeaseOrder, exchange: Exchange, environment: Mapping[str, str] | None = None
) -> LeaseResult | None:
    """Run a lease on an event loop of its own. The trials' children inherit `environment`, or else this process's."""

    async def renew(renewal: Renewal) -> LeaseTerms | None:
        return await asyncio.to_thread(exchange, renewal)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        return runner.run(work(order, renew, environment))


async def work(order: LeaseOrder, renew: Renew, environment: Mapping[str, str] | None = None) -> LeaseResult | None:
    """Plan the order's trials and run them under its lease. Return None if the lease was not this task's to have.

    It raises nothing, since an error's text could hold a key.
    """
    redactor = Redactor(from_environment(*SECRET_VARIABLES, order.options.api_key_env or ""))
    try:
        jobs = order.replan(order.options)
        jobs = jobs._replace(setup=replace(jobs.setup, environment=environment))
        redactor = jobs.setup.redactor
        with ExitStack() as stack:
            home = order.home or Path(tempfile.mkdtemp(prefix=f"qualify-{order.run_id}-"))
            if order.home is None:
                stack.callback(_remove_if_empty, home / TRIALS, home)
            stack.enter_context(working_in(home))
            return await _LeaseWorker(order, jobs, home, renew).run()
    except (UsageError, OSError) as error:
        return LeaseResult(redactor.text(str(error)))
    except Exception as error:
        return LeaseResult(type(error).__name__, redactor.text(traceback.format_exc()))


def _remove_if_empty(*folders: Path) -> None:
    """Remove each folder in turn, unless it still has evidence that could not be handed over."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


class _LeaseWorker:
    """Runs one lease's trials, and renews the lease with the campaign as they go."""

    def __init__(self, order: LeaseOrder, jobs: CaseJobs, home: Path, renew: Renew) -> None:
        self._order = order
        self._jobs = jobs
        self._home = home
        self._renew = renew
        self._waiting = deque(order.trials)
        self._running: dict[int, Supervisor] = {}
        self._news = Renewal(order.lease, random_hex(jobs.setup.machine.chance, 8))  # The next to be sent.
        self._urgent = anyio.Event()
        self._budget_queue = LeasedBudgetQueue(jobs.setup.limit_nanousd, self._renew_soon)
        self._pacer = RatePacer(order.at_once)
        self._pacer.on_reply = self._on_provider_reply
        self._at_once = 0  # How many trials the campaign allows now.
        self._error: Exception | None = None

    async def run(self) -> LeaseResult | None:
        """Claim the lease, run its trials and give it back. Return None if the claim is refused."""
        if not await self._send_renewal():
            return None
        job = self._jobs.workload_job
        times_at_start = modification_times(job)
        async with (
            open_services(self._jobs.setup) as services,
            aclosing((network := DirectNetwork()).http),
            anyio.create_task_group() as trials,
        ):
            services = replace(
                services, budget_queue=self._budget_queue, network=network, pacer=self._pacer, shared=True
            )
            runner = TrialRunner(self._jobs, services, self._home, self._order.run_id, self._on_violation)
            self._start_trials(runner, trials)
            while self._running:
                with anyio.move_on_after(self._order.renew_every_s):
                    await self._urgent.wait()
                if self._running and not await self._send_renewal():
                    return LeaseResult("it lost touch with the campaign")
                self._start_trials(runner, trials)
        if self._order.expected:
            self._news.moved = changed_programs(self._jobs.setup, job, self._order.expected, times_at_start)
        # After a bug the lease is not given back, or the trial that met it would pass for one never begun.
        self._news.is_last = self._error is None
        await self._send_renewal()
        if self._error:
            raise self._error
        return LeaseResult()

    def _start_trials(self, runner: TrialRunner, trials: TaskGroup) -> None:
        """Start as many of the waiting trials as are allowed now."""
        while (
            self._waiting
            and not self._budget_queue.halted
            and len(self._running) < min(self._at_once, self._pacer.allowed)
        ):
            trial = self._waiting.popleft()
            self._running[trial.number] = Supervisor(show_output=False)
            trials.start_soon(self._run_trial, runner, trials, trial)

    async def _run_trial(self, runner: TrialRunner, trials: TaskGroup, trial: Trial) -> None:
        try:
            self._add_to_news(await runner.run(trial, self._running[trial.number]))
        except Exception as error:  # The other trials still end in order, with their children.
            self._error = error
            self._waiting.clear()
        del self._running[trial.number]
        self._start_trials(runner, trials)
        if not self._running:
            self._renew_soon()

    def _add_to_news(self, outcome: TrialOutcome) -> None:
        """Put a trial's outcome in the next renewal, with its files if the campaign is on another disk."""
        files = {}
        if outcome.ended and self._order.home is None:
            files = pack(self._home / outcome.ended.folder, self._jobs.setup.redactor)
            outcome.ended = self._redacted(outcome.ended)
        if outcome.disk_problem:
            self._budget_queue.halt(f"the evidence could not be written: {outcome.disk_problem}")
        self._news.ended.append((outcome, files))
        if not outcome.ended or outcome.ended.verdict != "ok":
            self._renew_soon()

    def _redacted(self, ended: ev.TrialEnded) -> ev.TrialEnded:
        """Return a trial's end with this worker's keys blanked out. The campaign does not know them."""
        return ev.TrialEnded(**json.loads(self._jobs.setup.redactor.text(encode(ended.fields()))))

    def _on_violation(self, so_far: ev.TrialEnded) -> None:
        """Tell the campaign at once that the provider broke the route's terms in a trial that is still running."""
        self._news.broken.append(self._redacted(so_far))
        self._renew_soon()

    def _on_provider_reply(self, status: int, retry_after_s: float | None) -> None:
        """Pass a reply's status on to the campaign, so that a 429 slows every worker."""
        self._news.replies.append((status, retry_after_s))
        if status == 429:
            self._renew_soon()

    def _renew_soon(self) -> None:
        self._urgent.set()

    async def _send_renewal(self) -> bool:
        """Send the news and take the new terms. If the lease is lost, end every trial and return False."""
        renewal = self._news
        self._news = Renewal(self._order.lease, renewal.claim)
        self._urgent = anyio.Event()
        renewal.running = len(self._running)
        self._budget_queue.declare(renewal)
        overdue = asyncio.get_running_loop().call_later(OVERDUE_S, setattr, self._budget_queue, "is_in_touch", False)
        terms = await self._renew(renewal)
        overdue.cancel()
        if terms is None:
            self._budget_queue.halt("the worker has lost its lease")
            self._interrupt(signal.SIGTERM)
            return False
        for outcome, files in renewal.ended:
            if outcome.ended and files:
                discard(self._home / outcome.ended.folder)
        self._at_once = terms.at_once
        self._budget_queue.accept(terms)
        self._pacer.follow(terms.at_once if terms.is_slowed else self._order.at_once, terms.paused_s)
        if terms.signal:
            self._interrupt(terms.signal)
        return True

    def _interrupt(self, number: int) -> None:
        for supervisor in self._running.values():
            if not supervisor.signal:
                supervisor.interrupt(number)
