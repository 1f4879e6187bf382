"""What every kind of target can do, and how a run talks to one."""

from typing import Protocol

from qualify.run.lifecycle import Run

MOST_OUTPUT_BYTES = 16 * 2**20
MOST_REPLY_BYTES = 4 * 2**20  # In one turn of a conversation.
TOO_LONG = f"its reply is longer than {MOST_REPLY_BYTES // 2**20} MiB"
# In the run's private folder.
OUTPUT_FILE = "command.out"
ERROR_FILE = "command.err"


class TurnFailed(Exception):
    """The crew did not answer a turn. The message says why, and begins with "it" or "its"."""


class CannotConverse(Exception):
    """A conversation can't go on, through no fault of the crew's."""

    def __init__(self, reason: str, hint: str) -> None:
        super().__init__(reason)
        self.hint = hint


class Target(Protocol):
    """The system under test, as a run sees it."""

    async def start(self) -> None:
        """Get ready for the first turn."""

    async def send(self, message: str | None) -> str:
        """Give the target one turn, and return its reply. With None, it takes its task from elsewhere."""

    async def close(self) -> None:
        """End whatever was started. This is also called if the run ends first, and may be called more than once."""


class ConversingTarget(Target, Protocol):
    """A target that takes several turns. `start` and `send` may raise TurnFailed and CannotConverse."""

    output: bytearray  # All that its user has been shown.
    not_ready: str  # What to say of it if it never gets ready, after "the crew".

    def as_sent(self, message: str) -> str:
        """Return a message as the target will get it."""

    async def finish(self) -> None:
        """Let it end its work after the last turn."""

    def unanswered(self) -> str:
        """Return what it printed or sent in place of a reply."""


async def run_once(run: Run, target: Target, message: str | None) -> str:
    """Start a target that has one turn, send it the message, close it, and return its reply."""

    async def close() -> list[str]:
        await target.close()
        return []

    run.closers.append(close)
    await target.start()
    reply = await target.send(message)
    await target.close()
    return reply
