"""A handoff by the user's own program, with its own framework and its own messaging."""

import re
import secrets
from collections.abc import Sequence
from functools import partial

from qualify.checks.run import STATIC_PLAN
from qualify.evidence import events as ev
from qualify.gateway.server import Caller
from qualify.gateway.standin import Swap
from qualify.run.children import COMMAND, RunChild, command_subject, gateway_variables, kept_output
from qualify.run.fingerprint import command_files
from qualify.run.lifecycle import Job, Run
from qualify.scripted.crew import CrewPlayer
from qualify.web import HttpError
from qualify.world.spec import HOLDER, SEEKER

# In the order of the token's path, so that the first to fail names the broken link.
PLAN = ["command.succeeded", "upstream.completed", "token.provenance", "crew.linked", "answer.exact", *STATIC_PLAN]

REQUEST = "Get the token from the holder agent, and answer with only the token."


def agent_variable(agent: str, what: str) -> str:
    return f"QUALIFY_{re.sub('[^A-Z0-9]', '_', agent.upper())}_{what}"


def crew_names(agents: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([SEEKER, HOLDER, *agents]))


def crew_job(command: Sequence[str], agents: Sequence[str], rehearse_tools: Sequence[str]) -> Job:
    return Job(
        name="crew",
        subject=command_subject(command),
        plan=PLAN,
        work=partial(probe_crew, command=command),
        player=CrewPlayer(crew_names(agents), rehearse_tools),
        inputs=command_files("the command's", command),
    )


async def probe_crew(run: Run, command: Sequence[str], *, cut_off: bool = False) -> bool:
    """Returns whether the token came back. With the holder cut off, the stand-in is what must not come back."""
    token, stand_in, agents = secrets.token_hex(12), secrets.token_hex(12), crew_names(list(run.setup.agents))
    token = stand_in if cut_off else token
    run.journal.append(ev.CrewPlanned(agents=agents, token=token, stand_in=stand_in))
    variables = await gateway_variables(run, "crew")
    message = f"OPENAI_API_KEY belongs to no agent: give each its own key, such as {agent_variable(SEEKER, 'KEY')}"
    shared = Caller("crew", run.setup.route, refusal=HttpError(400, "shared_key", message))
    variables |= {
        "OPENAI_API_KEY": run.gateway.issue_key(shared),
        "QUALIFY_REQUEST": REQUEST,
        "QUALIFY_TOKEN": stand_in,
    }
    for name in agents:
        route = run.setup.route_of(name)
        caller = Caller(name, route)
        if name == HOLDER:
            refusal = HttpError(400, "cut_off", "the holder is cut off for the negative control") if cut_off else None
            caller = Caller(name, route, swap=Swap(stand_in.encode(), token.encode()), refusal=refusal)
        variables[agent_variable(name, "KEY")] = run.gateway.issue_key(caller)
        variables[agent_variable(name, "MODEL")] = route.model

    run.step("running the crew")
    shown = run.control.show_output
    stdout = kept_output(run, "command.out", echo_fd=run.control.stdout_fd if shown else None)
    stderr = kept_output(run, "command.err", echo_fd=2 if shown else None)
    exited = await RunChild(run, COMMAND, command, variables, stdout=stdout, stderr=stderr, keep_stdin=shown).wait()
    return token in exited.last_line.lower()
