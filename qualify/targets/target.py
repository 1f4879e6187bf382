"""What every kind of target can do, and how a run talks to one."""

from collections.abc import Sequence
from typing import Protocol

from qualify.run.lifecycle import Run


class Target(Protocol):
    """The system under test, as a run sees it. Each kind records its own turns in the run's evidence."""

    async def start(self) -> None:
        """Get ready for the first turn."""

    async def send(self, message: str | None) -> str:
        """Give the target one turn, and return its reply. With None, it takes its task from elsewhere."""

    async def close(self) -> None:
        """End whatever was started. This is also called if the run ends first, and may be called more than once."""


async def converse(run: Run, target: Target, messages: Sequence[str | None]) -> list[str]:
    """Start a target, send it each message in turn, close it, and return its replies."""

    async def close() -> list[str]:
        await target.close()
        return []

    run.closers.append(close)
    await target.start()
    replies = [await target.send(message) for message in messages]
    await target.close()
    return replies
