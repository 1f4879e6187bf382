"""Whole-process time and peak memory, as a user would see them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

QUALIFY = [str(Path(sys.executable).with_name("qualify"))]

# A process starts with its parent's peak memory, so a small one stands in between.
_REPORTER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(str(usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Measure(NamedTuple):
    seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.mib:5.0f} MiB"


def measure(command: Sequence[object], *, exits: Container[int] = (0,)) -> Measure:
    with tempfile.TemporaryDirectory() as folder:
        peak, environment = Path(folder, "peak"), {"QUALIFY_LEDGER": f"{folder}/ledger.db", **os.environ}
        argv = [sys.executable, "-S", "-c", _REPORTER, str(peak), *map(str, command)]
        started = time.perf_counter()
        done = subprocess.run(argv, capture_output=True, text=True, cwd=folder, env=environment)
        seconds = time.perf_counter() - started
        if done.returncode not in exits:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Measure(seconds, int(peak.read_text()) / (2**20 if sys.platform == "darwin" else 2**10))
