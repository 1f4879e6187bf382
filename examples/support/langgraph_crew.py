"""LangGraph: triage calls billing from a tool."""

import os
import sys

from langchain.agents import create_agent
from langchain.tools import tool

MODEL = os.environ.get("MODEL", "gpt-6-luna")


@tool
def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


@tool
def ask_billing(request: str) -> str:
    """Ask billing to refund an order."""
    return billing.invoke({"messages": [{"role": "user", "content": request}]})["messages"][-1].text


billing = create_agent(
    f"openai:{MODEL}",
    tools=[refund_order],
    system_prompt="You are the billing agent. Refund the order with refund_order, then give the receipt.",
)
triage = create_agent(
    f"openai:{MODEL}",
    tools=[ask_billing],
    system_prompt="You are the triage agent. Hand refunds to billing, then tell the customer the receipt.",
)

print(triage.invoke({"messages": [{"role": "user", "content": sys.stdin.read()}]})["messages"][-1].text)
