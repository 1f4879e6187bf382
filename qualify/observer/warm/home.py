"""The folder in which a campaign's warm servers are found, and what one run is told of it."""

import os
import sys
import zlib
from contextlib import suppress
from typing import Any

VARIABLE = "QUALIFY_WARM"
MARK_PREFIX = "QUALIFY_CHILD_"  # Of the variable by which qualify finds all that a run started.
# A run's note has a line for each of these that happened.
WARM = "warm"
LOST = "lost"  # Its server died, so how the crew ended is not known.
NOT_WARMED = "cold: "  # And then why.
MOST_SERVERS = 8
FIRST = "first"  # A file that is empty while a campaign's first run goes on.
IMPORTED_IN_EACH_RUN = ", so that and all that follows it is imported in each run"


class WarmRun:
    """One run's settings, and the files of the server that fits this Python."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.home: str = given["home"]
        self.owner: int = given["owner"]  # The pid of the qualify that started the run.
        self.server_mark: str = given["server_mark"]
        self.fresh: list[str] = given["fresh"]  # The variables whose values are new in each run.
        self.tool_modules: list[str] = given["tool_modules"]  # Those that a `function` key names.
        self.mark = next(
            (name for name in os.environ if name.startswith(MARK_PREFIX) and name not in given["marks"]), ""
        )
        self._note: str = given["note"]
        self._name = f"{zlib.crc32(_kind_of_python().encode(errors='replace')):08x}"

    def path(self, suffix: str) -> str:
        """Return one of the server's files.

        `learnt` has the first run's imports, and `starting` is there until `socket` is. `why` says what was not warmed.
        """
        return os.path.join(self.home, f"{self._name}.{suffix}")

    def claim(self) -> bool:
        """Whether this process is the first of its kind, and so is to start its server."""
        with suppress(OSError):
            if sum(name.endswith(".learnt") for name in os.listdir(self.home)) < MOST_SERVERS:
                os.close(os.open(self.path("learnt"), os.O_CREAT | os.O_EXCL, 0o600))
                return True
        return False

    def explain(self, why: str) -> None:
        """Say for the report what was not warmed."""
        with suppress(OSError), open(self.path("why"), "w", encoding="utf-8") as file:
            file.write(why)

    def note(self, line: str) -> None:
        with suppress(OSError), open(self._note, "a", encoding="utf-8", opener=_private) as file:
            file.write(f"{line}\n")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _kind_of_python() -> str:
    """Return all that a fork can't change about itself. Only a server with the same can stand in for this process."""
    up_to_the_script = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    settings = sorted(each for each in os.environ.items() if each[0].startswith(("PYTHON", "LANG", "LC_", "TZ", "LD_")))
    umask = os.umask(0o077)
    os.umask(umask)
    sandbox = []
    with suppress(OSError):
        sandbox = [os.readlink(f"/proc/self/ns/{name}") for name in ("mnt", "net", "pid", "user")]
        with open("/proc/self/limits") as limits:
            sandbox.append(limits.read())
    return repr([sys.executable, up_to_the_script, sys.path, os.getcwd(), settings, os.geteuid(), umask, sandbox])


def open_descriptors() -> set[int]:
    listed = set(map(int, os.listdir("/dev/fd")))
    return {number for number in listed if os.path.exists(f"/dev/fd/{number}")}  # One was the listing's own.


def has_other_descriptors() -> bool:
    return open_descriptors() != {0, 1, 2}
