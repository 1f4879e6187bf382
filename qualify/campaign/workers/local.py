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
from qualify.campaign.workers.task import run_order
from qualify.campaign.workers.terms import LeaseOrder, LeaseResult, LeaseTerms, Renew, Renewal

_line: Connection  # In a worker, its way back to the campaign.


def _context() -> ForkContext | SpawnContext:
    """A fork has the imports done, which are the first second of any run. Only Linux's libraries are safe across one.

    A program with threads may have chosen not to be forked. A fork server would not do: its environment may be old.
    """
    may_fork = sys.platform == "linux" and multiprocessing.get_start_method(allow_none=True) in (None, "fork")
    return multiprocessing.get_context("fork") if may_fork else multiprocessing.get_context("spawn")


def _begin(line: Connection) -> None:
    """Signals are the campaign's to act on. If that is killed, so is the worker, and the watchdog ends its children."""
    global _line
    _line = line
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
    _line.send(renewal)
    terms: LeaseTerms | None = _line.recv()
    return terms


class _Process(NamedTuple):
    executor: ProcessPoolExecutor
    process: psutil.Process
    line: Connection


class LocalPool:
    """A pool for each process, since one death breaks a whole `ProcessPoolExecutor`."""

    is_remote = False
    expected: Json = {}
    task = staticmethod(_task)

    def __init__(self) -> None:
        self._processes: dict[str, _Process] = {}

    def add(self) -> None:
        """Before the campaign's evidence is opened: SQLite must not be open across a fork."""
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            executor = ProcessPoolExecutor(1, _context(), _begin, (theirs,))
            pid = executor.submit(os.getpid).result()
        self._processes[f"process {pid}"] = _Process(executor, psutil.Process(pid), ours)

    def listen(self, answer: Renew) -> None:
        loop = asyncio.get_running_loop()

        def serve(line: Connection) -> None:
            with suppress(EOFError, OSError, RuntimeError, CancelledError), line:
                while True:
                    line.send(asyncio.run_coroutine_threadsafe(answer(line.recv()), loop).result())

        for each in self._processes.values():
            threading.Thread(target=serve, args=(each.line,), daemon=True).start()

    def workers(self) -> Mapping[str, Executor]:
        return {name: each.executor for name, each in self._processes.items()}

    async def dismiss(self, name: str) -> None:
        if each := self._processes.pop(name, None):
            with suppress(psutil.Error):
                each.process.kill()
            await asyncio.to_thread(each.executor.shutdown)

    async def aclose(self) -> None:
        await asyncio.gather(*map(self.dismiss, list(self._processes)))
