"""The agent in a terminal."""

import asyncio

from agent import answer


async def main() -> None:
    while True:
        print(await answer("only", input("You: ")))


asyncio.run(main())
