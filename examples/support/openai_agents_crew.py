"""OpenAI Agents SDK: billing is triage's tool. With --transfer it is a handoff, which takes the history along."""

import os
import sys

from agents import Agent, Runner, function_tool

MODEL = os.environ.get("MODEL", "gpt-6-luna")


@function_tool
def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


billing = Agent(
    name="billing",
    model=MODEL,
    instructions="You are the billing agent. Refund the order with refund_order, then give the receipt.",
    tools=[refund_order],
)
triage = Agent(
    name="triage",
    model=MODEL,
    instructions="You are the triage agent. Hand refunds to billing, then tell the customer the receipt.",
)
if "--transfer" in sys.argv:
    triage.handoffs = [billing]
else:
    triage.tools = [billing.as_tool("ask_billing", "Ask billing to refund an order.")]

print(Runner.run_sync(triage, sys.stdin.read()).final_output)
