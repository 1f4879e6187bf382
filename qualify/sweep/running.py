"""A sweep: one clean run, a control, and then the same again for each call and each fault that fits it."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from qualify.base.jsonio import Json
from qualify.base.text import count, dollars
from qualify.campaign.admission import TrialAdmission
from qualify.campaign.placing import place_trials
from qualify.campaign.planning import CampaignPlan, execute_campaign, plan_campaign
from qualify.campaign.running import Trial
from qualify.campaign.trials import RunnerFactory, campaign_job
from qualify.checks import Record, ids_of
from qualify.evidence import events as ev
from qualify.faults.injecting import parse_kinds
from qualify.faults.kinds import FAULTS, ToolFault
from qualify.gateway.budget import NANO
from qualify.observer.names import squashed
from qualify.report.model import Report
from qualify.request import RequestedCase, RunRequest
from qualify.rerun import as_command, repeated_flags
from qualify.run.case import Case
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.opening import load_record
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.suite.planning import Suite
from qualify.sweep.events import SweepPlanned, aim_of
from qualify.sweep.results import CLEAN, CONTROL, SweptScenario, case_id, has_passed, swept_scenarios
from qualify.sweep.rubric import SweepRubric
from qualify.tapes.recording import tape_of
from qualify.workloads.catalog import RUBRICS
from qualify.workloads.scenario.fact_index import FactIndex


async def run_sweep(request: RunRequest, supervisor: Supervisor, suite: Suite | None = None) -> Report:
    """Run a new sweep, or the rest of one. That of a suite sweeps each of its cases."""
    options = request.options
    campaign = request.campaign
    plan = plan_campaign(options, request.plan_cases, replace(campaign, trials=1), SweepRubric())
    async with place_trials(options, plan.jobs, campaign, supervisor, at_once=1, trials=sys.maxsize) as make_runner:
        return await execute_campaign(plan, sweep_job(request, plan, make_runner, suite), supervisor)


def sweep_job(request: RunRequest, plan: CampaignPlan, make_runner: RunnerFactory, suite: Suite | None = None) -> Job:
    """Return the job of one sitting of a sweep."""
    job = campaign_job(plan.jobs, plan.planned, make_runner, plan.resumed)

    def first_events(run: Run) -> list[ev.Event]:
        """Copy in the earlier plans too. Without them, a sitting that ends at once would report no failure."""
        earlier = swept_scenarios(plan.resumed.record).values() if plan.resumed else ()
        plans: list[ev.Event | None] = [suite.planned if suite else None, *(each.planned for each in earlier)]
        return [*job.first_events(run), *(replace(each) for each in plans if each)]

    async def work(run: Run) -> None:
        await _Sitting(request, plan, make_runner, run, suite).sweep()

    return replace(
        job, rubric=SweepRubric(), check_ids=ids_of(*SweepRubric.checks), first_events=first_events, work=work
    )


class _Sitting:
    """Runs whatever the sweep's earlier sittings have not settled."""

    def __init__(
        self, request: RunRequest, plan: CampaignPlan, make_runner: RunnerFactory, run: Run, suite: Suite | None
    ) -> None:
        self._request = request
        self._jobs = plan.jobs
        self._run = run
        self._suite = suite
        self._admission = TrialAdmission(run, plan.resumed)
        self._runner = make_runner(self._admission)
        self._numbers = itertools.count(max(self._admission.ended, default=0) + 1)
        earlier = swept_scenarios(plan.resumed.record) if plan.resumed else {}
        self._swept = {each: earlier.get(each) or SweptScenario(each) for each in (suite.runnable if suite else [""])}
        self._has_warned = False
        run.journal.listeners.append(self._note_a_trials_end)

    def _note_a_trials_end(self, event: ev.Event) -> None:
        if isinstance(event, ev.TrialEnded):
            self._swept[event.case_id.rpartition(" ")[0]].add(event)

    async def sweep(self) -> None:
        """Make the clean runs, plan the faults from their calls, and then try those of one scenario after another."""
        await self._make_clean_runs()
        passed = [each for each in self._swept.values() if each.clean and has_passed(each.clean, each.id)]
        for swept in passed:
            await self._sweep_one(swept)
            if self._run.stopping:
                return

    async def _make_clean_runs(self) -> None:
        """Make each scenario's clean run, unless an earlier sitting's had a verdict."""
        waiting = [
            each.id
            for each in self._swept.values()
            if not each.clean or not (each.clean.verdict == "fail" or has_passed(each.clean, each.id))
        ]
        if waiting:
            self._run.supervisor.warn(
                "the command and its tools really run: once with no fault, then once for each call "
                f"and each kind of fault, for at most {self._money_left()} in all"
            )
            cases = (replace(self._case_of(each), id=case_id(each, CLEAN)) for each in waiting)
            await self._run_cases(self._jobs.setup, cases, len(waiting), "the clean run")

    def _case_of(self, scenario: str) -> RequestedCase:
        case = self._suite.case(scenario) if self._suite else self._jobs.base_case
        assert isinstance(case, RequestedCase)
        return case

    async def _sweep_one(self, swept: SweptScenario) -> None:
        """Plan one scenario's faults from its clean run, and try each of them if the control passes."""
        assert swept.clean
        folder = self._run.directory.path / swept.clean.folder
        recorded = load_record(folder, RUBRICS)
        kinds = parse_kinds(self._request.sweep.kinds)
        cells = list(_cells(recorded, kinds))
        again = self._rerun_command(swept.id, recorded, folder)
        self._run.journal.append(
            SweepPlanned(cases=cells, again=again, scenario=swept.id, not_tried=_unobserved_tools(recorded, kinds))
        )

        faults = list(map(aim_of, cells))
        waiting = [fault for fault in faults if not swept.is_settled(str(fault))]
        if not waiting or swept.spoilt_control:
            return
        self._warn_of_real_runs(len(waiting))
        tape = tape_of(recorded)
        base = replace(self._case_of(swept.id), inputs=tape.facts, replayed=None, clean_run=tape)
        setup = self._jobs.plan_case(base)[0]
        if await self._control_passes(swept, setup, base):
            cases = (replace(base, id=case_id(swept.id, str(fault)), faults=(fault,)) for fault in waiting)
            await self._run_cases(setup, cases, len(waiting), case_id(swept.id, "faults"))

    def _rerun_command(self, scenario: str, clean: Record, folder: Path) -> str:
        """Return a command that replays the clean run in `folder` with the sweep's flags. It lacks only --inject."""
        words = ["qualify", clean.start.job, clean.start.subject, *(["--case", scenario] if scenario else [])]
        words += ["--replay", str(folder)]
        if self._request.tapes.live_after_drift or not self._request.tapes.replay:
            words.append("--live-after-drift")
        return as_command([*words, *repeated_flags(self._request)], partial(clean.rubric.hide, clean))

    def _warn_of_real_runs(self, faults: int) -> None:
        if not self._has_warned:
            self._has_warned = True
            times = "once" if self._suite else f"{count(faults, 'more time')}, once"
            self._run.supervisor.warn(
                f"the command and its tools now really run again with no fault, then {times} for each fault, "
                f"for at most {self._money_left()}"
            )

    async def _control_passes(self, swept: SweptScenario, setup: Setup, base: Case) -> bool:
        """Run a case with no fault, and return whether it passed.

        Each sitting has its own control, since the machine may have changed. Cases that run at once may collide, so
        then two controls run at once.
        """
        campaign = self._request.campaign
        runs_at_once = (campaign.concurrency or campaign.workers or 1) > 1 or campaign.scheduler is not None
        controls = [replace(base, id=case_id(swept.id, CONTROL))] * (2 if runs_at_once else 1)
        ended_before = len(swept.runs.get(CONTROL, ()))
        await self._run_cases(setup, controls, len(controls), case_id(swept.id, "the control"))
        return {has_passed(run, swept.id) for run in swept.runs.get(CONTROL, [])[ended_before:]} == {True}

    async def _run_cases(self, setup: Setup, cases: Iterable[Case], how_many: int, step: str) -> None:
        self._admission.begin(setup, how_many, step)
        await self._runner.run(self._jobs, (Trial(next(self._numbers), case) for case in cases), how_many)

    def _money_left(self) -> str:
        is_free = self._jobs.setup.replay == "strict"
        return dollars(0 if is_free else self._run.services.budget_queue.budget.left_nanousd / NANO)


def _cells(clean: Record, kinds: list[str]) -> Iterator[Json]:
    """Pair each of the crew's calls, numbered as on the tape, and each run of a tool with each fault that fits it."""
    faults = {kind: FAULTS[kind] for kind in kinds}
    for number, call in enumerate(clean.transcript.calls, 1):
        for kind, fault in faults.items() if call.completed and call.caller == ev.TARGET else ():
            if not isinstance(fault, ToolFault) and fault.applies(call.dialect, call.reply):
                yield {"call": number, "agent": clean.agent_of(call.admitted), "kind": kind}
    uses: Counter[str] = Counter()
    for started in clean.all(ev.ToolStarted, within=None):
        uses[squashed(started.tool)] += 1
        run = clean.tool_runs[started.run]
        for kind, fault in faults.items():
            if isinstance(fault, ToolFault) and fault.applies(run):
                use = uses[squashed(started.tool)]
                yield {"call": run.call, "agent": run.agent, "kind": kind, "tool": started.tool, "use": use}


def _unobserved_tools(clean: Record, kinds: list[str]) -> list[str]:
    """Return the tools that were asked for, and that no fault can be tried on."""
    if not any(isinstance(FAULTS[kind], ToolFault) for kind in kinds):
        return []
    unseen = (use for use in FactIndex.of(clean).tools.all if not use.started and not use.is_ruled_out)
    return list(dict.fromkeys(clean.scrub(use.tool) for use in unseen))
