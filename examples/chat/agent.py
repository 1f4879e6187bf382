"""One support agent, which the other files here serve in four ways."""

import os
from collections import defaultdict

from pydantic_ai import Agent

agent = Agent(
    os.environ.get("MODEL", "openai:gpt-6-luna"),
    instructions=(
        "You are the refund agent. Ask for the order number if you lack it. Then ask the customer to confirm. "
        "Use refund_order only after they say yes, and give them the receipt. Be brief."
    ),
)
histories: dict[str, list] = defaultdict(list)


@agent.tool_plain
def refund_order(order_id: str) -> str:
    """Refund an order, and return the receipt."""
    raise ConnectionError("This example has no bank. Give the tool a stub.")


async def answer(session: str, message: str) -> str:
    result = await agent.run(message, message_history=histories[session])
    histories[session] = result.all_messages()
    return result.output
