"""Running what was asked for: once, as trials, as a suite or as a sweep.

Campaigns import every workload, which a single run does without, so they are imported only when asked for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from qualify.report.model import Report
from qualify.request import RunRequest
from qualify.run.execution import execute_run
from qualify.run.supervisor import Supervisor
from qualify.tapes.recording import recording
from qualify.warm.home import WarmHome

if TYPE_CHECKING:
    from qualify.workloads.scenario.files import ScenarioTemplate


async def launch(request: RunRequest, supervisor: Supervisor | None = None) -> Report:
    """Run a request and return its report, whatever the verdict. Bad input raises UsageError before anything starts."""
    request = request.loaded()
    supervisor = supervisor or Supervisor()
    if request.sweep.sweep:
        from qualify.sweep.running import run_sweep

        return await run_sweep(request, supervisor)
    if request.campaign.is_wanted:
        from qualify.campaign.planning import run_trials

        return await run_trials(request.options, request.plan_cases, request.campaign, supervisor)
    jobs = request.plan_cases(request.options)
    job = jobs.job
    if request.tapes.record is not None:
        job = recording(jobs.setup, job, Path(request.tapes.record), request.replayed)
    return await execute_run(jobs.setup, job, supervisor)


@dataclass(frozen=True)
class ScenarioFiles:
    """The files and folders that a user named, and the globs of --case."""

    paths: Sequence[Path]
    wanted: Sequence[str]

    @cached_property
    def lone(self) -> "ScenarioTemplate | None":
        """The scenario, if this is one file with no cases. Anything else is a suite. Raises UsageError."""
        from qualify.workloads.scenario.files import read_template

        if len(self.paths) > 1 or self.wanted or self.paths[0].is_dir():
            return None
        template = read_template(self.paths[0])
        return None if template.has_cases else template


async def launch_scenarios(files: ScenarioFiles, request: RunRequest, supervisor: Supervisor | None = None) -> Report:
    """Run a lone scenario or a suite, with a request's flags."""
    supervisor = supervisor or Supervisor()
    if not request.warm.warm:
        return await _launch_files(files, request, supervisor)
    if files.lone and not (request.sweep.sweep or request.campaign.is_wanted):
        supervisor.warn("--warm is for trials, suites and sweeps: a first run is always cold")
        return await _launch_files(files, request, supervisor)
    home = WarmHome()
    try:
        return await _launch_files(files, replace(request, warm_home=home), supervisor)
    finally:
        await home.close()


async def _launch_files(files: ScenarioFiles, request: RunRequest, supervisor: Supervisor) -> Report:
    from qualify.workloads.scenario.job import plan_scenario

    if files.lone:
        workload = partial(
            plan_scenario, path=files.lone.path, loaded=files.lone, gateway_port=request.service.gateway_port
        )
        return await launch(replace(request, workload=workload), supervisor)

    from qualify.suite.planning import plan_suite
    from qualify.suite.running import run_suite
    from qualify.sweep.running import run_sweep

    suite = plan_suite(files.paths, files.wanted, request, supervisor.warn)
    if request.sweep.sweep:
        return await run_sweep(suite.request, supervisor, suite)
    return await run_suite(suite, supervisor)
