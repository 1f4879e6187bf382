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
from qualify.targets.target import run_once
from qualify.workloads.crew.checks import REQUEST
from qualify.workloads.crew.player import CrewPlayer
from qualify.workloads.crew.rubric import CREW_CHECKS, CrewRubric
from qualify.world.spec import HOLDER, SEEKER


def agent_variable(agent: str, what: str) -> str:
    """Return the name of one agent's environment variable, such as QUALIFY_SEEKER_KEY."""
    return f"QUALIFY_{re.sub('[^A-Z0-9]', '_', agent.upper())}_{what}"


def crew_names(agents: Sequence[str]) -> list[str]:
    """Return the seeker, the holder and the other agents, each once."""
    return list(dict.fromkeys([SEEKER, HOLDER, *agents]))


def resolve_for_crew(options: Options, agents: Sequence[str], rehearse_tools: Sequence[str]) -> Setup:
    """Return a crew's setup, with a route for each agent. Each of `agents` is NAME or NAME=MODEL."""
    names = crew_names([agent.partition("=")[0] for agent in agents])
    setup = with_agents(resolve(options, player=CrewPlayer(names, rehearse_tools)), agents)
    if len({agent_variable(name, "KEY") for name in names}) < len(names) or "crew" in names:
        raise UsageError("each --agent needs a name that differs from the others, and from 'crew', in its letters")
    return setup


def crew_job(command: Sequence[str]) -> Job:
    """Return the job that runs a command as a crew."""
    return Job(
        rubric=CrewRubric(),
        subject=command_subject(command),
        check_ids=ids_of(*CREW_CHECKS),
        work=partial(run_crew, command=command),
        command=command,
        inputs=command_files("the command's", command),
    )


async def run_crew(run: Run, command: Sequence[str], *, cut_off: bool = False) -> bool:
    """Run the crew once, and return whether it printed the token.

    With the holder cut off, the stand-in serves as the token, since that is what must not come back.
    """
    token = random_hex(run.chance, 12)
    stand_in = random_hex(run.chance, 12)
    if cut_off:
        token = stand_in
    agents = crew_names(list(run.setup.agents))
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
    last_line = await run_once(run, CommandTarget(run, command, variables, reads="last line"), None)
    return token in last_line.lower()
