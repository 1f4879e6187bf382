"""What a campaign makes of its trials' ends: how many more it can afford, and when more would show nothing."""

import sys

from qualify.base.text import count, dollars
from qualify.campaign.resuming import ResumeState
from qualify.campaign.running import TrialOutcome
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.run.lifecycle import Run
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor

DEAD_AFTER = 5  # Trials in a row in which no call completed.

# The tokens in and out of a short trial, and of one request. They are for estimates only.
_TYPICAL_TOKENS, _TYPICAL_REQUEST_TOKENS = (900, 150), 1500


def _dearest(setup: Setup, input_tokens: int, output_tokens: int) -> int:
    routes = () if setup.replay == "strict" else (setup.route, *setup.agents.values())
    return max((route.price.cost_nanousd(input_tokens, output_tokens) for route in routes), default=0)


def _reservation_nanousd(setup: Setup) -> int:
    return _dearest(setup, _TYPICAL_REQUEST_TOKENS, setup.route.max_output_tokens)


def warn_of_a_small_budget(setup: Setup, trials: int, supervisor: Supervisor) -> None:
    needed = trials * _dearest(setup, *_TYPICAL_TOKENS) + _reservation_nanousd(setup)
    if needed > setup.limit_nanousd:
        amounts = f"{dollars(setup.limit_nanousd / NANO)} looks too small for {count(trials, 'trial')}"
        supervisor.warn(f"the budget of {amounts}, which may need about {dollars(round(needed / NANO, 4))}")


class TrialAdmission:
    def __init__(self, owner: Run, resumed: ResumeState | None) -> None:
        self.owner, self._setup, self._budget = owner, owner.setup, owner.services.budget_queue.budget
        self._unserved = self._dearest_nanousd = self._least_peak_nanousd = 0
        self._step, self._total = "trials", 0
        self._stopped = False
        self.ended: set[int] = set()
        owner.drain_after_signal_s = 4  # A trial that is cut off stays unknown for good.
        for trial in resumed.trials if resumed else []:
            self._budget.spent_nanousd += trial.committed_nanousd
            self._count(trial)
        for seen in resumed.broken if resumed else []:
            self._stop_for(seen)

    def begin(self, setup: Setup, how_many: int, step: str) -> None:
        self._setup, self._step, self._total = setup, step, len(self.ended) + how_many

    @property
    def is_over(self) -> bool:
        return bool(self._stopped or self.owner.stopping or self.owner.services.budget_queue.halted)

    def affordable(self, under_way: int) -> int:
        """How many more may start. One that the budget cuts short is lost for good, so the last run one at a time."""
        setup, left, room = self._setup, self._budget.left_nanousd, self.covered() - under_way
        needed = self._least_peak_nanousd or _dearest(setup, 0, setup.route.max_output_tokens)
        if (room > 0 or not under_way) and left < needed and not setup.replay:  # A replay may need nothing.
            self.stop("the budget is used up")
        return 0 if self.is_over else max(room, 0 if under_way else 1)

    def covered(self) -> int:
        """How many trials the money that is left would see through together."""
        each = self._each_nanousd()
        return (self._budget.left_nanousd - _reservation_nanousd(self._setup)) // each if each else sys.maxsize

    def estimate_nanousd(self, trials: int, at_once: int) -> int:
        peak = max(self._least_peak_nanousd, _reservation_nanousd(self._setup))
        return trials * self._each_nanousd() + min(trials, at_once) * peak

    def _each_nanousd(self) -> int:
        return self._dearest_nanousd or 3 * _reservation_nanousd(self._setup)

    def note(self, outcome: TrialOutcome) -> None:
        owner, ended = self.owner, outcome.ended
        if ended:
            if owner.log:
                for kind, details in outcome.trouble:
                    owner.log.warn(kind, trial=ended.number, **details)
            self.record(ended)
            if ended.verdict == "ok":
                self._least_peak_nanousd = min(self._least_peak_nanousd or sys.maxsize, outcome.peak_nanousd)
            is_unserved = ended.verdict == "unknown" and not (ended.completed_calls or ended.outcome)
            self._unserved = self._unserved + 1 if is_unserved else 0
        if outcome.disk_problem or not ended:
            owner.lose_disk(outcome.disk_problem)
        elif ended.out_of_budget and not self._setup.replay:
            self.stop("the budget is used up")
        elif self._unserved >= DEAD_AFTER:
            self.stop(f"no call completed in {DEAD_AFTER} trials in a row ({ended.cause})")

    def record(self, ended: ev.TrialEnded) -> None:
        self._count(self.owner.journal.append(ended))

    def record_broken_deal(self, so_far: ev.TrialEnded) -> None:
        if failures := {check: why for check, why in so_far.static_failures.items() if check != "shutdown.clean"}:
            seen = ev.TrialBroke(
                number=so_far.number, static_failures=failures, committed_nanousd=so_far.committed_nanousd
            )
            self.owner.journal.append(seen)
            self._stop_for(seen)
            self.owner.journal.sync_now()

    def _count(self, ended: ev.TrialEnded) -> None:
        owner = self.owner
        self._dearest_nanousd = max(self._dearest_nanousd, ended.committed_nanousd - ended.forfeited_nanousd)
        self.ended.add(ended.number)
        owner.step(self._step, done=len(self.ended), total=self._total)
        if ended.crashed:
            self.crashed(f"in trial {ended.number}: {ended.cause}")
        self._stop_for(ended)

    def _stop_for(self, trial: ev.TrialEnded | ev.TrialBroke) -> None:
        if trial.static_failures.keys() - {"shutdown.clean"}:
            self.stop(reason := f"trial {trial.number} broke the route or the limits")
            self.owner.services.budget_queue.halt(reason)  # A worker may have died before it could say so.

    def crashed(self, make_runner: str, traceback: str = "") -> None:
        self.owner.journal.append(ev.Crashed(error=make_runner, traceback=traceback))
        self.owner.stop("bug")

    def stop(self, reason: str) -> None:
        if not self._stopped:
            self._stopped = True
            self.owner.journal.append(ev.CampaignStopped(reason=reason))
