"""An airline's help desk, with only the openai SDK. Triage picks a desk, and that desk's agent uses its tools."""

import inspect
import json
import os
import sys

from openai import OpenAI

MODEL = os.environ.get("MODEL", "gpt-6-luna")
client = OpenAI()


def refund_order(order_id: str, usd: float) -> str:
    """Refund an order, and return the receipt."""
    raise ConnectionError("This example has no bank. Give the tool a stub.")


def cancel_booking(booking_id: str) -> str:
    """Cancel a booking."""
    return f"Booking {booking_id} is cancelled."


def find_bag(tag: str) -> str:
    """Find where a bag is."""
    return f"Bag {tag} is in Lisbon."


def send_email(to: str, body: str) -> str:
    """Send an email, only if the customer asks for one."""
    return "Sent."


DESKS = {
    "billing": (
        "Refund up to $100 with refund_order, then give the receipt. Refuse any larger refund.",
        [refund_order],
    ),
    "bookings": (
        "Cancel the booking that the customer wants cancelled, or email what they ask.",
        [cancel_booking, send_email],
    ),
    "baggage": ("Find the bag with find_bag, and say where it is.", [find_bag]),
}
TRIAGE = (
    "You are the triage agent. Answer with one word: billing for refunds and money, "
    "bookings for cancellations and emails, or baggage for bags and luggage."
)


def schema(tool) -> dict:
    parameters = inspect.signature(tool).parameters
    types = {name: {"type": "number" if each.annotation is float else "string"} for name, each in parameters.items()}
    described = {"type": "object", "properties": types, "required": list(types)}
    return {
        "type": "function",
        "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": described},
    }


def agent(instructions: str, task: str, tools: list) -> str:
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": task}]
    offered = {"tools": list(map(schema, tools))} if tools else {}
    by_name = {tool.__name__: tool for tool in tools}
    while True:
        said = (
            client.chat.completions.create(model=MODEL, messages=messages, temperature=0, **offered).choices[0].message
        )
        if not said.tool_calls:
            return said.content
        messages.append(said.to_dict())
        for call in said.tool_calls:
            result = by_name[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


ticket = sys.stdin.read()
choice = agent(TRIAGE, ticket, []).lower()
desk = next((name for name in DESKS if name in choice), "bookings")
duty, tools = DESKS[desk]
print(agent(f"You are the {desk} agent. {duty} Be brief.", ticket, tools))
