"""The command's process: its streams, its signals and its exit."""

import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

from qualify.base import echo
from qualify.base.errors import EXIT_BUG, EXIT_USAGE, UsageError
from qualify.base.redaction import Redactor
from qualify.base.text import one_line
from qualify.cli.garbage import put_off_collecting
from qualify.run.supervisor import RECEIPT_VARIABLE, Supervisor


def run_and_exit(signal_mask: Iterable[int]) -> NoReturn:
    """Run the command in `sys.argv`, and end the process. `signal_mask` is restored once signals have handlers."""
    _reopen_closed_streams()
    put_off_collecting()
    supervisor = Supervisor(started=time.monotonic(), warn=_complain)
    _handle_signals(supervisor)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
    receipt = os.environ.pop(RECEIPT_VARIABLE, None)  # Not for this run's own children.
    code = _run(supervisor)
    if receipt:
        _leave_receipt(receipt, {"cause": "see its output", **supervisor.outcome, "exit_code": code})
    echo.flush(1)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)  # All is written. A normal exit would wait for stray threads, which no deadline bounds.


def _reopen_closed_streams() -> None:
    """Point each standard stream that the shell closed at /dev/null, or the next file opened would take its place."""
    for name, descriptor in (("stdin", 0), ("stdout", 1), ("stderr", 2)):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, open(descriptor, "w" if descriptor else "r"))  # noqa: SIM115


def _handle_signals(supervisor: Supervisor) -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # It stays ignored under nohup.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda received, _: supervisor.interrupt(received))


def _leave_receipt(path: str, receipt: dict[str, object]) -> None:
    """Append how this command ended to a file, for the gate that started it."""
    try:
        with open(path, "a") as file:
            print(json.dumps(receipt), file=file)
    except OSError:
        with suppress(OSError):
            os.unlink(path)  # This needs no space, and tells the gate that a receipt was lost.


def _run(supervisor: Supervisor) -> int:
    """Run the command, and turn whatever it raises into an exit code."""
    from qualify.cli.app import invoke

    try:
        try:
            return invoke(sys.argv[1:], supervisor)
        finally:
            supervisor.on_signal.clear()  # Nothing is left to interrupt.
    except UsageError as error:
        _complain(str(error))
        supervisor.outcome = {"cause": _redacted(str(error))}
        return 128 + supervisor.signal if supervisor.signal else EXIT_USAGE
    except KeyboardInterrupt:
        return 128 + (supervisor.signal or signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if supervisor.signal and _is_interrupt(error):
            return 128 + supervisor.signal
        print(_redacted(traceback.format_exc()), file=sys.stderr)
        _complain("this is a bug in qualify; please report it")
        return EXIT_BUG


def _is_interrupt(error: BaseException | None) -> bool:
    """Return whether an error is or wraps a KeyboardInterrupt.

    Python and libraries wrap one that lands in an import or in a class's definition.
    """
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__cause__ or error.__context__)
    )


def _redacted(text: str) -> str:
    """Return text without the value of any environment variable that has KEY in its name."""
    return Redactor(value.strip() for name, value in os.environ.items() if "KEY" in name.upper()).text(text)


def _complain(message: str) -> None:
    with suppress(OSError):
        print(f"qualify: {one_line(_redacted(message), 1000)}", file=sys.stderr)
