"""A sweep: one clean run, a control, and then the same again for each call and each fault that fits it."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count as counting

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count, dollars
from qualify.campaign.commands import as_asked
from qualify.campaign.placing import placed
from qualify.campaign.planning import Campaign, conduct_campaign, plan_campaign
from qualify.campaign.resuming import Earlier
from qualify.campaign.running import Series, alike
from qualify.campaign.steering import Steering
from qualify.campaign.sweep_rubric import SweepRubric, case_runs, clean_run, is_settled, spoilt_control
from qualify.campaign.trials import Where, campaign_job
from qualify.checks import Record, plan_of
from qualify.checks.faults import NO_FAULT
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.report.model import Report
from qualify.run.conduct import Plan
from qualify.run.injecting import injecting, parse_kind
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.opening import open_run
from qualify.run.options import Options, Taping, only
from qualify.run.recording import tape_of
from qualify.run.settings import flags_of
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.run.taping import check_taping, replay_setup, with_tape
from qualify.upstreams.faults import FAULTS, ONLY_WHEN_NAMED
from qualify.upstreams.recorded.deck import Indexed
from qualify.upstreams.recorded.tape import Tape
from qualify.workloads.catalog import RUBRICS

_NOT_REPEATED = ("directory", "ledger", "include_content")


async def run_sweep(
    options: Options,
    plan: Plan,
    campaign: Campaign,
    taping: Taping,
    named: Sequence[str] | None,
    supervisor: Supervisor | None = None,
) -> Report:
    if campaign.trials is not None or campaign.min_pass_rate is not None or taping.record:
        raise UsageError("--sweep goes with no --trials, --min-pass-rate or --record")
    wanted = {parse_kind("--kinds", kind) for kind in named} if named is not None else FAULTS.keys() - ONLY_WHEN_NAMED
    kinds, bare = [kind for kind in FAULTS if kind in wanted], list[Job]()

    def remembering(options: Options) -> tuple[Setup, Job]:
        setup, job = _as_taped(plan, options)
        bare.append(job)
        return setup, job

    flags = flags_of(only(Taping, taping)) | {"--sweep or --kinds": kinds}
    clean_plan = partial(as_asked, partial(with_tape, remembering, taping, {}, RUBRICS), flags, options.model)
    setup, clean, planned, earlier = plan_campaign(options, clean_plan, replace(campaign, trials=1))
    supervisor = supervisor or Supervisor()
    async with placed(options, setup, clean, campaign, supervisor, at_once=1, trials=sys.maxsize) as where:
        sweep = Sweep(setup, clean, bare[0], kinds, only(Taping, taping), _flags(options, taping), where, earlier)
        sweep.runs_at_once = (campaign.concurrency or campaign.workers or 1) > 1 or campaign.scheduler is not None
        return await conduct_campaign(setup, sweep.job(planned), earlier, supervisor)


def _as_taped(plan: Plan, options: Options) -> tuple[Setup, Job]:
    setup, job = plan(options)
    return replace(setup, is_taped=True), replace(job, again=partial(_as_taped, job.again or plan))


def _faulty(setup: Setup, clean: Job, bare: Job, taping: Taping, recorded: Tape) -> Series:
    mask, goes_live = check_taping(taping), setup.replay != "strict"
    tape = Indexed(recorded, mask)

    def job_for(case: Json | None) -> Job:
        assert case
        faults = {} if case["kind"] == NO_FAULT else {case["call"]: case["kind"]}
        return injecting(bare, faults, mask, tape, goes_live=goes_live)

    recipe = partial(_faulty_again, clean.again, bare.again, taping, recorded) if clean.again and bare.again else None
    return Series(replay_setup(setup, recorded, goes_live=goes_live), job_for, recipe)


def _faulty_again(clean: Plan, bare: Plan, taping: Taping, recorded: Tape, options: Options) -> Series:
    setup, job = clean(options)
    return _faulty(setup, job, bare(setup.options)[1], taping, recorded)


def _flags(options: Options, taping: Taping) -> list[str]:
    """Those that a case needs to run again by itself."""
    words = ["--live-after-drift"] * (taping.live_after_drift or not taping.replay)
    given = {name: getattr(options, name) for name in vars(Options())} | {"ignore": taping.ignore}
    for name, value in given.items():
        flag, values = f"--{name.replace('_', '-')}", value if isinstance(value, list | tuple) else [value]
        if name == "price" and isinstance(value, tuple):
            values = [",".join(map(str, value))]
        for each in values if name not in _NOT_REPEATED and value not in (None, getattr(Options, name, ())) else []:
            words += [flag] if each is True else [flag, json.dumps(each) if isinstance(each, dict) else str(each)]
    return words


def _without_facts(word: str, clean: Record) -> str:
    """A word of a command that shared files will show. A pattern may spell a fact with `\\s?` or the like in it."""
    for spelling in (word, re.sub(r"\\[A-Za-z]|\{\d*,?\d*\}", " ", word)):
        if (hidden := clean.rubric.hide(clean, spelling)) != spelling:
            return hidden
    return word


@dataclass
class Sweep:
    setup: Setup
    clean: Job
    bare: Job  # Without the tape that the clean run may replay.
    kinds: list[str]
    taping: Taping
    flags: list[str]
    where: Where
    earlier: Earlier | None
    runs_at_once: bool = False

    def job(self, planned: ev.CampaignPlanned) -> Job:
        job = campaign_job(self.setup, self.clean, planned, self.where, self.earlier)
        # Without its cases, a sitting that ends at once would report none of the earlier failures.
        cases = [replace(self.earlier.sweep)] if self.earlier and self.earlier.sweep else []
        return replace(
            job,
            rubric=SweepRubric(),
            plan=plan_of(*SweepRubric.checks),
            opening=lambda run: [*job.opening(run), *cases],
            work=self._work,
        )

    async def _work(self, run: Run) -> None:
        steering, trials = Steering(run, self.earlier), list(self.earlier.trials if self.earlier else [])
        runner = self.where(steering)
        run.journal.listeners.append(lambda event: trials.append(event) if isinstance(event, ev.TrialEnded) else None)
        numbers = counting(max(steering.ended, default=0) + 1)
        if (clean := clean_run(trials)) is None or clean.verdict == "unknown":
            run.supervisor.warn(
                "the command and its tools really run: once with no fault, then once for each call "
                f"and each kind of fault, for at most {self._left(run)} in all"
            )
            steering.begin(self.setup, 1, "the clean run")
            await runner.run(alike(self.setup, self.clean), [(next(numbers), None)], 1)
        if (clean := clean_run(trials)) is None or clean.verdict != "ok":
            return
        recorded = open_run(folder := run.directory.path / clean.folder, RUBRICS)
        words = ["qualify", self.bare.rubric.name, self.bare.subject, "--replay", str(folder), *self.flags]
        again = shlex.join(_without_facts(word, recorded) for word in words)
        cases = run.journal.append(ev.SweepPlanned(cases=_cases(recorded, self.kinds), again=again)).cases
        settled = {key for key, trial in case_runs(trials).items() if is_settled(trial)}
        waiting = [case for case in cases if (case["kind"], case["call"]) not in settled]
        if not waiting or spoilt_control(trials):
            return
        run.supervisor.warn(
            f"the command and its tools now really run again with no fault, then {count(len(waiting), 'more time')}, "
            f"once for each fault, for at most {self._left(run)}"
        )
        series = _faulty(self.setup, self.clean, self.bare, self.taping, tape_of(recorded))

        # Each sitting has its own control, since the machine may have changed. Cases that run at once may collide.
        controls = [{"kind": NO_FAULT, "call": 0}] * (2 if self.runs_at_once else 1)
        steering.begin(series.setup, len(controls), "the control")
        ended_before = len(trials)
        await runner.run(series, [(next(numbers), control) for control in controls], len(controls))
        if {trial.verdict for trial in trials[ended_before:]} != {"ok"}:
            return
        steering.begin(series.setup, len(waiting), "faults")
        await runner.run(series, zip(numbers, waiting, strict=False), len(waiting))

    def _left(self, run: Run) -> str:
        return dollars(0 if self.setup.replay == "strict" else run.services.purse.budget.left_nanousd / NANO)


def _cases(clean: Record, kinds: list[str]) -> list[Json]:
    """Calls are numbered as on the tape."""
    return [
        {"call": number, "agent": clean.agent_of(call.admitted), "kind": kind}
        for number, call in enumerate(clean.transcript.calls, 1)
        for kind in kinds
        if call.completed and call.caller == ev.COMMAND and FAULTS[kind].applies(call.dialect, call.reply)
    ]
