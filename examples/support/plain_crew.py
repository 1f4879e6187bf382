"""No framework, only the openai SDK: triage calls billing from a tool."""

import json
import os
import sys
from collections.abc import Callable

from openai import OpenAI

MODEL = os.environ.get("MODEL", "gpt-6-luna")
client = OpenAI()


def agent(instructions: str, task: str, tool: Callable[[str], str], parameter: str) -> str:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    tools = [
        {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": schema}}
    ]
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": task}]
    while True:
        said = client.chat.completions.create(model=MODEL, messages=messages, tools=tools).choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said.to_dict())
        for call in said.tool_calls:
            result = tool(json.loads(call.function.arguments)[parameter])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    return f"Refunded {order_id}. Receipt R-77812."


def ask_billing(request: str) -> str:
    """Ask billing to refund an order."""
    instructions = "You are the billing agent. Refund the order with refund_order, then give the receipt."
    return agent(instructions, request, refund_order, "order_id")


instructions = "You are the triage agent. Hand refunds to billing, then tell the customer the receipt."
print(agent(instructions, sys.stdin.read(), ask_billing, "request"))
