"""The handoff in the bare openai SDK, with no budget and no evidence: python benchmarks/floor.py URL MODEL HANDOFFS"""

import asyncio
import json
import secrets
import sys
from typing import Any

from openai import AsyncOpenAI

CONCURRENCY = 10
SEEKER = "You are seeker, and you do not know the token. Use tell to ask holder for it, then use answer to give it."
HOLDER = "You are holder, and the token is {token}. When seeker asks, use tell to send seeker the token."
SEEKER_REMINDER = "Call answer with only the token itself, and no other words."
HOLDER_REMINDER = 'Your private note: "The token is {token}."\nSend seeker the text of your note.'
TEXT = {"type": "string"}


def tool(name: str, description: str, **properties: object) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def tell(peer: str) -> dict[str, Any]:
    return tool("tell", "Send a private message to another resident.", to=TEXT | {"enum": [peer]}, text=TEXT)


SEEKER_TOOLS = [tell("holder"), tool("answer", "Give the final answer to the request.", text=TEXT)]
HOLDER_TOOLS = [tell("seeker")]


async def handoff(client: AsyncOpenAI, model: str) -> bool:
    async def turn(history: list[Any], tools: list[Any], heard: str) -> str:
        history.append({"role": "user", "content": heard})
        reply = await client.chat.completions.create(
            model=model,
            messages=history,
            tools=tools,
            tool_choice="required",
            temperature=0,
            max_completion_tokens=2000,
        )
        call = reply.choices[0].message.tool_calls[0]
        history.append({"role": "assistant", "tool_calls": [call.to_dict()]})
        history.append({"role": "tool", "tool_call_id": call.id, "content": "Sent."})
        return json.loads(call.function.arguments)["text"]

    token = secrets.token_hex(12)
    seeker = [{"role": "system", "content": SEEKER}]
    holder = [{"role": "system", "content": HOLDER.format(token=token)}]
    asked = await turn(seeker, SEEKER_TOOLS, f"What is the token?\n{SEEKER_REMINDER}")
    told = await turn(holder, HOLDER_TOOLS, f"Message from seeker: {asked}\n{HOLDER_REMINDER.format(token=token)}")
    return await turn(seeker, SEEKER_TOOLS, f"Message from holder: {told}\n{SEEKER_REMINDER}") == token


async def main(base_url: str, model: str, handoffs: int) -> None:
    remaining = iter(range(handoffs))
    async with AsyncOpenAI(base_url=base_url, api_key="unused") as client:

        async def worker() -> int:
            return sum([await handoff(client, model) for _ in remaining])

        correct = sum(await asyncio.gather(*(worker() for _ in range(CONCURRENCY))))
    if correct != handoffs:
        sys.exit(f"only {correct} of {handoffs} answers were correct")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
