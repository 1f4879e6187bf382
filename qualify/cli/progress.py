"""Progress on stderr: one live line on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from qualify.base import echo
from qualify.base.text import dollars, one_line
from qualify.run.supervisor import Progress, Supervisor

_BAR_WIDTH = 20
_REPEAT_AFTER_S = 10


def _describe(progress: Progress) -> str:
    """Return one line with the step, the attempts, the money and the time that is left."""
    cap = "" if progress.max_attempts is None else f"/{progress.max_attempts}"
    parts = [
        one_line(progress.step) + (f" {_bar(progress.done, progress.total)}" if progress.total else ""),
        f"attempts {progress.attempts}{cap}",
        f"{dollars(progress.committed_usd)} of {dollars(progress.limit_usd)} committed",
    ]
    if progress.deadline_at is not None:
        parts.append(f"{max(0, progress.deadline_at - time.monotonic()):.0f} s left")
    return " | ".join(parts)


def _bar(done: int, total: int) -> str:
    filled = "#" * (_BAR_WIDTH * done // total)
    return f"[{filled.ljust(_BAR_WIDTH, '.')}] {done}/{total}"


@contextmanager
def showing_progress(supervisor: Supervisor, *, live: bool) -> Iterator[None]:
    """Show a run's progress while the block runs: as a live line if that is wanted and stderr is a terminal."""
    display = _live_line if live and sys.stderr.isatty() else _plain_lines
    with display(supervisor):
        yield


@contextmanager
def _plain_lines(supervisor: Supervisor) -> Iterator[None]:
    """Print a line for each new step, and now and then during a long one."""
    shown = ""
    shown_at = 0.0

    def show(progress: Progress) -> None:
        nonlocal shown, shown_at
        if progress.step != shown or time.monotonic() - shown_at > _REPEAT_AFTER_S:
            shown = progress.step
            shown_at = time.monotonic()
            echo.echo(2, f"qualify: {_describe(progress)}\n".encode())

    supervisor.on_progress = show
    try:
        yield
    finally:
        echo.flush(0.2)


@contextmanager
def _live_line(supervisor: Supervisor) -> Iterator[None]:
    """Keep one line with a spinner up to date, and erase it at the end."""
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    latest: list[Progress] = []
    spinner = Spinner("dots")

    def render() -> RenderableType:
        spinner.update(text=Text(_describe(latest[-1]) if latest else "starting"))
        return spinner

    def show(progress: Progress) -> None:
        latest[:] = [progress]

    supervisor.on_progress = show
    with Live(console=Console(stderr=True), get_renderable=render, transient=True, redirect_stdout=False):
        yield
