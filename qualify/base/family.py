"""Finding and ending all that a child started. The watchdog runs this file, so it imports nothing of qualify's."""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

import psutil

MARK_PREFIX = "QUALIFY_CHILD_"
TERM_GRACE_S = 0.5
POLL_S = 0.01  # There is no event for the death of a process that is not our child.


class ProcessFamily:
    """The processes in these sessions or with one of these marks in their environment, and their descendants."""

    def __init__(self, sessions: Collection[int], marks: Collection[str]) -> None:
        self._sessions, self._marks = set(sessions), set(marks)
        self.living: set[psutil.Process] = set()

    def end_in_steps(self) -> Iterator[None]:
        """Send every member TERM, and KILL after half a second. The caller must wait for POLL_S at each yield."""
        self._find_members()
        for number in (signal.SIGTERM, signal.SIGKILL):
            signalled = set[psutil.Process]()
            give_up = time.monotonic() + TERM_GRACE_S
            while self.living and time.monotonic() < give_up:
                for process in self.living - signalled:
                    with suppress(psutil.Error, OSError):
                        process.send_signal(number)
                signalled |= self.living
                yield
                self._find_members()

    def _find_members(self) -> None:
        """Update `living`. A process that was found before stays a member, even if its parent has since ended."""
        found = []
        children = defaultdict(list)
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                session = os.getsid(pid)
                if not session:  # One of the system's own, such as a kernel thread.
                    continue
                process = psutil.Process(pid)
                with process.oneshot():
                    if process.status() == psutil.STATUS_ZOMBIE:
                        continue
                    children[process.ppid()].append(process)
                if session in self._sessions or process in self.living or self._marks & process.environ().keys():
                    found.append(process)
        for process in found:
            found.extend(children.pop(process.pid, ()))
        self.living = set(found)


if __name__ == "__main__":
    words = sys.argv[1:]
    for _ in ProcessFamily([int(word) for word in words if word.isdecimal()], words).end_in_steps():
        time.sleep(POLL_S)
