"""Pydantic AI: triage delegates to billing from a tool."""

import os
import sys

from pydantic_ai import Agent, RunContext

MODEL = os.environ.get("MODEL", "gpt-6-luna")

billing = Agent(
    f"openai:{MODEL}",
    instructions="You are the billing agent. Refund the order with refund_order, then give the receipt.",
)
triage = Agent(
    f"openai:{MODEL}",
    instructions="You are the triage agent. Hand refunds to billing, then tell the customer the receipt.",
)


@billing.tool_plain
def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


@triage.tool
async def ask_billing(context: RunContext[object], request: str) -> str:
    """Ask billing to refund an order."""
    return (await billing.run(request, usage=context.usage)).output


print(triage.run_sync(sys.stdin.read()).output)
