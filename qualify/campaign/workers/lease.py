"""The campaign's side of one lease, and its trail in the evidence."""

import asyncio
from dataclasses import dataclass, field

import anyio

from qualify.base.errors import UsageError
from qualify.campaign.admission import TrialAdmission
from qualify.campaign.running import TrialOutcome
from qualify.campaign.workers.shares import Shares
from qualify.campaign.workers.terms import Renewal
from qualify.campaign.workers.transfer import unpack
from qualify.evidence import JournalError
from qualify.evidence import events as ev
from qualify.run.case import Case
from qualify.run.trials import leased_nanousd, lost_trials, trial_on_disk
from qualify.workloads.catalog import RUBRICS


@dataclass
class Lease:
    number: int
    worker: str
    is_remote: bool
    trials: dict[int, Case]  # Those that have not ended, by their numbers.
    at_once: int  # The most that may be running.
    admission: TrialAdmission
    shares: Shares
    claim: str | None = None  # Until it has one, it holds no money and nothing is on disk.
    limit_nanousd: int = 0
    ended: list[ev.TrialEnded] = field(default_factory=list)
    silent_s: float = 0
    problem: str = ""  # Why its worker was given up.
    over: anyio.Event = field(default_factory=anyio.Event)
    busy: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))

    def give_up(self, problem: str) -> None:
        if not self.over.is_set():
            self.problem = problem
            self.over.set()

    async def renew(self, renewal: Renewal, workers: int) -> bool:
        """Returns whether the worker may go on."""
        if self.over.is_set() or self.claim not in (None, renewal.claim):
            return False
        is_new, self.claim, self.silent_s = self.claim is None, renewal.claim, 0
        try:
            for outcome, files in renewal.ended:
                await self._take(outcome, files)
            if renewal.is_last:
                self._close(renewal)
            else:
                await self._fund(renewal, workers, is_new=is_new)
        except (OSError, JournalError) as error:
            self.admission.owner.lose_disk(str(error))
            self.claim = None if is_new else self.claim
            self.give_up("the campaign's disk failed")
            return False
        return True

    async def _take(self, outcome: TrialOutcome, files: dict[str, bytes]) -> None:
        ended, home = outcome.ended, self.admission.owner.directory.path
        if ended and self.is_remote:
            try:
                await asyncio.to_thread(unpack, files, home / ended.folder)
            except OSError as error:
                self.admission.owner.lose_disk(str(error.strerror))
                ended.folder = ""
                if ended.verdict == "ok":  # A failure stands without its evidence, and a pass does not.
                    ended.verdict, ended.cause, ended.rules = "unknown", "its evidence could not be written", {}
                    ended.outcome, ended.why = None, ""
        if ended:
            del self.trials[ended.number]
            self.ended.append(ended)
        if outcome.disk_problem:
            outcome.disk_problem += f", on worker {self.worker}"
        self.admission.note(outcome)

    async def _fund(self, renewal: Renewal, workers: int, *, is_new: bool) -> None:
        limit = self.shares.renew(
            self.number,
            keeps=renewal.keeps_nanousd,
            spent=renewal.spent_nanousd,
            wants=renewal.wants_nanousd,
            spare=self.admission.estimate_nanousd(len(self.trials), self.at_once),
            workers=workers,
        )
        if is_new or limit != self.limit_nanousd:
            journal = self.admission.owner.journal
            trials = [(number, case.id) for number, case in self.trials.items()] if is_new else []
            event = ev.Leased(
                lease=self.number, worker=self.worker, nanousd=limit, trials=trials, is_remote=self.is_remote
            )
            journal.append(event, or_raise=True)
            self.limit_nanousd = limit
            await journal.sync()

    def _close(self, last: Renewal) -> None:
        self.shares.close(self.number, last.spent_nanousd)
        moved = [f"{name} on worker {self.worker}" for name in last.moved]
        self.admission.owner.journal.append(ev.LeaseClosed(lease=self.number, moved=moved))
        self.problem = ""
        self.over.set()

    def forfeit(self) -> None:
        """All its money counts as spent, and no trial of its is run again. What it left on this disk still counts."""
        cause = f"worker {self.worker} was lost: {self.problem}"
        found = [trial for number in self.trials if (trial := self._on_disk(number))]
        known = sum(map(leased_nanousd, (*self.ended, *found)))
        missing = {number: self.trials[number].id for number in sorted(self.trials.keys() - {t.number for t in found})}
        rest = max(0, self.limit_nanousd - known)
        lost = list(lost_trials(missing, rest, cause))
        cut_off = [trial for trial in found if trial.verdict == "unknown"]
        for trial in cut_off:
            trial.cause = f"{cause}; {trial.cause}"
        if cut_off and not lost:
            cut_off[0].committed_nanousd += rest
            cut_off[0].forfeited_nanousd = rest
        self.shares.close(self.number, sum(trial.committed_nanousd for trial in (*self.ended, *found, *lost)))
        for trial in (*found, *lost):
            self.admission.record(trial)
        self.trials = {}
        self.admission.owner.journal.append(ev.LeaseClosed(lease=self.number))

    def _on_disk(self, number: int) -> ev.TrialEnded | None:
        try:
            return trial_on_disk(self.admission.owner.directory.path, RUBRICS, number)
        except UsageError:
            return None
