"""One handoff: can these agents, on this route, really pass information to each other?"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from qualify.checks.control import NEGATIVE_CONTROL
from qualify.checks.run import STATIC_PLAN
from qualify.errors import UsageError
from qualify.jobs.handoff import crew, world
from qualify.process import require_program
from qualify.report.model import Report
from qualify.run.conduct import conduct
from qualify.run.control import Control
from qualify.run.lifecycle import Job, Run
from qualify.run.nested import run_nested
from qualify.run.options import Options, Setup, resolve, with_agents
from qualify.run.stage import resolve_for_world


@dataclass(frozen=True)
class Handoff:
    """What to test: a world's residents, or a command that runs the user's own crew."""

    world: str | Path | None = None
    command: Sequence[str] = ()
    agents: Sequence[str] = ()  # Each NAME or NAME=MODEL.
    negative_control: bool = False
    rehearse_tools: Sequence[str] = ()


async def run_handoff(options: Options, what: Handoff | None = None, control: Control | None = None) -> Report:
    return await conduct(*plan_handoff(options, what or Handoff()), control)


def plan_handoff(options: Options, what: Handoff) -> tuple[Setup, Job]:
    if what.command:
        if what.world is not None:
            raise UsageError("give --world or a command, not both: a crew brings its own agents")
        require_program(what.command)
        setup = with_agents(resolve(options), what.agents)
        names = crew.crew_names(list(setup.agents))
        if len({crew.agent_variable(name, "KEY") for name in names}) < len(names) or "crew" in names:
            raise UsageError("each --agent needs a name that differs from the others, and from 'crew', in its letters")
        job = crew.crew_job(what.command, names, what.rehearse_tools)
        cut = partial(crew.probe_crew, command=what.command, cut_off=True)
    else:
        spec = world.load_handoff_world(what.world or "handoff")
        setup, job = resolve_for_world(options, spec, what.agents), world.handoff_job(spec)
        cut = partial(world.probe_world, spec=world.without_holder(spec))
    return setup, with_control(job, control_job(job.subject, cut)) if what.negative_control else job


def control_job(subject: str, work: Callable[[Run], Awaitable[bool]]) -> Job:
    plan = ["token.withheld", *STATIC_PLAN[1:]]
    return Job(name=NEGATIVE_CONTROL, subject=subject, plan=plan, work=work, in_history=False)


def with_control(job: Job, control: Job) -> Job:
    async def both(run: Run) -> None:
        if await job.work(run):
            run.step("negative control")
            await run.end_participants()
            await run_nested(run, NEGATIVE_CONTROL, control)

    return replace(job, plan=[*job.plan, "control.negative"], work=both)
