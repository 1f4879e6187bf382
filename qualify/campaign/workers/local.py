"""Workers that are processes of this machine. They write their trials straight into the campaign's directory."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.context import ForkContext, SpawnContext
from typing import NamedTuple

import psutil

from qualify.base.jsonio import Json
from qualify.campaign.workers.messages import LeaseOrder, LeaseResult, LeaseTerms, Renew, Renewal
from qualify.campaign.workers.task import run_order

_to_campaign: Connection  # In a worker, its way back to the campaign.


def _context() -> ForkContext | SpawnContext:
    """Choose how to start workers: by forking on Linux, unless the program has chosen otherwise, or else by spawning.

    A fork has the imports done, which are the first second of any run, but only Linux's libraries are safe across one.
    A program with threads may have chosen not to be forked. A fork server would not do: its environment may be old.
    """
    may_fork = sys.platform == "linux" and multiprocessing.get_start_method(allow_none=True) in (None, "fork")
    return multiprocessing.get_context("fork") if may_fork else multiprocessing.get_context("spawn")


def _set_up_worker(pipe: Connection) -> None:
    """Make a new worker leave signals to the campaign, and die if the campaign does.

    The watchdog then ends the worker's children.
    """
    global _to_campaign
    _to_campaign = pipe
    gc.freeze()
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # A child would inherit SIG_IGN.
    threading.Thread(target=_die_with_the_campaign, daemon=True).start()


def _die_with_the_campaign() -> None:
    if campaign := multiprocessing.parent_process():
        campaign.join()
        os.kill(os.getpid(), signal.SIGKILL)


def _task(order: LeaseOrder) -> LeaseResult | None:
    return run_order(order, _exchange)


def _exchange(renewal: Renewal) -> LeaseTerms | None:
    """Send a renewal to the campaign, and wait for its answer."""
    _to_campaign.send(renewal)
    terms: LeaseTerms | None = _to_campaign.recv()
    return terms


class _WorkerProcess(NamedTuple):
    executor: ProcessPoolExecutor
    process: psutil.Process
    pipe: Connection


class LocalPool:
    """Worker processes of this machine, as a `Pool`.

    Each has an executor of its own, since one death breaks a whole `ProcessPoolExecutor`.
    """

    is_remote = False
    expected: Json = {}
    task = staticmethod(_task)

    def __init__(self) -> None:
        self._processes: dict[str, _WorkerProcess] = {}

    def add(self) -> None:
        """Start one more worker.

        Call it before the campaign's evidence is opened: SQLite must not be open across a fork.
        """
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            executor = ProcessPoolExecutor(1, _context(), _set_up_worker, (theirs,))
            pid = executor.submit(os.getpid).result()
        self._processes[f"process {pid}"] = _WorkerProcess(executor, psutil.Process(pid), ours)

    def listen(self, answer: Renew) -> None:
        loop = asyncio.get_running_loop()

        def serve(pipe: Connection) -> None:
            with suppress(EOFError, OSError, RuntimeError, CancelledError), pipe:
                while True:
                    pipe.send(asyncio.run_coroutine_threadsafe(answer(pipe.recv()), loop).result())

        for worker in self._processes.values():
            threading.Thread(target=serve, args=(worker.pipe,), daemon=True).start()

    def workers(self) -> Mapping[str, Executor]:
        return {name: worker.executor for name, worker in self._processes.items()}

    async def dismiss(self, name: str) -> None:
        if worker := self._processes.pop(name, None):
            with suppress(psutil.Error):
                worker.process.kill()
            await asyncio.to_thread(worker.executor.shutdown)

    async def aclose(self) -> None:
        await asyncio.gather(*map(self.dismiss, list(self._processes)))
