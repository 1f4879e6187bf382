"""Running the trials, several at a time, and stopping when more would show nothing."""

import asyncio
import itertools
import signal
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import anyio

from qualify.base.errors import UsageError
from qualify.base.text import count, dollars
from qualify.campaign.resuming import Earlier
from qualify.campaign.rubric import CampaignRubric
from qualify.checks import Record, plan_of
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.gateway.pacer import Pacer
from qualify.run.conduct import new_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.network import DirectNetwork
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.run.trials import trial_ended, trial_folder

DEAD_AFTER = 5  # Trials in a row in which no call completed.

# Of a clean handoff, for estimates only.
_TYPICAL_TOKENS, _TYPICAL_REQUEST_TOKENS = (900, 150), 1500


def _dearest(setup: Setup, input_tokens: int, output_tokens: int) -> int:
    routes = () if setup.replay == "strict" else (setup.route, *setup.agents.values())
    return max((route.price.cost_nanousd(input_tokens, output_tokens) for route in routes), default=0)


def _reservation_nanousd(setup: Setup) -> int:
    return _dearest(setup, _TYPICAL_REQUEST_TOKENS, setup.route.max_output_tokens)


def _peak_nanousd(run: Evidence) -> int:
    """The most that a run had committed at once, and so the least that the next needs."""
    changes = sorted(
        [
            *((a.admitted.seq, a.admitted.reserved_nanousd) for a in run.attempts),
            *((a.last.seq, a.committed_nanousd - a.admitted.reserved_nanousd) for a in run.attempts if a.ended),
        ]
    )
    return max(itertools.accumulate(change for _, change in changes), default=0)


def warn_of_a_small_budget(setup: Setup, trials: int, supervisor: Supervisor) -> None:
    needed = trials * _dearest(setup, *_TYPICAL_TOKENS) + _reservation_nanousd(setup)
    if needed > setup.limit_nanousd:
        amounts = f"{dollars(setup.limit_nanousd / NANO)} looks too small for {count(trials, 'trial')}"
        supervisor.warn(f"the budget of {amounts}, which may need about {dollars(round(needed / NANO, 4))}")


def campaign_job(
    setup: Setup, trial: Job, planned: ev.CampaignPlanned, concurrency: int, earlier: Earlier | None = None
) -> Job:
    async def work(trials: "Runner") -> None:
        numbers = (number for number in range(1, planned.trials + 1) if number not in trials.ended)
        await trials.run(setup, ((number, trial) for number in numbers), planned.trials - len(trials.ended))

    def opening(run: Run) -> list[ev.Event]:
        """What earlier sittings spent and saw is in the log before a signal can end this one."""
        changed = earlier.changed_since(run.started.fingerprint) if earlier else []
        return [replace(planned, contaminated=changed), *map(replace, earlier.trials if earlier else [])]

    return replace(
        trial,
        opening=opening,
        rubric=CampaignRubric(),
        plan=plan_of(*CampaignRubric.checks),
        work=lambda run: work(Runner(run, concurrency, earlier)),
    )


class Runner:
    """Runs inside a campaign's own, which share its budget."""

    def __init__(self, owner: Run, concurrency: int, earlier: Earlier | None) -> None:
        self._owner, self._setup = owner, owner.setup
        self._pacer = Pacer(concurrency)
        self._services = replace(owner.services, network=DirectNetwork(), pacer=self._pacer, shared=True)
        self._running: dict[asyncio.Task[None], Supervisor] = {}
        self._unserved = self._dearest_nanousd = self._least_peak_nanousd = 0
        self._step, self._done, self._total = "trials", 0, 0
        self._stopped = False
        self.ended: dict[int, ev.Verdict] = {}
        owner.drain_after_signal_s = 4  # A trial that is cut off stays unknown for good.
        owner.drainables.append(self)
        owner.closers.append(self._close)
        for trial in earlier.trials if earlier else []:
            self._services.purse.budget.spent_nanousd += trial.committed_nanousd
            self._take_note(trial)

    async def run(self, setup: Setup, jobs: Iterable[tuple[int, Job]], how_many: int, step: str = "trials") -> None:
        """Each job has the number of its folder."""
        owner, journal = self._owner, partial(setup.machine.journal, linger_s=0.1)
        self._setup = replace(setup, machine=replace(setup.machine, journal=journal))
        self._step, self._total = step, self._done + how_many
        for number, job in jobs:
            while self._running and not self._has_room():
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            needed = self._least_peak_nanousd or _dearest(setup, 0, setup.route.max_output_tokens)
            if self._left_nanousd() < needed and not setup.replay:  # A replay may need nothing.
                self._stop("the budget is used up")
            if self._stopped or owner.stopping or self._services.purse.halted:
                break
            supervisor = Supervisor(show_output=False)
            task = owner.spawn(partial(self._trial, number, job, supervisor), shielded=True)
            self._running[task] = supervisor
            task.add_done_callback(self._running.pop)
        await self.drained()

    def _left_nanousd(self) -> int:
        budget = self._services.purse.budget
        return budget.limit_nanousd - budget.spent_nanousd

    def _has_room(self) -> bool:
        """A trial that the budget cuts short is lost for good, so near the end they run one at a time."""
        reservation = _reservation_nanousd(self._setup)
        each = self._dearest_nanousd or 3 * reservation
        wanted = len(self._running) + 1
        return wanted <= self._pacer.allowed and wanted * each + reservation <= self._left_nanousd()

    async def _trial(self, number: int, job: Job, supervisor: Supervisor) -> None:
        owner, run_id = self._owner, f"{self._owner.run_id}-{number}"
        events: list[ev.Event] = []
        folder = owner.directory.path / trial_folder(number)
        setup = replace(self._setup, options=replace(self._setup.options, directory=folder))
        try:
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            with new_run(setup, job, self._services, run_id, supervisor) as run:
                run.journal.listeners += [events.append, *([owner.log.bind(trial=number).trouble] if owner.log else [])]
                await run.execute()
        except (UsageError, OSError) as error:
            owner.lose_disk(str(error))
            return
        written = Record(job.rubric, events, digest=run.journal.digest)  # Reading it back would only cost time.
        ended = owner.journal.append(trial_ended(written, number))
        self._take_note(ended)
        if ended.verdict == "ok":
            self._least_peak_nanousd = min(self._least_peak_nanousd or sys.maxsize, _peak_nanousd(written))
        self._unserved = (
            self._unserved + 1 if ended.verdict == "unknown" and not (ended.completed_calls or ended.case) else 0
        )
        if run.journal.failure:
            owner.lose_disk(run.journal.failure)
        elif ended.out_of_budget and not setup.replay:
            self._stop("the budget is used up")
        elif self._unserved >= DEAD_AFTER:
            self._stop(f"no call completed in {DEAD_AFTER} trials in a row ({ended.cause})")

    def _take_note(self, ended: ev.TrialEnded) -> None:
        owner = self._owner
        self._done += 1
        self._dearest_nanousd = max(self._dearest_nanousd, ended.committed_nanousd)
        self.ended[ended.number] = ended.verdict
        owner.step(self._step, done=self._done, total=self._total)
        if ended.crashed:
            owner.journal.append(ev.Crashed(error=f"in trial {ended.number}: {ended.cause}"))
            owner.stop("bug")
        if ended.static_failures.keys() - {"shutdown.clean"}:
            self._stop(f"trial {ended.number} broke the route or the limits")

    def _stop(self, reason: str) -> None:
        if not self._stopped:
            self._stopped = True
            self._owner.journal.append(ev.CampaignStopped(reason=reason))

    def begin_closing(self) -> None:
        pass

    async def drained(self) -> None:
        if self._running:
            await asyncio.wait(self._running)

    def close(self) -> None:
        for supervisor in self._running.values():
            supervisor.interrupt(self._owner.supervisor.signal or signal.SIGTERM)

    async def _close(self) -> list[str]:
        with anyio.move_on_after(4):
            await self.drained()
        await self._services.network.http.aclose()
        return [count(len(self._running), "trial")] if self._running else []
