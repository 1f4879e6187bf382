"""The campaign's side of one lease, and the events that record it."""

import asyncio
from dataclasses import dataclass, field

import anyio

from qualify.base.errors import UsageError
from qualify.campaign.admission import TrialAdmission
from qualify.campaign.running import TrialOutcome
from qualify.campaign.workers.messages import Renewal
from qualify.campaign.workers.shares import Shares
from qualify.campaign.workers.transfer import unpack
from qualify.evidence import JournalError
from qualify.evidence import events as ev
from qualify.run.case import Case
from qualify.run.trials import leased_nanousd, lost_trials, trial_on_disk
from qualify.workloads.catalog import RUBRICS


@dataclass
class Lease:
    """The trials and the money that one worker may use, as the campaign keeps account of them."""

    number: int
    worker: str
    is_remote: bool
    trials: dict[int, Case]  # Those that have not ended, by their numbers.
    at_once: int  # The most that may be running.
    admission: TrialAdmission
    shares: Shares
    claim: str | None = None  # Which run of the task has it. Until one does, it holds no money and nothing is on disk.
    limit_nanousd: int = 0
    ended: list[ev.TrialEnded] = field(default_factory=list)
    silent_s: float = 0
    problem: str = ""  # Why its worker was given up.
    over: anyio.Event = field(default_factory=anyio.Event)
    # Held while a renewal or the lease's loss is dealt with.
    busy: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))

    def give_up(self, problem: str) -> None:
        """End the lease as lost, unless it is over already."""
        if not self.over.is_set():
            self.problem = problem
            self.over.set()

    async def renew(self, renewal: Renewal, workers: int) -> bool:
        """Take in the trials that have ended, then fund or close the lease. Return whether the worker may go on."""
        if self.over.is_set() or self.claim not in (None, renewal.claim):
            return False
        is_new = self.claim is None
        self.claim = renewal.claim
        self.silent_s = 0
        try:
            for outcome, files in renewal.ended:
                await self._take_trial(outcome, files)
            if renewal.is_last:
                self._close(renewal)
            else:
                await self._fund(renewal, workers, is_new=is_new)
        except (OSError, JournalError) as error:
            self.admission.campaign_run.lose_disk(str(error))
            if is_new:  # The worker never heard of any money, so there is none to forfeit.
                self.claim = None
            self.give_up("the campaign's disk failed")
            return False
        return True

    async def _take_trial(self, outcome: TrialOutcome, files: dict[str, bytes]) -> None:
        """Record a trial that has ended. A remote worker's files are written to the campaign's disk first."""
        ended = outcome.ended
        home = self.admission.campaign_run.directory.path
        if ended and self.is_remote:
            try:
                await asyncio.to_thread(unpack, files, home / ended.folder)
            except OSError as error:
                self.admission.campaign_run.lose_disk(str(error.strerror))
                ended.folder = ""
                if ended.verdict == "ok":  # A failure stands without its evidence, and a pass does not.
                    _make_unknown(ended, "its evidence could not be written")
        if ended:
            del self.trials[ended.number]
            self.ended.append(ended)
        if outcome.disk_problem:
            outcome.disk_problem += f", on worker {self.worker}"
        self.admission.note(outcome)

    async def _fund(self, renewal: Renewal, workers: int, *, is_new: bool) -> None:
        """Set the lease's new limit, and sync it to the evidence before the worker can hear of it."""
        limit = self.shares.renew(
            self.number,
            keeps=renewal.keeps_nanousd,
            spent=renewal.spent_nanousd,
            wants=renewal.wants_nanousd,
            spare=self.admission.estimate_nanousd(len(self.trials), self.at_once),
            workers=workers,
        )
        if is_new or limit != self.limit_nanousd:
            journal = self.admission.campaign_run.journal
            trials = [(number, case.id) for number, case in self.trials.items()] if is_new else []
            event = ev.Leased(
                lease=self.number, worker=self.worker, nanousd=limit, trials=trials, is_remote=self.is_remote
            )
            journal.append(event, or_raise=True)
            self.limit_nanousd = limit
            await journal.sync()

    def _close(self, last: Renewal) -> None:
        """End the lease in good order. What it did not spend goes back to the campaign."""
        self.shares.close(self.number, last.spent_nanousd)
        moved = [f"{name} on worker {self.worker}" for name in last.moved]
        self.admission.campaign_run.journal.append(ev.LeaseClosed(lease=self.number, moved=moved))
        self.problem = ""
        self.over.set()

    def forfeit(self) -> None:
        """Count all of a lost lease's money as spent, and end its trials so that none is run again.

        A trial whose evidence is on this disk is still judged by it.
        """
        cause = f"worker {self.worker} was lost: {self.problem}"
        on_disk = [trial for number in self.trials if (trial := self._read_trial(number))]
        known = sum(map(leased_nanousd, (*self.ended, *on_disk)))
        without_evidence = self.trials.keys() - {trial.number for trial in on_disk}
        missing = {number: self.trials[number].id for number in sorted(without_evidence)}
        rest = max(0, self.limit_nanousd - known)
        lost = list(lost_trials(missing, rest, cause))
        cut_off = [trial for trial in on_disk if trial.verdict == "unknown"]
        for trial in cut_off:
            trial.cause = f"{cause}; {trial.cause}"
        if cut_off and not lost:  # Otherwise the first lost trial is charged the rest.
            cut_off[0].committed_nanousd += rest
            cut_off[0].forfeited_nanousd = rest
        self.shares.close(self.number, sum(trial.committed_nanousd for trial in (*self.ended, *on_disk, *lost)))
        for trial in (*on_disk, *lost):
            self.admission.record(trial)
        self.trials = {}
        self.admission.campaign_run.journal.append(ev.LeaseClosed(lease=self.number))

    def _read_trial(self, number: int) -> ev.TrialEnded | None:
        try:
            return trial_on_disk(self.admission.campaign_run.directory.path, RUBRICS, number)
        except UsageError:
            return None


def _make_unknown(ended: ev.TrialEnded, cause: str) -> None:
    """Take back all that a trial was said to have shown."""
    ended.verdict = "unknown"
    ended.cause = cause
    ended.rules = {}
    ended.outcome = None
    ended.why = ""
