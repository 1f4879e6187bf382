"""Arguments and signals in, exit code out. A job is imported only when it is called."""

import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from qualify.errors import UsageError
from qualify.run.control import Control
from qualify.text import Redactor, one_line


def main() -> NoReturn:
    control = Control(warn=_complain)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: control.interrupt(received))
    code = _run(control)
    with suppress(OSError):
        sys.stdout.flush()
    gc.freeze()  # Spares the exit a walk through every object of every library.
    sys.exit(code)


def _run(control: Control) -> int:
    from qualify.cli.app import invoke

    try:
        return invoke(sys.argv[1:], control)
    except UsageError as error:
        _complain(str(error))
        return 64
    except KeyboardInterrupt:
        return 128 + (control.signal or signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception:
        print(_redacted(traceback.format_exc()), file=sys.stderr)
        _complain("this is a bug in qualify; please report it")
        return 70


def _redacted(text: str) -> str:
    return Redactor(value.strip() for name, value in os.environ.items() if "KEY" in name.upper()).text(text)


def _complain(message: str) -> None:
    with suppress(OSError):
        print(f"qualify: {one_line(_redacted(message), 1000)}", file=sys.stderr)
