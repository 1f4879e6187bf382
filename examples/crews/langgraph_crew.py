"""LangGraph: the seeker's tool moves the graph on to the holder's node, over streamed Chat Completions."""

import os
from typing import Literal

import langsmith
from langchain.agents import create_agent
from langchain.messages import HumanMessage, ToolMessage
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import SecretStr

langsmith.configure(enabled=False)  # No traces leave, whatever LANGSMITH_TRACING says.


def model(agent: str) -> ChatOpenAI:
    """Each agent has its own key, which is how the gateway tells them apart."""
    return ChatOpenAI(
        model=os.environ[f"QUALIFY_{agent}_MODEL"],
        api_key=SecretStr(os.environ[f"QUALIFY_{agent}_KEY"]),
        base_url=os.environ["OPENAI_BASE_URL"],  # Left out, OPENAI_API_BASE would outrank it.
        use_responses_api=False,
        streaming=True,
    )


@tool
def transfer_to_holder(runtime: ToolRuntime) -> Command[Literal["holder"]]:
    """Hand the conversation to holder, who knows the token."""
    done = ToolMessage("Transferred to holder.", tool_call_id=runtime.tool_call_id)
    return Command(graph=Command.PARENT, goto="holder", update={"messages": [*runtime.state["messages"], done]})


holder = create_agent(
    model("HOLDER"),
    system_prompt=f"The token is {os.environ['QUALIFY_TOKEN']}. When asked for it, reply with the token alone.",
)
seeker = create_agent(
    model("SEEKER"),
    tools=[transfer_to_holder],
    system_prompt="You do not know the token. Transfer any request for it to holder.",
)
crew = (
    StateGraph(MessagesState)
    .add_node("seeker", seeker, destinations=("holder",))
    .add_node("holder", holder)
    .add_edge(START, "seeker")
    .compile()
)

if __name__ == "__main__":
    state = crew.invoke(MessagesState(messages=[HumanMessage(os.environ["QUALIFY_REQUEST"])]))
    print(state["messages"][-1].text)
