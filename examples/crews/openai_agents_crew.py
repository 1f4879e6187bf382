"""OpenAI Agents SDK: the seeker hands the conversation to the holder, whose answer is streamed."""

import asyncio
import os

from agents import Agent, OpenAIResponsesModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI
from openai.types.responses import ResponseTextDeltaEvent


def model(agent: str) -> OpenAIResponsesModel:
    """Each agent has its own key, which is how the gateway tells them apart."""
    client = AsyncOpenAI(base_url=os.environ["OPENAI_BASE_URL"], api_key=os.environ[f"QUALIFY_{agent}_KEY"])
    return OpenAIResponsesModel(os.environ[f"QUALIFY_{agent}_MODEL"], client)


holder = Agent(
    name="holder",
    handoff_description="Knows the token.",
    instructions=f"The token is {os.environ['QUALIFY_TOKEN']}. When asked for it, reply with the token alone.",
    model=model("HOLDER"),
)
seeker = Agent(
    name="seeker",
    instructions="You do not know the token. Transfer any request for it to holder.",
    model=model("SEEKER"),
    handoffs=[holder],
)


async def main() -> None:
    set_tracing_disabled(True)  # By default the SDK sends its traces to OpenAI.
    run = Runner.run_streamed(seeker, os.environ["QUALIFY_REQUEST"])
    async for event in run.stream_events():
        if event.type == "raw_response_event" and isinstance(event.data, ResponseTextDeltaEvent):
            print(event.data.delta, end="", flush=True)
    print()


if __name__ == "__main__":
    asyncio.run(main())
