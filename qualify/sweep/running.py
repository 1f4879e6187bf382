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
from qualify.campaign.admission import TrialAdmission
from qualify.campaign.commands import as_asked
from qualify.campaign.placing import placed
from qualify.campaign.planning import CampaignOptions, execute_campaign, plan_campaign
from qualify.campaign.resuming import ResumeState
from qualify.campaign.running import CaseJobs, alike
from qualify.campaign.trials import RunnerFactory, campaign_job
from qualify.checks import Record, ids_of
from qualify.evidence import events as ev
from qualify.faults.injecting import injecting, parse_kind
from qualify.faults.kinds import FAULTS, ONLY_WHEN_NAMED
from qualify.faults.outcomes import NO_FAULT
from qualify.gateway.budget import NANO
from qualify.report.model import Report
from qualify.run.execution import Planner
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.opening import open_run
from qualify.run.options import Options, TapeOptions, only
from qualify.run.settings import flags_of
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.sweep.events import SweepPlanned
from qualify.sweep.rubric import SweepRubric, case_runs, clean_run, is_settled, spoilt_control
from qualify.tapes.player import IndexedTape
from qualify.tapes.recording import tape_of
from qualify.tapes.replaying import mask_for, replay_setup, with_tape
from qualify.tapes.tape import Tape
from qualify.workloads.catalog import RUBRICS

_NOT_REPEATED = ("directory", "ledger", "include_content")


async def run_sweep(
    options: Options,
    plan: Planner,
    campaign: CampaignOptions,
    tape_options: TapeOptions,
    named: Sequence[str] | None,
    supervisor: Supervisor | None = None,
) -> Report:
    if campaign.trials is not None or campaign.min_pass_rate is not None or tape_options.record:
        raise UsageError("--sweep goes with no --trials, --min-pass-rate or --record")
    wanted = {parse_kind("--kinds", kind) for kind in named} if named is not None else FAULTS.keys() - ONLY_WHEN_NAMED
    kinds, bare = [kind for kind in FAULTS if kind in wanted], list[Job]()

    def remembering(options: Options) -> tuple[Setup, Job]:
        setup, job = _as_taped(plan, options)
        bare.append(job)
        return setup, job

    flags = flags_of(only(TapeOptions, tape_options)) | {"--sweep or --kinds": kinds}
    clean_plan = partial(as_asked, partial(with_tape, remembering, tape_options, {}, RUBRICS), flags, options.model)
    setup, clean, planned, earlier = plan_campaign(options, clean_plan, replace(campaign, trials=1))
    supervisor = supervisor or Supervisor()
    async with placed(options, setup, clean, campaign, supervisor, at_once=1, trials=sys.maxsize) as where:
        sweep = Sweep(
            setup, clean, bare[0], kinds, only(TapeOptions, tape_options), _flags(options, tape_options), where, earlier
        )
        sweep.runs_at_once = (campaign.concurrency or campaign.workers or 1) > 1 or campaign.scheduler is not None
        return await execute_campaign(setup, sweep.job(planned), earlier, supervisor)


def _as_taped(plan: Planner, options: Options) -> tuple[Setup, Job]:
    setup, job = plan(options)
    return replace(setup, is_taped=True), replace(job, replan=partial(_as_taped, job.replan or plan))


def _faulty(setup: Setup, clean: Job, bare: Job, tape_options: TapeOptions, recorded: Tape) -> CaseJobs:
    mask, goes_live = mask_for(tape_options), setup.replay != "strict"
    tape = IndexedTape(recorded, mask)

    def job_for(case: Json | None) -> Job:
        assert case
        faults = {} if case["kind"] == NO_FAULT else {case["call"]: case["kind"]}
        return injecting(bare, faults, mask, tape, goes_live=goes_live)

    recipe = (
        partial(_faulty_again, clean.replan, bare.replan, tape_options, recorded)
        if clean.replan and bare.replan
        else None
    )
    return CaseJobs(replay_setup(setup, recorded, goes_live=goes_live), job_for, recipe)


def _faulty_again(
    clean: Planner, bare: Planner, tape_options: TapeOptions, recorded: Tape, options: Options
) -> CaseJobs:
    setup, job = clean(options)
    return _faulty(setup, job, bare(setup.options)[1], tape_options, recorded)


def _flags(options: Options, tape_options: TapeOptions) -> list[str]:
    """Those that a case needs to run again by itself."""
    words = ["--live-after-drift"] * (tape_options.live_after_drift or not tape_options.replay)
    given = {name: getattr(options, name) for name in vars(Options())} | {"ignore": tape_options.ignore}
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
    tape_options: TapeOptions
    flags: list[str]
    where: RunnerFactory
    earlier: ResumeState | None
    runs_at_once: bool = False

    def job(self, planned: ev.CampaignPlanned) -> Job:
        job = campaign_job(self.setup, self.clean, planned, self.where, self.earlier)
        # Without its cases, a sitting that ends at once would report none of the earlier failures.
        cases = [replace(self.earlier.sweep)] if self.earlier and self.earlier.sweep else []
        return replace(
            job,
            rubric=SweepRubric(),
            check_ids=ids_of(*SweepRubric.checks),
            opening=lambda run: [*job.opening(run), *cases],
            work=self._work,
        )

    async def _work(self, run: Run) -> None:
        admission, trials = TrialAdmission(run, self.earlier), list(self.earlier.trials if self.earlier else [])
        runner = self.where(admission)
        run.journal.listeners.append(lambda event: trials.append(event) if isinstance(event, ev.TrialEnded) else None)
        numbers = counting(max(admission.ended, default=0) + 1)
        if (clean := clean_run(trials)) is None or clean.verdict == "unknown":
            run.supervisor.warn(
                "the command and its tools really run: once with no fault, then once for each call "
                f"and each kind of fault, for at most {self._left(run)} in all"
            )
            admission.begin(self.setup, 1, "the clean run")
            await runner.run(alike(self.setup, self.clean), [(next(numbers), None)], 1)
        if (clean := clean_run(trials)) is None or clean.verdict != "ok":
            return
        recorded = open_run(folder := run.directory.path / clean.folder, RUBRICS)
        words = ["qualify", self.bare.rubric.name, self.bare.subject, "--replay", str(folder), *self.flags]
        again = shlex.join(_without_facts(word, recorded) for word in words)
        cases = run.journal.append(SweepPlanned(cases=_cases(recorded, self.kinds), replan=again)).cases
        settled = {key for key, trial in case_runs(trials).items() if is_settled(trial)}
        waiting = [case for case in cases if (case["kind"], case["call"]) not in settled]
        if not waiting or spoilt_control(trials):
            return
        run.supervisor.warn(
            f"the command and its tools now really run again with no fault, then {count(len(waiting), 'more time')}, "
            f"once for each fault, for at most {self._left(run)}"
        )
        series = _faulty(self.setup, self.clean, self.bare, self.tape_options, tape_of(recorded))

        # Each sitting has its own control, since the machine may have changed. Cases that run at once may collide.
        controls = [{"kind": NO_FAULT, "call": 0}] * (2 if self.runs_at_once else 1)
        admission.begin(series.setup, len(controls), "the control")
        ended_before = len(trials)
        await runner.run(series, [(next(numbers), control) for control in controls], len(controls))
        if {trial.verdict for trial in trials[ended_before:]} != {"ok"}:
            return
        admission.begin(series.setup, len(waiting), "faults")
        await runner.run(series, zip(numbers, waiting, strict=False), len(waiting))

    def _left(self, run: Run) -> str:
        return dollars(0 if self.setup.replay == "strict" else run.services.budget_queue.budget.left_nanousd / NANO)


def _cases(clean: Record, kinds: list[str]) -> list[Json]:
    """Calls are numbered as on the tape."""
    return [
        {"call": number, "agent": clean.agent_of(call.admitted), "kind": kind}
        for number, call in enumerate(clean.transcript.calls, 1)
        for kind in kinds
        if call.completed and call.caller == ev.TARGET and FAULTS[kind].applies(call.dialect, call.reply)
    ]
