"""What every kind of target can do, and how a run talks to one."""

from typing import Protocol

from qualify.run.children import RunChild
from qualify.run.lifecycle import Run

MOST_OUTPUT_BYTES = 16 * 2**20
MOST_REPLY_BYTES = 4 * 2**20  # In one turn of a conversation.
TOO_LONG = f"its reply is longer than {MOST_REPLY_BYTES // 2**20} MiB"
QUIET_S = 0.1  # With nothing new for this long after its last reply, a crew's work is taken to be over.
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
    may_overlap: bool  # A turn may be sent while it still works on the one before.

    @property
    def has_left(self) -> bool:
        """Whether it has ended the conversation itself, with no error."""

    def take_aside(self) -> str:
        """Return what it has shown its user outside a reply, since this was last asked."""

    def as_sent(self, message: str) -> str:
        """Return a message as the target will get it."""

    async def settle(self) -> None:
        """Let it end its work after a reply, if it may go on by itself."""

    async def finish(self) -> None:
        """Let it end its work after the last turn. Raises TurnFailed if it crashes meanwhile."""

    def unanswered(self) -> str:
        """Return what it printed or sent in place of a reply."""


async def fail_if_crashed(crew: RunChild) -> None:
    """Raise TurnFailed if the crew's process has ended by itself, with an error."""
    if crew.has_exited and (exited := await crew.end()).code != 0:
        raise TurnFailed(f"it {exited.error}")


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
