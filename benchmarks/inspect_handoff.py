"""The handoff in Inspect AI, logged and scored: python benchmarks/inspect_handoff.py URL MODEL SAMPLES"""

import os
import secrets
import sys
import tempfile

import inspect_ai
from inspect_ai.agent import Agent, AgentState, AgentSubmit, agent, handoff, react
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import store

CONCURRENCY = 10
SEEKER = "You are seeker, and you do not know the token. Hand off to holder for it, then submit only the token."
HOLDER = "You are holder, and the token is {token}. When seeker asks, send seeker the token."


@agent
def holder() -> Agent:
    async def execute(state: AgentState) -> AgentState:
        """Knows the token."""
        # One call and no submit tool: the least that an agent can do, which keeps a sample to three calls.
        briefing = ChatMessageSystem(content=HOLDER.format(token=store().get("token")))
        state.output = await get_model().generate([briefing, *state.messages])
        state.messages.append(state.output.message)
        return state

    return execute


@solver
def hide_token() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        store().set("token", state.target.text)
        return state

    return solve


def main(base_url: str, model: str, samples: int) -> None:
    task = inspect_ai.Task(
        dataset=[Sample(input="What is the token?", target=secrets.token_hex(12)) for _ in range(samples)],
        setup=hide_token(),
        solver=react(name="seeker", prompt=SEEKER, tools=[handoff(holder())], submit=AgentSubmit(answer_only=True)),
        scorer=match(location="exact"),
        message_limit=20,
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder  # Where Inspect keeps its traces and sample buffers.
        [log] = inspect_ai.eval(
            task,
            model=f"openai/{model}",
            model_base_url=base_url,
            model_args={"api_key": "unused", "responses_api": False},
            max_samples=CONCURRENCY,
            max_connections=CONCURRENCY,
            max_tokens=2000,
            max_retries=0,
            display="none",
            ctl_server=False,
            log_dir=f"{folder}/logs",
        )
    if log.status != "success" or log.results is None:
        sys.exit(f"the eval ended with {log.status}: {log.error}")
    accuracy = log.results.scores[0].metrics["accuracy"].value
    if log.results.completed_samples != samples or accuracy != 1:
        sys.exit(f"{log.results.completed_samples} of {samples} samples completed, with an accuracy of {accuracy}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
