"""Processes that run an older build than the one on disk."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

from qualify.base.errors import UsageError
from qualify.base.text import count
from qualify.evidence import FILE_NAME, Reader
from qualify.evidence import events as ev
from qualify.run.directory import EARLIER

CLOCK_TICK_S = 0.02  # A process's start is known no better than this.


def describe_stale_build(process: psutil.Process, files: Sequence[Path]) -> list[str]:
    """Return one line if any of the process's files was written after it started, and otherwise none."""
    started_at = _started_at(process) + CLOCK_TICK_S
    newer = [str(file) for file in files if os.path.isfile(file) and file.stat().st_mtime > started_at]
    if not newer and _program_was_replaced(process):
        newer = [process.exe()]
    if not newer:
        return []
    others = f" (and {count(len(newer) - 1, 'other file')})" if newer[1:] else ""
    return [f"process {process.pid} started before {newer[0]} was last written{others}"]


def with_earlier_stale_builds(stale: list[str], directory: Path) -> list[str]:
    """Add the stale builds of a resumed campaign's earlier sittings, since the trials that ran on them still count."""
    found = list(stale)
    for log in sorted(directory.glob(f"{EARLIER}/*/{FILE_NAME}")):
        with suppress(UsageError):  # A sitting that was killed before its log was whole ran no trial.
            for first in islice(Reader(log, content=False), 1):
                if isinstance(first, ev.RunStarted):
                    found += first.stale_builds
    return list(dict.fromkeys(found))


def _program_was_replaced(process: psutil.Process) -> bool:
    """Whether Linux shows that a running program's file is gone. An installer may give the new one an old mtime."""
    try:
        return os.readlink(f"/proc/{process.pid}/exe").endswith(" (deleted)")
    except OSError:
        return False


def _started_at(process: psutil.Process) -> float:
    """Return when a process started, in Unix time.

    psutil's own value rests on a boot time in whole seconds, which would make a binary that was built just before the
    start look stale.
    """
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + process.create_time() - psutil.boot_time()
    return process.create_time()
