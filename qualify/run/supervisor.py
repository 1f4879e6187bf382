"""How the caller of a run follows it and interrupts it. It imports little, so signals are caught early."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# A gate names a file here, in which a qualify inside a step says why it exited as it did.
RECEIPT_VARIABLE = "QUALIFY_STEP_RECEIPT"
# Set for a step that is broken on purpose, so that a qualify inside it does not count its reds as real.
PROVOKED_VARIABLE = "QUALIFY_PROVOKED"
# Where a test session that replays is told which test is running.
TAPES_VARIABLE = "QUALIFY_PYTEST_TAPES"


@dataclass
class Progress:
    """How far a run has got, for a live display."""

    step: str = "starting"
    done: int = 0
    total: int = 0
    attempts: int = 0
    max_attempts: int | None = None
    committed_usd: float = 0
    limit_usd: float = 0
    deadline_at: float | None = None  # On the monotonic clock.


@dataclass
class Supervisor:
    """The link between a run and its caller: progress and warnings go out, and signals come in."""

    started: float | None = None  # The deadline counts from here, on the monotonic clock, or else from the run's start.
    on_progress: Callable[[Progress], None] = lambda _: None
    warn: Callable[[str], None] = lambda _: None
    stdout_fd: int = 1  # Where the output of the user's command goes.
    show_output: bool = True
    outcome: dict[str, Any] = field(default_factory=dict)  # The cause and contamination, once they are known.
    signal: int | None = None
    on_signal: list[Callable[[], object]] = field(default_factory=list)

    def interrupt(self, signal: int) -> None:
        """Ask the run to stop because of a signal. It is safe to call from a signal handler."""
        self.signal = self.signal or signal
        for listener in list(self.on_signal):
            listener()
