"""Google's ADK, on Gemini: billing is triage's tool. With --transfer it is a sub-agent, which sees the session."""

import asyncio
import os
import sys

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool

MODEL = os.environ.get("MODEL", "gemini-2.5-flash")


def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


billing = Agent(
    name="billing",
    model=MODEL,
    description="Refunds orders.",
    instruction="You are the billing agent. Refund the order with refund_order, then give the receipt.",
    tools=[refund_order],
)
triage = Agent(
    name="triage",
    model=MODEL,
    instruction="You are the triage agent. Hand refunds to billing, then tell the customer the receipt.",
    **({"sub_agents": [billing]} if "--transfer" in sys.argv else {"tools": [AgentTool(billing)]}),
)

events = asyncio.run(InMemoryRunner(triage).run_debug(sys.stdin.read(), quiet=True))
print("".join(part.text or "" for part in events[-1].content.parts))
