"""Many independent handoffs under one budget: from a pass to a reliability figure."""

import asyncio
import signal
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio

from qualify import jsonio
from qualify.checks.run import STATIC_PLAN
from qualify.errors import UsageError
from qualify.evidence import Evidence, JournalError
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.gateway.pacer import Pacer
from qualify.jobs.handoff import Handoff, plan_handoff
from qualify.jobs.trials.resuming import Earlier, read_earlier
from qualify.report.model import Report
from qualify.run.conduct import conduct
from qualify.run.control import Control
from qualify.run.directory import RunDirectory
from qualify.run.lifecycle import Job, Run
from qualify.run.network import DirectNetwork
from qualify.run.options import Options, Setup
from qualify.run.reports import regrade
from qualify.run.trials import TRIALS, trial_ended, trial_folder
from qualify.text import count, dollars

PLAN = ["trials.passed", *STATIC_PLAN]
DEAD_AFTER = 5  # Trials in a row in which no call completed.
MOST_CONCURRENT = 100  # Each trial holds several files open.

# Of a clean handoff, for estimates only.
_TYPICAL_TOKENS, _TYPICAL_REQUEST_TOKENS = (900, 150), 1500


@dataclass(frozen=True)
class Campaign:
    trials: int | None = None  # None only with `resume`.
    concurrency: int = 10
    min_pass_rate: float | None = None
    resume: bool = False
    keep_budget: bool = False  # On resuming, take the budget from the campaign and not from the options.

    @property
    def is_wanted(self) -> bool:
        return self.trials is not None or self.min_pass_rate is not None or self.resume


async def run_trials(options: Options, what: Handoff, campaign: Campaign, control: Control | None = None) -> Report:
    control, earlier = control or Control(), read_earlier(options.directory) if campaign.resume else None
    if earlier and campaign.keep_budget:
        options = replace(options, budget_usd=earlier.start.limit_nanousd / NANO)
    if what.negative_control:
        raise UsageError("--negative-control goes with one handoff, not with --trials")
    setup, trial = plan_handoff(options, what)
    planned = _plan(setup, trial, what, campaign, earlier)
    if earlier and earlier.spent_nanousd > setup.limit_nanousd:
        raise UsageError(
            f"the campaign has already committed {dollars(earlier.spent_nanousd / NANO)}: raise --budget-usd"
        )
    _warn_of_a_small_budget(setup, planned.trials, control)
    job = campaign_job(setup, trial, planned, campaign.concurrency, earlier)
    report = await conduct(replace(setup, options=replace(options, max_attempts=None, deadline=None)), job, control)
    for cause in report.trials.causes[:20] if report.trials else []:  # The pages that the campaign's page links to.
        for folder in cause.trials[:1]:
            regrade(Path(report.directory, folder))
    return report


def _plan(setup: Setup, trial: Job, what: Handoff, campaign: Campaign, earlier: Earlier | None) -> ev.CampaignPlanned:
    trials, rate = campaign.trials, campaign.min_pass_rate
    if earlier:
        trials = earlier.planned.trials if trials is None else trials
        rate = earlier.planned.min_pass_rate if rate is None else rate
    if trials is None or not 1 <= trials <= 10**6:
        raise UsageError("--trials must be given, from 1 to 1,000,000")
    if not 1 <= campaign.concurrency <= MOST_CONCURRENT:
        raise UsageError(f"--concurrency must be from 1 to {MOST_CONCURRENT}; got {campaign.concurrency}")
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"--min-pass-rate must be between 0 and 1 (without it, every trial must pass); got {rate}")
    route, options = setup.route, setup.options
    named = ("base_url", "api", "model", "price", "max_output_tokens", "cap_field", "extra_body")
    values = {f"--{name.replace('_', '-')}": route.record()[name] for name in named} | {
        "--rehearse": setup.rehearsal,
        "--script": setup.script and setup.script.model_dump(),
        "--world or the command": [trial.name, trial.subject, trial.plan, list(what.command)],
        "--agent": {name: own.record() for name, own in setup.agents.items()},
        "--model-alias": route.aliases,
        "--allow-field": route.allowed_fields,
        "--max-attempts": options.max_attempts,
        "--deadline": options.deadline and float(options.deadline),
    }
    settings = {flag: jsonio.digest(value)[:12] for flag, value in values.items()}
    planned = ev.CampaignPlanned(trials=trials, min_pass_rate=rate, trial_job=trial.name, settings=settings)
    if earlier:  # Choosing the size or the bar after a look at the results would void the bounds.
        then, now = (
            {**p.settings, "--trials": p.trials, "--min-pass-rate": p.min_pass_rate} for p in (earlier.planned, planned)
        )
        if changed := [name for name in now if now[name] != then.get(name)]:
            raise UsageError(f"--resume needs the campaign's own flags, and this differs in: {', '.join(changed)}")
    return planned


def _reservation_nanousd(setup: Setup) -> int:
    return setup.route.price.cost_nanousd(_TYPICAL_REQUEST_TOKENS, setup.route.max_output_tokens)


def _warn_of_a_small_budget(setup: Setup, trials: int, control: Control) -> None:
    needed = trials * setup.route.price.cost_nanousd(*_TYPICAL_TOKENS) + _reservation_nanousd(setup)
    if needed > setup.limit_nanousd:
        amounts = f"{dollars(setup.limit_nanousd / NANO)} looks too small for {count(trials, 'trial')}"
        control.warn(f"the budget of {amounts}, which may need about {dollars(round(needed / NANO, 4))}")


def campaign_job(
    setup: Setup, trial: Job, planned: ev.CampaignPlanned, concurrency: int, earlier: Earlier | None = None
) -> Job:
    return replace(
        trial,
        name="trials",
        plan=PLAN,
        work=lambda run: _Trials(run, setup, trial, planned, concurrency).run(earlier),
        resumes=earlier is not None,
        drain_after_signal_s=4,  # A trial that is cut off stays unknown for good.
    )


class _Trials:
    def __init__(self, owner: Run, setup: Setup, job: Job, planned: ev.CampaignPlanned, concurrency: int) -> None:
        self._owner, self._setup, self._planned = owner, setup, replace(planned)
        self._job = replace(job, shares_budget=True)
        self._pacer = Pacer(concurrency)
        network = owner.services.network if job.has_children else DirectNetwork()
        self._services = replace(owner.services, network=network, pacer=self._pacer)
        self._running: dict[asyncio.Task[None], Control] = {}
        self._done = self._unserved = self._dearest_nanousd = 0
        self._stopped = False
        owner.drainables.append(self)
        owner.closers.append(self._close)

    async def run(self, earlier: Earlier | None) -> None:
        owner, before = self._owner, {trial.number: trial for trial in earlier.trials} if earlier else {}
        self._planned.contaminated = earlier.changed_since(owner.started.fingerprint) if earlier else []
        owner.journal.append(self._planned)
        for trial in before.values():
            self._services.purse.budget.spent_nanousd += trial.committed_nanousd
            self._record(replace(trial))
        owner.journal.flush()
        (owner.directory.path / TRIALS).mkdir(mode=0o700, exist_ok=True)
        for number in range(1, self._planned.trials + 1):
            if number in before:
                continue
            while self._running and not self._has_room():
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            if self._left_nanousd() < self._setup.route.price.cost_nanousd(0, self._setup.route.max_output_tokens):
                self._stop("the budget is used up")
            if self._stopped or owner.stopping:
                break
            control = Control(show_output=False)
            task = owner.spawn(partial(self._trial, number, control), shielded=True)
            self._running[task] = control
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

    async def _trial(self, number: int, control: Control) -> None:
        owner, run_id = self._owner, f"{self._owner.run_id}-{number}"
        events: list[ev.Event] = []
        try:
            directory = RunDirectory(owner.directory.path / trial_folder(number), run_id)
            try:
                run = Run(self._setup, self._job, self._services, directory, run_id, control)
                run.journal.listeners.append(events.append)
                await run.execute(None)
            finally:
                directory.release()
        except (UsageError, JournalError) as error:
            owner.stop("disk", detail=str(error))
            return
        # The seal is heard of only once every event is committed, and then reading them back would only cost time.
        written = Evidence(events, digest=run.journal.digest)
        ended = trial_ended(written if written.sealed else Evidence.load(directory.path), number)
        self._record(ended)
        self._unserved = self._unserved + 1 if ended.verdict == "unknown" and not ended.completed_calls else 0
        if run.stopping and run.stopping.reason == "disk":
            owner.stop("disk", detail=run.stopping.detail)
        elif ended.out_of_budget:
            self._stop("the budget is used up")
        elif self._unserved >= DEAD_AFTER:
            self._stop(f"no call completed in {DEAD_AFTER} trials in a row ({ended.cause})")

    def _record(self, ended: ev.TrialEnded) -> None:
        owner = self._owner
        owner.journal.append(ended)
        self._done += 1
        self._dearest_nanousd = max(self._dearest_nanousd, ended.committed_nanousd)
        owner.step("trials", done=self._done, total=self._planned.trials)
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
        for control in self._running.values():
            control.interrupt(self._owner.control.signal or signal.SIGTERM)

    async def _close(self) -> list[str]:
        with anyio.move_on_after(4):
            await self.drained()
        return [count(len(self._running), "trial")] if self._running else []
