"""Running the user's program, with a key for each agent."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from qualify.base.clock import random_hex
from qualify.base.errors import HttpError, UsageError
from qualify.checks import ids_of
from qualify.evidence import events as ev
from qualify.gateway.standin import ValueSwap
from qualify.run.children import client_variables, command_subject
from qualify.run.fingerprint import command_files
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import Setup, resolve, with_agents
from qualify.targets.command import CommandTarget
from qualify.targets.target import converse
from qualify.workloads.crew.checks import REQUEST
from qualify.workloads.crew.player import CrewPlayer
from qualify.workloads.crew.rubric import CREW_CHECKS, CrewRubric
from qualify.world.spec import HOLDER, SEEKER


def agent_variable(agent: str, what: str) -> str:
    return f"QUALIFY_{re.sub('[^A-Z0-9]', '_', agent.upper())}_{what}"


def crew_names(agents: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([SEEKER, HOLDER, *agents]))


def resolve_for_crew(options: Options, agents: Sequence[str], rehearse_tools: Sequence[str]) -> Setup:
    names = crew_names([agent.partition("=")[0] for agent in agents])
    setup = with_agents(resolve(options, player=CrewPlayer(names, rehearse_tools)), agents)
    if len({agent_variable(name, "KEY") for name in names}) < len(names) or "crew" in names:
        raise UsageError("each --agent needs a name that differs from the others, and from 'crew', in its letters")
    return setup


def crew_job(command: Sequence[str]) -> Job:
    return Job(
        rubric=CrewRubric(),
        subject=command_subject(command),
        check_ids=ids_of(*CREW_CHECKS),
        work=partial(probe_crew, command=command),
        command=command,
        inputs=command_files("the command's", command),
    )


async def probe_crew(run: Run, command: Sequence[str], *, cut_off: bool = False) -> bool:
    """Returns whether the token came back. With the holder cut off, the stand-in is what must not come back."""
    token, stand_in, agents = random_hex(run.chance, 12), random_hex(run.chance, 12), crew_names(list(run.setup.agents))
    token = stand_in if cut_off else token
    run.journal.append(ev.CrewPlanned(agents=agents, token=token, stand_in=stand_in))
    variable = run.setup.route.wire.key_variables[0]
    message = f"{variable} belongs to no agent: give each its own key, such as {agent_variable(SEEKER, 'KEY')}"
    shared = run.gateway.issue_key(run.setup.caller("crew", refusal=HttpError(400, "shared_key", message)))
    variables = client_variables(run.setup, run.setup.route, await run.gateway_origin(), shared)
    variables |= {"QUALIFY_REQUEST": REQUEST, "QUALIFY_TOKEN": stand_in}
    for name in agents:
        caller = run.setup.caller(name)
        if name == HOLDER:
            refusal = HttpError(400, "cut_off", "the holder is cut off for the negative control") if cut_off else None
            caller = replace(caller, swap=ValueSwap(stand_in.encode(), token.encode()), refusal=refusal)
        variables[agent_variable(name, "KEY")] = run.gateway.issue_key(caller)
        variables[agent_variable(name, "MODEL")] = caller.route.model

    run.step("running the crew")
    [last_line] = await converse(run, CommandTarget(run, command, variables, reads="last line"), [None])
    return token in last_line.lower()
