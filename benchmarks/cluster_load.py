"""What each trial on a Dask cluster costs the parts that there is only one of: python benchmarks/cluster_load.py"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from measuring import QUALIFY
from speed import forget_settings, serving

FEW, MANY = 200, 2200  # The difference leaves start-up out.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments: str) -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    with tempfile.TemporaryDirectory() as home, psutil.Popen(command, cwd=home, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def campaign(folder: Path, url: str, address: str, scheduler: psutil.Process, trials: int) -> dict[str, float]:
    run, before = folder / str(trials), sum(scheduler.cpu_times()[:2])
    flags = ["--base-url", url, "--scheduler", address, "--trials", trials, "--budget-usd", 5, "--directory", run]
    argv = [*QUALIFY, "handoff", *map(str, flags), "--ledger", str(folder / "ledger.db")]
    _, status, usage = os.wait4(os.posix_spawn(argv[0], argv, os.environ), 0)
    if status:
        sys.exit(f"the campaign of {trials} trials was not ok")
    return {
        "ms of the campaign's processor": 1000 * (usage.ru_utime + usage.ru_stime),
        "ms of the scheduler's processor": 1000 * (sum(scheduler.cpu_times()[:2]) - before),
        "KB of evidence": sum(path.stat().st_size for path in run.rglob("evidence.db")) / 1000,
    }


def main() -> None:
    forget_settings()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url, file = stack.enter_context(serving("instant_upstream.py")), folder / "scheduler.json"
        scheduler = stack.enter_context(dask("scheduler", "--port", "0", "--scheduler-file", str(file)))
        for _ in range(2):
            stack.enter_context(dask("worker", "--scheduler-file", str(file), "--no-nanny", "--nthreads", "1"))
        time.sleep(10)  # For all three to start.
        address = json.loads(file.read_text())["address"]
        few, many = (campaign(folder, url, address, scheduler, trials) for trials in (FEW, MANY))
    for name in few:
        print(f"{(many[name] - few[name]) / (MANY - FEW):.1f} {name} for each trial")


if __name__ == "__main__":
    main()
