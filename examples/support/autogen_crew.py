"""AutoGen: billing is triage's tool. With --transfer they are a swarm, which shares its messages."""

import asyncio
import os
import sys

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMessageTermination
from autogen_agentchat.teams import Swarm
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model=os.environ.get("MODEL", "gpt-4.1-mini"))


def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


billing = AssistantAgent(
    "billing",
    model,
    description="Refunds orders.",
    system_message="You are the billing agent. Refund the order with refund_order, then give the receipt.",
    tools=[refund_order],
    max_tool_iterations=5,
)
TRIAGE = "You are the triage agent. Hand refunds to billing, then tell the customer the receipt."
if "--transfer" in sys.argv:
    triage = AssistantAgent("triage", model, system_message=TRIAGE, handoffs=["billing"])
    crew = Swarm([triage, billing], termination_condition=TextMessageTermination("billing"), max_turns=5)
else:
    ask_billing = AgentTool(billing, return_value_as_last_message=True)
    crew = AssistantAgent("triage", model, system_message=TRIAGE, tools=[ask_billing], max_tool_iterations=5)

print(asyncio.run(crew.run(task=sys.stdin.read())).messages[-1].to_text())
