"""A run from its first event to its seal. A run only records; judging comes after."""

import asyncio
import math
import os
import socket
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Protocol

import anyio
from starlette.types import ASGIApp, Receive, Scope, Send

from qualify.base.version import __version__
from qualify.evidence import FILE_NAME
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.gateway.server import Gateway
from qualify.run.description import JobDescription
from qualify.run.directory import RunDirectory
from qualify.run.fingerprint import SystemWatcher
from qualify.run.log import Log
from qualify.run.network import Listening
from qualify.run.services import SharedServices
from qualify.run.setup import Setup
from qualify.run.stale_builds import with_earlier_stale_builds
from qualify.run.supervisor import PROVOKED_VARIABLE, Progress, Supervisor

DRAIN_S = 5  # How long calls and turns that are in flight may take to finish.
_CANCEL_GRACE_S = 0.3  # How long what has been cancelled may take to end.


class Drainable(Protocol):
    """Something with work of its own in flight, such as a world's open turns."""

    def begin_closing(self) -> None:
        """Take on no new work."""

    async def drained(self) -> None:
        """Wait until the work in flight has finished."""

    def close(self) -> None:
        """Cut off whatever work is left."""


class Run:
    """A run that is going on: its journal, gateway, deadline, tasks and servers. A job's work is given this."""

    def __init__(
        self,
        setup: Setup,
        job: JobDescription,
        services: SharedServices,
        directory: RunDirectory,
        run_id: str,
        supervisor: Supervisor,
    ) -> None:
        self.setup = setup
        self.services = services
        self.directory = directory
        self.run_id = run_id
        self.supervisor = supervisor
        self.case = job.case
        self._job = job
        self.clock = setup.machine.clock
        self.chance = setup.machine.chance
        self.began = self.clock.monotonic() if supervisor.started is None else supervisor.started
        self.journal = setup.machine.journal(directory.path / FILE_NAME, self.elapsed_s, setup.redactor)
        self.gateway = Gateway(
            self.journal,
            services.budget_queue,
            redactor=setup.redactor,
            clock=self.clock,
            chance=self.chance,
            max_attempts=setup.options.max_attempts,
            is_overdue=self._is_overdue,
            rehearsal=setup.mode != "live",
            pacer=services.pacer,
        )
        self.log: Log | None = None
        self.drainables: list[Drainable] = []
        self.closers: list[Callable[[], Awaitable[list[str]]]] = []  # Each ends something and says what it left.
        self.started = self._first_event()
        self.first_events: Sequence[ev.Event] = ()  # The job's events that were recorded with the start.
        self.stopping: ev.RunStopping | None = None
        self._stopped = anyio.Event()
        self._drain = anyio.CancelScope()
        self._tasks: dict[asyncio.Task[None], anyio.CancelScope] = {}
        self._servers: list[Listening] = []
        self._gateway_origins: dict[bool, str] = {}  # By whether it is reached without a socket.
        self.drain_after_signal_s = 1.0
        self.finishes_on_signal = False  # For a server, whose work is to go on until it is told to stop.
        deadline = setup.options.deadline
        self._progress = Progress(
            max_attempts=setup.options.max_attempts,
            limit_usd=setup.limit_nanousd / NANO,
            deadline_at=None if deadline is None else self.began + deadline,
        )

    def elapsed_s(self) -> float:
        return self.clock.monotonic() - self.began

    def time_left_s(self) -> float:
        deadline = self.setup.options.deadline
        return math.inf if deadline is None else deadline - self.elapsed_s()

    def _is_overdue(self) -> bool:
        """Whether the deadline has passed. If so, stop the run now, so that the stop is recorded before its effects."""
        if overdue := self.time_left_s() <= 0:
            self.stop("deadline")
        return overdue

    def step(self, name: str, *, done: int = 0, total: int = 0) -> None:
        """Tell whoever follows the run what it is doing now."""
        self._progress.step, self._progress.done, self._progress.total = name, done, total
        self._show_progress()

    def stop(self, reason: ev.StopReason, *, signal: int | None = None, detail: str = "") -> None:
        """Stop admitting calls, and begin the shutdown. Only the first reason that is given is recorded."""
        if self.stopping is None:
            self.stopping = ev.RunStopping(reason=reason, signal=signal, detail=detail)
            self.journal.append(self.stopping)
            self.gateway.stop_admitting()
            for drainable in self.drainables:
                drainable.begin_closing()
            self._stopped.set()

    def lose_disk(self, problem: str) -> None:
        """Stop the run because a write failed. That also stops the spending of every run that shares the budget."""
        self.services.budget_queue.halt(f"the evidence could not be written: {problem}")
        self.stop("disk", detail=problem)

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]], *, shielded: bool = False) -> asyncio.Task[None]:
        """Start a task that may live until shutdown.

        If it raises, that is a bug in qualify, and the run ends saying so. Shutdown cancels it, unless it is `shielded`
        because a closer ends it.
        """
        scope = anyio.CancelScope()

        async def guarded() -> None:
            try:
                with scope, anyio.CancelScope(shield=shielded):
                    await work()
            except Exception as error:
                self._crashed(error)

        task = asyncio.create_task(guarded())
        self._tasks[task] = scope
        task.add_done_callback(self._tasks.pop)
        return task

    async def serve(self, app: ASGIApp, listener: socket.socket | None = None, *, in_process: bool = False) -> str:
        """Serve an app until shutdown, and return its URL.

        With `in_process`, no child needs it, so it may have no socket.
        """

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                await app(scope, receive, send)
            except Exception as error:
                self._crashed(error)

        direct = self.services.network.serve_directly(guarded) if in_process else None
        server = direct or await self.setup.machine.listen(guarded, listener)
        self._servers.append(server)
        return server.url

    async def gateway_origin(self, *, in_process: bool = False) -> str:
        """Return the gateway's URL, and start to serve it if this is the first use."""
        direct = in_process and self.services.network.is_direct
        if direct not in self._gateway_origins:
            self._gateway_origins[direct] = await self.serve(self.gateway, in_process=direct)
        return self._gateway_origins[direct]

    async def end_participants(self) -> None:
        """Let open turns finish and end every child, while the run and its gateway go on."""
        for drainable in self.drainables:
            drainable.begin_closing()
            with anyio.move_on_after(DRAIN_S):
                await drainable.drained()
            drainable.close()
        await asyncio.gather(*(close() for close in self.closers))

    async def execute(
        self,
        first_events: Callable[["Run"], Sequence[ev.Event]],
        work: Callable[["Run"], Awaitable[object]],
        watcher: SystemWatcher | None = None,
        on_start: Callable[[], None] = lambda: None,
    ) -> None:
        """Record the start, do the work, shut down and seal. Without a watcher, an outer run takes the fingerprint."""
        loop = asyncio.get_running_loop()

        def on_signal() -> None:
            loop.call_soon_threadsafe(self._interrupted)

        self.journal.on_failure = self.lose_disk
        self.journal.listeners.append(self._count_attempts)
        self.supervisor.on_signal.append(on_signal)
        try:
            if watcher:
                self.started.fingerprint = watcher.take()
                self.started.stale_builds = with_earlier_stale_builds(watcher.stale_builds(), self.directory.path)
            self.first_events = first_events(self)
            for event in (self.started, *self.first_events):
                self.journal.append(event)
            self.journal.flush()
            on_start()
            if self.supervisor.signal:
                self._interrupted()
            elif self.time_left_s() > 0 and not self.stopping:
                self.spawn(partial(self._work, work))
            with anyio.move_on_after(self.time_left_s() + 0.002):  # A timer may be a millisecond early.
                await self._stopped.wait()
            self.stop("deadline")
            leftovers = await self._shut_down()
            fingerprint = watcher.take(min(60, max(0, self.time_left_s()) + 1)) if watcher else None
        except Exception as error:
            self._crashed(error)
            leftovers, fingerprint = ["whatever the crash left"], None
        finally:
            self.supervisor.on_signal.remove(on_signal)
        interruption = None if self.finishes_on_signal else self.supervisor.signal
        self.journal.append(ev.RunEnded(leftovers=leftovers, signal=interruption, fingerprint=fingerprint))
        await self.journal.seal()

    def _interrupted(self) -> None:
        """Stop the run because of a signal."""
        if self.finishes_on_signal:
            self.stop("finished")
            return
        self.stop("signal", signal=self.supervisor.signal)
        self._drain_within(self.drain_after_signal_s)

    def _drain_within(self, seconds: float) -> None:
        """Bring forward the time at which shutdown stops waiting for work in flight."""
        self._drain.deadline = min(self._drain.deadline, asyncio.get_running_loop().time() + seconds)

    def _first_event(self) -> ev.RunStarted:
        options = self.setup.options
        route = self.setup.route.record()
        route["agents"] = {name: own.model for name, own in self.setup.agents.items()}
        if self.setup.rehearsal or self.setup.replay == "strict":
            route |= {"provider": "rehearsal" if self.setup.rehearsal else "replay", "base_url": None}
        return ev.RunStarted(
            run_id=self.run_id,
            job=self._job.rubric.name,
            mode=self.setup.mode,
            started_at=self.clock.unix() - self.elapsed_s(),
            version=__version__,
            plan=self._job.check_ids,
            limit_nanousd=self.setup.limit_nanousd,
            max_attempts=options.max_attempts,
            deadline_s=options.deadline,
            route=route,
            case_id=self.case.id,
            subject=self._job.subject,
            named_model=self._job.named_model,
            utc_offset_s=time.localtime(self.clock.unix()).tm_gmtoff,
            include_content=options.include_content,
            graded_on_content=self._job.graded_on_content,
            project=os.getcwd(),
            provoked=self._job.provoked or bool(os.environ.get(PROVOKED_VARIABLE)),
            shares_budget=self.services.shared,
        )

    async def _work(self, work: Callable[["Run"], Awaitable[object]]) -> None:
        await work(self)
        self.stop("finished" if self.time_left_s() > 0 else "deadline")

    async def _shut_down(self) -> list[str]:
        """End everything that the run started, and return what could not be ended.

        Every ending takes this one order, and every wait is bounded. Work in flight is drained first: an answer arrives
        before the last turn ends, so grading without the drain would make honest runs flaky.
        """
        self.step("shutting down")
        self._drain_within(min(DRAIN_S, self.time_left_s()))
        with self._drain:
            await self.gateway.drained()
            for drainable in self.drainables:
                await drainable.drained()
        self.gateway.cancel_calls("deadline" if self.time_left_s() <= 0 else "shutdown")
        for drainable in self.drainables:
            drainable.close()
        for scope in self._tasks.values():
            scope.cancel()
        with anyio.move_on_after(_CANCEL_GRACE_S):
            await self.gateway.drained()
        left = [item for items in await asyncio.gather(*(close() for close in self.closers)) for item in items]
        if self._tasks:
            await asyncio.wait(list(self._tasks), timeout=_CANCEL_GRACE_S)
        stuck = len(self._tasks) + sum(await asyncio.gather(*(server.close() for server in self._servers)))
        if stuck:
            left.append(f"{stuck} of the run's tasks")
        return left

    def _crashed(self, error: BaseException) -> None:
        """Record a bug in qualify, and stop the run."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        place = traceback.extract_tb(error.__traceback__)[-1]
        summary = f"{type(error).__name__} in {place.name}, line {place.lineno}"  # The message could hold content.
        self.journal.append(ev.Crashed(error=summary, traceback="".join(traceback.format_exception(error))))
        self.stop("bug")

    def _count_attempts(self, event: ev.Event) -> None:
        if isinstance(event, ev.CallEvent):
            if isinstance(event, ev.CallAdmitted):
                self._progress.attempts += 1
            self._show_progress()
        elif isinstance(event, ev.TrialEnded):
            self._progress.attempts += event.attempts

    def _show_progress(self) -> None:
        self._progress.committed_usd = self.services.budget_queue.budget.committed_nanousd / NANO
        self.supervisor.on_progress(self._progress)
