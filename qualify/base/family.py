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

    def ending(self) -> Iterator[None]:
        """TERM, half a second, KILL. The caller waits for POLL_S at each step."""
        self._look()
        for number in (signal.SIGTERM, signal.SIGKILL):
            told = set[psutil.Process]()
            give_up = time.monotonic() + TERM_GRACE_S
            while self.living and time.monotonic() < give_up:
                for process in self.living - told:
                    with suppress(psutil.Error, OSError):
                        process.send_signal(number)
                told |= self.living
                yield
                self._look()

    def _look(self) -> None:
        """One that was seen before stays a member, though the parent that gave it away has ended."""
        found, children = [], defaultdict(list)
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if (session := os.getsid(pid)) and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    children[process.ppid()].append(process)
                    if session in self._sessions or process in self.living or self._marks & process.environ().keys():
                        found.append(process)
        for process in found:
            found.extend(children.pop(process.pid, ()))
        self.living = set(found)


if __name__ == "__main__":
    words = sys.argv[1:]
    for _ in ProcessFamily([int(word) for word in words if word.isdecimal()], words).ending():
        time.sleep(POLL_S)
