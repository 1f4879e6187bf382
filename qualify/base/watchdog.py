"""Ends this process's children if it is killed: a shell waits on a pipe that only this process holds open."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from qualify.base import family

# Each line names every living child. The paths are variables, so that killing qualify by name spares the shell.
_SCRIPT = 'while read -r line; do last=$line; done; exec "$WATCHDOG_PYTHON" -P "$WATCHDOG_FILE" $last'


class _Watchdog:
    """One for all the children, and only while there are any."""

    def __init__(self) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        self._reset()
        os.register_at_fork(after_in_child=self._reset)  # A fork that kept the pipe would hide this process's end.

    def _reset(self) -> None:
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()
        self._shell, self._lock, self._sessions = None, threading.Lock(), dict[str, int | None]()

    def expect(self, mark: str, env: Mapping[str, str]) -> None:
        """Before the child starts, so that it is never unwatched. A machine with no shell still runs it."""
        with self._lock, suppress(OSError):
            self._sessions[mark] = None
            self._shell = self._shell or _start(env)
            self._tell()

    def watch(self, mark: str, session: int) -> None:
        with self._lock:
            self._sessions[mark] = session
            self._tell()

    def forget(self, mark: str) -> None:
        with self._lock:
            self._sessions.pop(mark, None)
            self._tell()
            if self._shell and not self._sessions:
                with self._shell as shell:
                    self._shell = None
                    shell.kill()

    def _tell(self) -> None:
        if self._shell and self._shell.stdin:
            line = " ".join(f"{mark} {session or ''}" for mark, session in self._sessions.items())
            with suppress(OSError):
                self._shell.stdin.write(f"{line}\n".encode())


def _start(env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """In its own session and unmarked: neither a kill of the group nor an outer run takes it for a child."""
    unmarked = {name: value for name, value in env.items() if not name.startswith(family.MARK_PREFIX)}
    return subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT],
        env=unmarked | {"WATCHDOG_PYTHON": sys.executable, "WATCHDOG_FILE": family.__file__},
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


WATCHDOG = _Watchdog()
