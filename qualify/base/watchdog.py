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
    """Keeps one shell informed of all the living children. The shell runs only while there are any."""

    def __init__(self) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        self._reset()
        os.register_at_fork(after_in_child=self._reset)  # A fork that kept the pipe would hide this process's end.

    def _reset(self) -> None:
        if self._shell and self._shell.stdin:
            self._shell.stdin.close()
        self._shell = None
        self._lock = threading.Lock()
        self._sessions: dict[str, int | None] = {}  # By each child's mark. None until the child has started.

    def expect(self, mark: str, env: Mapping[str, str]) -> None:
        """Announce a child before it starts, so that it is never unwatched. A machine with no shell still runs it."""
        with self._lock, suppress(OSError):
            self._sessions[mark] = None
            self._shell = self._shell or _start_shell(env)
            self._send_children()

    def watch(self, mark: str, session: int) -> None:
        """Add the session of a child that has now started."""
        with self._lock:
            self._sessions[mark] = session
            self._send_children()

    def forget(self, mark: str) -> None:
        """Stop watching a child that has ended, and end the shell if it was the last."""
        with self._lock:
            self._sessions.pop(mark, None)
            self._send_children()
            if self._shell and not self._sessions:
                with self._shell as shell:
                    self._shell = None
                    shell.kill()

    def _send_children(self) -> None:
        if self._shell and self._shell.stdin:
            line = " ".join(f"{mark} {session or ''}" for mark, session in self._sessions.items())
            with suppress(OSError):
                self._shell.stdin.write(f"{line}\n".encode())


def _start_shell(env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Start the shell, unmarked and in its own session, so that a group kill or an outer run spares it."""
    unmarked = {name: value for name, value in env.items() if not name.startswith(family.MARK_PREFIX)}
    unmarked["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")  # The child's has the observer on it.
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
