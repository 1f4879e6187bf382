"""Pydantic AI: the seeker delegates to the holder from a tool, then gives the answer itself."""

import os

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"  # Its tracing is opt-in, but its check for updates is not.
os.environ["PYDANTIC_AI_NO_BANNER"] = "1"


def model(agent: str) -> OpenAIResponsesModel:
    """Each agent has its own key, which is how the gateway tells them apart."""
    provider = OpenAIProvider(base_url=os.environ["OPENAI_BASE_URL"], api_key=os.environ[f"QUALIFY_{agent}_KEY"])
    return OpenAIResponsesModel(os.environ[f"QUALIFY_{agent}_MODEL"], provider=provider)


holder = Agent(
    model("HOLDER"),
    name="holder",
    instructions=f"The token is {os.environ['QUALIFY_TOKEN']}. When asked for it, reply with the token alone.",
)
seeker = Agent(
    model("SEEKER"),
    name="seeker",
    instructions="You do not know the token. Use ask_holder to get it, then reply with the token alone.",
)


@seeker.tool
async def ask_holder(context: RunContext[object], question: str) -> str:
    """Put a question to holder, who knows the token."""
    result = await holder.run(question, usage=context.usage)
    return result.output


if __name__ == "__main__":
    print(seeker.run_sync(os.environ["QUALIFY_REQUEST"]).output)
