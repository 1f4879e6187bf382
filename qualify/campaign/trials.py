"""A campaign as a job, and its trials in the campaign's own process."""

import asyncio
import signal
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Protocol

import anyio

from qualify.base.text import count
from qualify.campaign.admission import TrialAdmission
from qualify.campaign.resuming import ResumeState
from qualify.campaign.rubric import CampaignRubric
from qualify.campaign.running import CaseJobs, Trial, TrialRunner
from qualify.checks import ids_of
from qualify.evidence import events as ev
from qualify.gateway.pacer import RatePacer
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.network import DirectNetwork
from qualify.run.supervisor import Supervisor

CLOSING_S = 4  # For trials that have been interrupted to end.


class Runner(Protocol):
    async def run(self, jobs: CaseJobs, trials: Iterable[Trial], how_many: int) -> None:
        """Until each has ended, or the campaign starts no more."""


RunnerFactory = Callable[[TrialAdmission], Runner]  # Where trials run, and how many at a time.


def here(concurrency: int) -> RunnerFactory:
    return partial(_Here, concurrency=concurrency)


def campaign_job(
    jobs: CaseJobs, planned: ev.CampaignPlanned, make_runner: RunnerFactory, resumed: ResumeState | None = None
) -> Job:
    """Return a job that runs the planned number of trials. Each trial's case has its number for an id."""

    async def work(run: Run) -> None:
        admission = TrialAdmission(run, resumed)
        how_many = planned.trials - len(admission.ended)
        admission.begin(jobs.setup, how_many, "trials")
        numbers = (number for number in range(1, planned.trials + 1) if number not in admission.ended)
        trials = (Trial(number, replace(jobs.base_case, id=str(number))) for number in numbers)
        await make_runner(admission).run(jobs, trials, how_many)

    def opening(run: Run) -> list[ev.Event]:
        """What earlier sittings spent and saw is in the log before a signal can end this one."""
        changed = resumed.changed_since(run.started.fingerprint) if resumed else []
        seen: list[ev.Event] = [*resumed.trials, *resumed.broken] if resumed else []
        return [replace(planned, contaminated=changed), *map(replace, seen)]

    check_ids = ids_of(*CampaignRubric.checks)
    return replace(jobs.job, rubric=CampaignRubric(), check_ids=check_ids, opening=opening, work=work, named_model=None)


class _Here:
    """Trials take their holds from the campaign's own purse, so they need no lease."""

    def __init__(self, admission: TrialAdmission, concurrency: int) -> None:
        self._admission, self._owner, self._pacer = admission, admission.owner, RatePacer(concurrency)
        self._services = replace(self._owner.services, network=DirectNetwork(), pacer=self._pacer, shared=True)
        self._running: dict[asyncio.Task[None], Supervisor] = {}
        self._owner.drainables.append(self)
        self._owner.closers.append(self._close)

    async def run(self, jobs: CaseJobs, trials: Iterable[Trial], how_many: int) -> None:
        runner = TrialRunner(jobs, self._services, self._owner.directory.path, self._owner.run_id)
        for trial in trials:
            while not self._has_room() and self._running:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            if self._admission.is_over:
                break
            supervisor = Supervisor(show_output=False)
            task = self._owner.spawn(partial(self._trial, runner, trial, supervisor), shielded=True)
            self._running[task] = supervisor
            task.add_done_callback(self._running.pop)
        await self.drained()

    def _has_room(self) -> bool:
        return len(self._running) < self._pacer.allowed and self._admission.affordable(len(self._running)) > 0

    async def _trial(self, runner: TrialRunner, trial: Trial, supervisor: Supervisor) -> None:
        self._admission.note(await runner.run(trial, supervisor))

    def begin_closing(self) -> None:
        pass

    async def drained(self) -> None:
        if self._running:
            await asyncio.wait(self._running)

    def close(self) -> None:
        for supervisor in self._running.values():
            supervisor.interrupt(self._owner.supervisor.signal or signal.SIGTERM)

    async def _close(self) -> list[str]:
        with anyio.move_on_after(CLOSING_S):
            await self.drained()
        await self._services.network.http.aclose()
        return [count(len(self._running), "trial")] if self._running else []
