"""Running what was asked for: once, as trials, or as a sweep.

Trials and sweeps import every workload, which a single run does without, so they are imported only when asked for.
"""

from qualify.report.model import Report
from qualify.request import RunRequest
from qualify.run.execution import execute_run
from qualify.run.supervisor import Supervisor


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
    return await execute_run(jobs.setup, jobs.job, supervisor)
