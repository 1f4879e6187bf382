"""Anthropic's tool runner: triage calls billing from a tool."""

import os
import sys

from anthropic import Anthropic, beta_tool

MODEL = os.environ.get("MODEL", "claude-haiku-4-5")
TRIAGE = "You are the triage agent. Hand refunds to billing, then tell the customer the receipt."
BILLING = "You are the billing agent. Refund the order with refund_order, then give the receipt."

client = Anthropic()


def agent(system: str, tools: list, task: str) -> str:
    runner = client.beta.messages.tool_runner(
        model=MODEL, max_tokens=1024, system=system, tools=tools, messages=[{"role": "user", "content": task}]
    )
    return "".join(block.text for block in runner.until_done().content if block.type == "text")


@beta_tool
def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


@beta_tool
def ask_billing(request: str) -> str:
    """Ask billing to refund an order."""
    return agent(BILLING, [refund_order], request)


print(agent(TRIAGE, [ask_billing], sys.stdin.read()))
