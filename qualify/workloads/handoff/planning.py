"""What `qualify handoff` runs: a world or a crew, with or without the negative control."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.process import require_program
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.workloads.crew.job import crew_job, resolve_for_crew, run_crew
from qualify.workloads.handoff.job import handoff_job, load_handoff_world, run_world_handoff, without_holder
from qualify.workloads.handoff.negative.job import negative_job, with_negative
from qualify.workloads.hosted.hosting import resolve_for_world
from qualify.world.spec import World


@dataclass(frozen=True)
class Handoff:
    """What to test: a world's residents, or a command that runs the user's own crew."""

    world: str | Path | World | None = None
    command: Sequence[str] = ()
    agents: Sequence[str] = ()  # Each NAME or NAME=MODEL.
    negative_control: bool = False
    rehearse_tools: Sequence[str] = ()


def plan_handoff(options: Options, what: Handoff) -> tuple[Setup, Job]:
    """Return the setup and the job for a handoff."""
    if what.command:
        if what.world is not None:
            raise UsageError("give --world or a command, not both: a crew brings its own agents")
        require_program(what.command)
        setup = resolve_for_crew(options, what.agents, what.rehearse_tools)
        job = crew_job(what.command)
        run_cut_off = partial(run_crew, command=what.command, cut_off=True)
    else:
        spec = what.world if isinstance(what.world, World) else load_handoff_world(what.world or "handoff")
        what = replace(what, world=spec)
        setup = resolve_for_world(options, spec, what.agents)
        job = handoff_job(spec)
        run_cut_off = partial(run_world_handoff, spec=without_holder(spec))
    job = replace(
        job, replan=partial(plan_handoff, what=what), settings={"--rehearse-tool": sorted(what.rehearse_tools)}
    )
    if what.negative_control:
        job = with_negative(job, negative_job(job.subject, run_cut_off))
    return setup, job
