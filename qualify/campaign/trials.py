"""A campaign's own job, and the runner that keeps its trials in the campaign's process."""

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
    """Runs a campaign's trials somewhere: in this process, or on workers."""

    async def run(self, jobs: CaseJobs, trials: Iterable[Trial], how_many: int) -> None:
        """Run the `how_many` trials. Return once each has ended, or the campaign starts no more."""


RunnerFactory = Callable[[TrialAdmission], Runner]  # Where trials run, and how many at a time.


def here(concurrency: int) -> RunnerFactory:
    """Return what makes a runner for trials in this process, `concurrency` at a time."""
    return partial(_InProcessRunner, concurrency=concurrency)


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

    def first_events(run: Run) -> list[ev.Event]:
        """Copy in what earlier sittings spent and saw, so it is in the log before a signal can end this one."""
        changed: list[str] = []
        seen: list[ev.Event] = []
        if resumed:
            changed = resumed.changed_since(run.started.fingerprint)
            seen = [*resumed.trials, *resumed.broken]
        return [replace(planned, contaminated=changed), *map(replace, seen)]

    check_ids = ids_of(*CampaignRubric.checks)
    return replace(
        jobs.job, rubric=CampaignRubric(), check_ids=check_ids, first_events=first_events, work=work, named_model=None
    )


class _InProcessRunner:
    """Runs trials as tasks of this process. They reserve from the campaign's own budget, so they need no lease."""

    def __init__(self, admission: TrialAdmission, concurrency: int) -> None:
        self._admission = admission
        self._campaign_run = admission.campaign_run
        self._pacer = RatePacer(concurrency)
        self._services = replace(self._campaign_run.services, network=DirectNetwork(), pacer=self._pacer, shared=True)
        self._running: dict[asyncio.Task[None], Supervisor] = {}
        self._campaign_run.drainables.append(self)
        self._campaign_run.closers.append(self._close)

    async def run(self, jobs: CaseJobs, trials: Iterable[Trial], how_many: int) -> None:
        runner = TrialRunner(jobs, self._services, self._campaign_run.directory.path, self._campaign_run.run_id)
        for trial in trials:
            while not self._has_room() and self._running:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            if self._admission.is_over:
                break
            supervisor = Supervisor(show_output=False)
            task = self._campaign_run.spawn(partial(self._run_trial, runner, trial, supervisor), shielded=True)
            self._running[task] = supervisor
            task.add_done_callback(self._running.pop)
        await self.drained()

    def _has_room(self) -> bool:
        return len(self._running) < self._pacer.allowed and self._admission.affordable(len(self._running)) > 0

    async def _run_trial(self, runner: TrialRunner, trial: Trial, supervisor: Supervisor) -> None:
        self._admission.note(await runner.run(trial, supervisor))

    def begin_closing(self) -> None:
        pass

    async def drained(self) -> None:
        """Wait for the trials that are running."""
        if self._running:
            await asyncio.wait(self._running)

    def close(self) -> None:
        """Interrupt the trials that are running."""
        for supervisor in self._running.values():
            supervisor.interrupt(self._campaign_run.supervisor.signal or signal.SIGTERM)

    async def _close(self) -> list[str]:
        """Give the interrupted trials a moment to end, and name what is left running."""
        with anyio.move_on_after(CLOSING_S):
            await self.drained()
        await self._services.network.http.aclose()
        return [count(len(self._running), "trial")] if self._running else []
