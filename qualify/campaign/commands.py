"""Running a user's own command, with any tape and faults. A handoff has neither, and need not import them."""

from functools import partial

from qualify.base.errors import UsageError
from qualify.campaign.planning import Campaign, run_trials
from qualify.report.model import Report
from qualify.run.conduct import Plan, conduct
from qualify.run.injecting import parse_faults
from qualify.run.options import Breaking, Options, Taping
from qualify.run.supervisor import Supervisor
from qualify.run.taping import with_tape
from qualify.workloads.catalog import RUBRICS


async def run_planned(
    options: Options,
    plan: Plan,
    campaign: Campaign,
    taping: Taping,
    breaking: Breaking,
    supervisor: Supervisor | None = None,
) -> Report:
    """A user's own command: once, unless a campaign is wanted."""
    if campaign.is_wanted and taping.record:
        raise UsageError("--record goes with one run; each trial's directory serves as a tape")
    plan = partial(with_tape, plan, taping, faults := parse_faults(breaking.inject), RUBRICS)
    if campaign.is_wanted:
        given = {"--inject": sorted(faults.items()), "--ignore": list(taping.ignore)}
        return await run_trials(options, plan, campaign, supervisor, {flag: v for flag, v in given.items() if v})
    return await conduct(*plan(options), supervisor)
