"""A sweep: one clean run, a control, and then the same again for each call and each fault that fits it."""

import itertools
import sys
from collections.abc import Sequence
from dataclasses import replace

from qualify.base.jsonio import Json
from qualify.base.text import count, dollars
from qualify.campaign.admission import TrialAdmission
from qualify.campaign.placing import place_trials
from qualify.campaign.planning import CampaignPlan, execute_campaign, plan_campaign
from qualify.campaign.running import CaseJobs, Trial
from qualify.campaign.trials import RunnerFactory, campaign_job
from qualify.checks import Record, ids_of
from qualify.evidence import events as ev
from qualify.faults.injecting import parse_kinds
from qualify.faults.kinds import FAULTS
from qualify.gateway.budget import NANO
from qualify.report.model import Report
from qualify.request import RunRequest
from qualify.run.case import AimedFault, Case
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.opening import load_record
from qualify.run.supervisor import Supervisor
from qualify.sweep.events import SweepPlanned
from qualify.sweep.rerun import rerun_command
from qualify.sweep.results import CLEAN, CONTROL, clean_run, is_settled, latest_by_case, spoilt_control
from qualify.sweep.rubric import SweepRubric
from qualify.tapes.recording import tape_of
from qualify.workloads.catalog import RUBRICS


async def run_sweep(request: RunRequest, supervisor: Supervisor) -> Report:
    """Run a new sweep, or the rest of one."""
    options = request.options
    campaign = request.campaign
    plan = plan_campaign(options, request.plan_cases, replace(campaign, trials=1), SweepRubric())
    async with place_trials(options, plan.jobs, campaign, supervisor, at_once=1, trials=sys.maxsize) as make_runner:
        return await execute_campaign(plan, sweep_job(request, plan, make_runner), supervisor)


def sweep_job(request: RunRequest, plan: CampaignPlan, make_runner: RunnerFactory) -> Job:
    """Return the job of one sitting of a sweep."""
    job = campaign_job(plan.jobs, plan.planned, make_runner, plan.resumed)

    def first_events(run: Run) -> list[ev.Event]:
        """Copy in the earlier plan too. Without it, a sitting that ends at once would report no failure."""
        earlier_cases = plan.resumed.record.all(SweepPlanned)[-1:] if plan.resumed else []
        return [*job.first_events(run), *map(replace, earlier_cases)]

    async def work(run: Run) -> None:
        await _Sitting(request, plan, make_runner, run).sweep()

    return replace(
        job, rubric=SweepRubric(), check_ids=ids_of(*SweepRubric.checks), first_events=first_events, work=work
    )


class _Sitting:
    """Runs whatever the sweep's earlier sittings have not settled."""

    def __init__(self, request: RunRequest, plan: CampaignPlan, make_runner: RunnerFactory, run: Run) -> None:
        self._request = request
        self._jobs = plan.jobs
        self._run = run
        self._admission = TrialAdmission(run, plan.resumed)
        self._runner = make_runner(self._admission)
        self._numbers = itertools.count(max(self._admission.ended, default=0) + 1)
        self._ended = list(plan.resumed.trials) if plan.resumed else []
        run.journal.listeners.append(self._note_a_trials_end)

    def _note_a_trials_end(self, event: ev.Event) -> None:
        if isinstance(event, ev.TrialEnded):
            self._ended.append(event)

    async def sweep(self) -> None:
        """Make the clean run, plan the faults from its calls, and try each of them if the control passes."""
        clean = await self._clean_run()
        if clean is None or clean.verdict != "ok":
            return
        folder = self._run.directory.path / clean.folder
        recorded = load_record(folder, RUBRICS)
        cells = _cells(recorded, parse_kinds(self._request.sweep.kinds))
        self._run.journal.append(SweepPlanned(cases=cells, again=rerun_command(self._request, recorded, folder)))

        settled = {case_id for case_id, trial in latest_by_case(self._ended).items() if is_settled(trial)}
        faults = [AimedFault(cell["kind"], cell["call"]) for cell in cells]
        waiting = [fault for fault in faults if str(fault) not in settled]
        if not waiting or spoilt_control(self._ended):
            return
        self._run.supervisor.warn(
            f"the command and its tools now really run again with no fault, then {count(len(waiting), 'more time')}, "
            f"once for each fault, for at most {self._money_left()}"
        )
        jobs = self._request.answered_from(tape_of(recorded), self._jobs)
        if await self._control_passes(jobs):
            cases = [replace(jobs.base_case, id=str(fault), faults=(fault,)) for fault in waiting]
            await self._run_cases(jobs, cases, "faults")

    async def _clean_run(self) -> ev.TrialEnded | None:
        """Make the clean run, unless an earlier sitting's had a verdict."""
        earlier = clean_run(self._ended)
        if earlier is None or earlier.verdict == "unknown":
            self._run.supervisor.warn(
                "the command and its tools really run: once with no fault, then once for each call "
                f"and each kind of fault, for at most {self._money_left()} in all"
            )
            await self._run_cases(self._jobs, [replace(self._jobs.base_case, id=CLEAN)], "the clean run")
        return clean_run(self._ended)

    async def _control_passes(self, jobs: CaseJobs) -> bool:
        """Run a case with no fault, and return whether it passed.

        Each sitting has its own control, since the machine may have changed. Cases that run at once may collide, so
        then two controls run at once.
        """
        campaign = self._request.campaign
        runs_at_once = (campaign.concurrency or campaign.workers or 1) > 1 or campaign.scheduler is not None
        controls = [replace(jobs.base_case, id=CONTROL)] * (2 if runs_at_once else 1)
        ended_before = len(self._ended)
        await self._run_cases(jobs, controls, "the control")
        return {trial.verdict for trial in self._ended[ended_before:]} == {"ok"}

    async def _run_cases(self, jobs: CaseJobs, cases: Sequence[Case], step: str) -> None:
        self._admission.begin(jobs.setup, len(cases), step)
        await self._runner.run(jobs, (Trial(next(self._numbers), case) for case in cases), len(cases))

    def _money_left(self) -> str:
        is_free = self._jobs.setup.replay == "strict"
        return dollars(0 if is_free else self._run.services.budget_queue.budget.left_nanousd / NANO)


def _cells(clean: Record, kinds: list[str]) -> list[Json]:
    """Pair each of the crew's calls, numbered as on the tape, with each kind of fault that fits its reply."""
    return [
        {"call": number, "agent": clean.agent_of(call.admitted), "kind": kind}
        for number, call in enumerate(clean.transcript.calls, 1)
        for kind in kinds
        if call.completed and call.caller == ev.TARGET and FAULTS[kind].applies(call.dialect, call.reply)
    ]
