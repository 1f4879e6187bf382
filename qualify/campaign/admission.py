"""Deciding how many more trials a campaign can afford, and when it should stop early."""

import sys

from qualify.base.text import count, dollars
from qualify.campaign.resuming import ResumeState
from qualify.campaign.running import TrialOutcome
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.run.lifecycle import Run
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor

DEAD_AFTER = 5  # The upstream is taken for dead after this many trials in a row in which no call completed.

# The tokens in and out of a short trial, and of one request. They are for estimates only.
_TYPICAL_TOKENS = (900, 150)
_TYPICAL_REQUEST_TOKENS = 1500
_TYPICAL_CALLS = 3  # In one trial, until a trial has shown what it costs.

_DRAIN_AFTER_SIGNAL_S = 4  # Longer than a lone run's, since a trial that is cut off stays unknown for good.


def _highest_cost_nanousd(setup: Setup, input_tokens: int, output_tokens: int) -> int:
    """Return what these tokens cost on the dearest of the run's routes. A strict replay costs nothing."""
    routes = () if setup.replay == "strict" else (setup.route, *setup.agents.values())
    return max((route.price.cost_nanousd(input_tokens, output_tokens) for route in routes), default=0)


def _reservation_nanousd(setup: Setup) -> int:
    """Estimate what is reserved for one typical call."""
    return _highest_cost_nanousd(setup, _TYPICAL_REQUEST_TOKENS, setup.route.max_output_tokens)


def warn_of_a_small_budget(setup: Setup, trials: int, supervisor: Supervisor) -> None:
    """Warn if this many typical trials would not fit in the budget."""
    needed = trials * _highest_cost_nanousd(setup, *_TYPICAL_TOKENS) + _reservation_nanousd(setup)
    if needed > setup.limit_nanousd:
        amounts = f"{dollars(setup.limit_nanousd / NANO)} looks too small for {count(trials, 'trial')}"
        supervisor.warn(f"the budget of {amounts}, which may need about {dollars(round(needed / NANO, 4))}")


class TrialAdmission:
    """Records each trial's end in the campaign's evidence, and decides from them whether more may start."""

    def __init__(self, campaign_run: Run, resumed: ResumeState | None) -> None:
        self.campaign_run = campaign_run
        self.ended: set[int] = set()  # The numbers of the trials that have ended, in any sitting.
        self._setup = campaign_run.setup
        self._budget = campaign_run.services.budget_queue.budget
        self._unserved_in_a_row = 0  # Trials in which no call completed.
        self._dearest_trial_nanousd = 0
        self._least_peak_nanousd = 0  # The least that a passing trial has had committed at once.
        self._step = "trials"
        self._total = 0
        self._stopped = False
        campaign_run.drain_after_signal_s = _DRAIN_AFTER_SIGNAL_S
        if resumed:
            for trial in resumed.trials:
                self._budget.spent_nanousd += trial.committed_nanousd
                self._count(trial)
            for violation in resumed.broken:
                self._stop_if_violated(violation)

    def begin(self, setup: Setup, how_many: int, step: str) -> None:
        """Begin a batch of trials that run under `setup`. The progress line calls the batch `step`."""
        self._setup = setup
        self._step = step
        self._total = len(self.ended) + how_many

    @property
    def is_over(self) -> bool:
        """Whether the campaign starts no more trials."""
        return bool(self._stopped or self.campaign_run.stopping or self.campaign_run.services.budget_queue.halted)

    def affordable(self, under_way: int) -> int:
        """Return how many more trials may start, and stop the campaign if the budget can't cover one.

        A trial that the budget cuts short is lost for good, so the last ones run one at a time.
        """
        setup = self._setup
        room = self.covered() - under_way
        would_start_one = room > 0 or not under_way
        needed = self._least_peak_nanousd or _highest_cost_nanousd(setup, 0, setup.route.max_output_tokens)
        if would_start_one and self._budget.left_nanousd < needed and not setup.replay:  # A replay may need nothing.
            self.stop("the budget is used up")
        if self.is_over or not would_start_one:
            return 0
        return max(room, 1)

    def covered(self) -> int:
        """Return how many trials could run together, to their ends, on the money that is left."""
        each = self._each_nanousd()
        return (self._budget.left_nanousd - _reservation_nanousd(self._setup)) // each if each else sys.maxsize

    def estimate_nanousd(self, trials: int, at_once: int) -> int:
        """Estimate the money that this many trials need, with the reservations of those that run at once."""
        peak = max(self._least_peak_nanousd, _reservation_nanousd(self._setup))
        return trials * self._each_nanousd() + min(trials, at_once) * peak

    def _each_nanousd(self) -> int:
        """Estimate one trial's cost: that of the dearest so far, or else a guess."""
        return self._dearest_trial_nanousd or _TYPICAL_CALLS * _reservation_nanousd(self._setup)

    def note(self, outcome: TrialOutcome) -> None:
        """Record and learn from a trial's outcome. Stop the campaign if the disk, money or upstream has given out."""
        ended = outcome.ended
        if ended:
            if log := self.campaign_run.log:
                for kind, details in outcome.trouble:
                    log.warn(kind, trial=ended.number, **details)
            self.record(ended)
            if ended.verdict == "ok":
                self._least_peak_nanousd = min(self._least_peak_nanousd or sys.maxsize, outcome.peak_nanousd)
            is_unserved = ended.verdict == "unknown" and not (ended.completed_calls or ended.outcome)
            self._unserved_in_a_row = self._unserved_in_a_row + 1 if is_unserved else 0
        if outcome.disk_problem or not ended:
            self.campaign_run.lose_disk(outcome.disk_problem)
        elif ended.out_of_budget and not self._setup.replay:
            self.stop("the budget is used up")
        elif self._unserved_in_a_row >= DEAD_AFTER:
            self.stop(f"no call completed in {DEAD_AFTER} trials in a row ({ended.cause})")

    def record(self, ended: ev.TrialEnded) -> None:
        """Write a trial's end to the campaign's evidence, and count it."""
        self._count(self.campaign_run.journal.append(ended))

    def record_violation(self, so_far: ev.TrialEnded) -> None:
        """Put on disk that a trial which is still running broke the route or the limits, and stop the campaign."""
        if failures := {check: why for check, why in so_far.static_failures.items() if check != "shutdown.clean"}:
            violation = ev.TrialBroke(
                number=so_far.number, static_failures=failures, committed_nanousd=so_far.committed_nanousd
            )
            self.campaign_run.journal.append(violation)
            self._stop_if_violated(violation)
            self.campaign_run.journal.sync_now()

    def _count(self, ended: ev.TrialEnded) -> None:
        """Take account of a trial that is in the evidence, from this sitting or an earlier one."""
        cost_nanousd = ended.committed_nanousd - ended.forfeited_nanousd
        self._dearest_trial_nanousd = max(self._dearest_trial_nanousd, cost_nanousd)
        self.ended.add(ended.number)
        self.campaign_run.step(self._step, done=len(self.ended), total=self._total)
        if ended.crashed:
            self.record_crash(f"in trial {ended.number}: {ended.cause}")
        self._stop_if_violated(ended)

    def _stop_if_violated(self, trial: ev.TrialEnded | ev.TrialBroke) -> None:
        if trial.static_failures.keys() - {"shutdown.clean"}:
            reason = f"trial {trial.number} broke the route or the limits"
            self.stop(reason)
            self.campaign_run.services.budget_queue.halt(reason)  # A worker may have died before it could say so.

    def record_crash(self, error: str, traceback: str = "") -> None:
        """Record a bug in qualify that a trial or a worker met, and end the campaign."""
        self.campaign_run.journal.append(ev.Crashed(error=error, traceback=traceback))
        self.campaign_run.stop("bug")

    def stop(self, reason: str) -> None:
        """Start no more trials. Those under way go on, and only the first reason is recorded."""
        if not self._stopped:
            self._stopped = True
            self.campaign_run.journal.append(ev.CampaignStopped(reason=reason))
