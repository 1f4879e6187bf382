"""Runs whose clock is the test's, so that no test waits out a deadline."""

import asyncio
import itertools
import selectors
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from random import Random

from qualify.base.clock import Clock
from qualify.evidence import Journal
from qualify.run.execution import execute_run
from qualify.run.machine import Machine
from qualify.run.network import DirectNetwork

EPOCH = 1_800_000_000


class WarpLoop(asyncio.SelectorEventLoop):
    """Real time, plus whatever is skipped. For runs with real sockets and processes."""

    def __init__(self, selector=None):
        super().__init__(selector)
        self.skipped = 0.0

    def time(self):
        return time.monotonic() + self.skipped

    def skip(self, seconds):
        """Move the clock forward. It may be called from any thread."""

        def jump():
            self.skipped += seconds

        self.call_soon_threadsafe(jump)


class VirtualLoop(WarpLoop):
    """Time passes only when nothing can run, and then jumps to the next timer."""

    def __init__(self):
        loop = self

        class Jumping(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "the run waits for something that can never happen"
                loop.skipped += timeout
                return super().select(0)

        super().__init__(Jumping())

    def time(self):
        return self.skipped

    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


def on_loop(loop, setup, job, **parts):
    """Run a job on this loop and by its clock. `parts` replace those of the Machine."""
    machine = Machine(Clock(loop.time, lambda: EPOCH + loop.skipped), **parts)
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(execute_run(replace(setup, machine=machine), job(machine) if callable(job) else job))


def simulate(setup, job, seed=0):
    """Run a job with no socket, no thread and no real time."""
    return on_loop(VirtualLoop(), setup, job, chance=Random(seed), network=DirectNetwork)


def warped(setup, job, *skips):
    """Run a job in real time, but skip ahead at chosen events.

    Each skip is a kind of event, a test for it, and the seconds that pass as soon as the first such is recorded.
    """
    loop, due = WarpLoop(), list(skips)

    def listen(event):
        if due and isinstance(event, due[0][0]) and due[0][1](event):
            loop.call_later(0.01, loop.skip, due.pop(0)[2])  # Once the timers that the event leads to are set.

    def journal(*arguments, **options):
        opened = Journal(*arguments, **options)
        opened.listeners.append(listen)
        return opened

    return on_loop(loop, setup, job, journal=journal)


class Slow:
    """An upstream that takes `delay_s(number)` over each call before it asks another, or gives a 429."""

    def __init__(self, inner, delay_s, refusal=lambda number: None):
        self._inner, self._delay_s, self._refusal, self._numbers = inner, delay_s, refusal, itertools.count(1)

    @asynccontextmanager
    async def open(self, request):
        await asyncio.sleep(self._delay_s(number := next(self._numbers)))
        async with self._inner.open(request) as incoming:
            headers = self._refusal(number)
            yield incoming._replace(status=429, headers=headers) if headers else incoming

    async def close(self):
        pass
