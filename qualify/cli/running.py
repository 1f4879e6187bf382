"""Doing a command's work: with progress on stderr if it is a run, or else so that a signal ends it at once."""

import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

import typer

from qualify.cli.garbage import start_collecting
from qualify.run.supervisor import Supervisor

T = TypeVar("T")


def stop_on_signal(context: typer.Context) -> Supervisor:
    """Make a signal end the command at once, and return its supervisor.

    This is for a command that has no run to shut down.
    """

    def stop() -> None:
        raise KeyboardInterrupt

    supervisor: Supervisor = context.obj

    def stop_again(dropped: "sys.UnraisableHookArgs") -> None:
        """Raise a dropped interrupt again at the next function call or return.

        Python drops an exception that is raised in a finaliser, and imports run many.
        """
        if dropped.exc_type is KeyboardInterrupt:
            sys.setprofile(lambda frame, *_: None if frame.f_code is stop_again.__code__ else stop())
        else:
            sys.__unraisablehook__(dropped)

    start_collecting()
    sys.unraisablehook = stop_again
    supervisor.on_signal.append(stop)
    if supervisor.signal:
        stop()
    return supervisor


def run_with_progress(
    context: typer.Context, job: Callable[[Supervisor], Coroutine[Any, Any, T]], *, live: bool = True
) -> T:
    """Run a job on an event loop, with its progress on stderr, and return its result.

    Turn `live` off where a child shares the terminal: progress is then plain lines.
    """
    import asyncio

    import uvloop

    from qualify.cli.progress import showing_progress

    supervisor: Supervisor = context.obj
    supervisor.stdout_fd = 2 if context.params.get("as_json") else 1
    start_collecting()
    with showing_progress(supervisor, live=live):
        # Never closed: that would wait for any DNS lookup that hangs.
        return asyncio.Runner(loop_factory=uvloop.new_event_loop).run(job(supervisor))


def chosen_ledger(context: typer.Context, given: Path | None) -> Path:
    """Return the ledger's path, for a command that starts no run. From here on, a signal ends the command."""
    from qualify.ledger.store import ledger_path

    stop_on_signal(context)
    return ledger_path(given)
