"""One loop for every process of qualify's: a virtual clock, and an order that no memory address has a say in."""

import asyncio
import itertools
from collections import deque
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context

from anyio._backends._asyncio import _task_states

from tests.support.clock import VirtualLoop

MOST_SYNC_S = 0.02
_MOST_PASSES = 100_000


class Killed(BaseException):
    """Raised in a dead process that tries to write."""


class Node:
    """One of qualify's processes, with its children. Nothing of it runs while it is frozen, or once it is dead."""

    def __init__(self, disk, before_write=lambda: None):
        self.disk, self.before_write = disk, before_write
        self.is_dead, self.is_frozen, self.parked = False, False, []
        self.descriptors, self.databases = {}, {}  # Those that it has open, with their paths.

    def context(self):
        context = Context()
        context.run(NODE.set, self)
        return context

    def start(self, coroutine):
        return asyncio.get_running_loop().create_task(coroutine, context=self.context())

    def freeze(self, seconds):
        loop, self.is_frozen = asyncio.get_running_loop(), True

        def thaw():
            self.is_frozen = False
            loop._ready.extend(self.parked)
            self.parked = []

        loop.call_later(seconds, thaw, context=Context())


NODE: ContextVar[Node | None] = ContextVar("node", default=None)


class _Ready(deque):
    """The callbacks that are due."""

    def popleft(self):
        handle = deque.popleft(self)
        node = None if handle._cancelled else handle._context.get(NODE)
        if node and (node.is_dead or node.is_frozen):
            node.parked.append(handle)
            return _SKIPPED
        return handle


class _SKIPPED:
    _cancelled = True


class _Task(asyncio.Task):
    """anyio and asyncio keep tasks in sets, and cancel them in the set's order."""

    def __init__(self, number, coroutine, *, loop, context=None):
        self._number, self.context = number, copy_context() if context is None else context
        self.node = self.context.get(NODE)
        super().__init__(coroutine, loop=loop, context=self.context)

    def __hash__(self):
        return self._number


class Loop(VirtualLoop):
    def __init__(self, chance, now_s):
        super().__init__()
        self.skipped, self.errors, self._chance, self._passes = now_s, [], chance, 0
        self._ready, self._tasks = _Ready(), []
        self._selector.select = self._jump
        numbers = itertools.count()

        def new_task(loop, coroutine, context=None, **_):
            self._tasks.append(_Task(next(numbers), coroutine, loop=loop, context=context))
            return self._tasks[-1]

        self.set_task_factory(new_task)
        self.set_exception_handler(lambda _, context: self.errors.append(context))

    def _jump(self, timeout):
        self._passes += 1
        assert timeout is not None, "the run waits for something that can never happen"
        assert self._passes < _MOST_PASSES, "the run does not end"
        self.skipped += timeout
        return ()

    def _make_self_pipe(self):
        """There is no other thread to be woken by."""

    _close_self_pipe = _write_to_self = _make_self_pipe

    def run_in_executor(self, executor, function, *arguments):
        """The disk takes its time, and other tasks run meanwhile."""
        future = self.create_future()

        def finish():
            done = VirtualLoop.run_in_executor(self, executor, function, *arguments)
            error = done.exception()
            if not future.done():
                future.set_exception(error) if error else future.set_result(done.result())

        self.call_later(self._chance.uniform(0, MOST_SYNC_S), finish)
        return future

    def check(self):
        """That no living process left a task behind, or an error that nothing dealt with."""
        living = [task for task in self._tasks if not (task.node and task.node.is_dead)]
        left = [task.get_coro().__qualname__ for task in living if not task.done()]
        assert not left, f"tasks outlived the run: {left}"
        for task in living:
            if task._log_traceback:
                raise task.exception()
        for context in self.errors:
            if not isinstance(context.get("exception"), Killed):
                raise AssertionError(context["message"]) from context.get("exception")

    def close(self):
        """What was cut off is unwound now, and not by the garbage collector in the middle of another seed."""
        for task in self._tasks:
            with suppress(BaseException):
                while not task.done():
                    task.context.run(task.get_coro().throw, Killed())
            _task_states.pop(task, None)  # anyio would keep one that never left its cancel scopes.
        self._tasks.clear()
        super().close()

    async def _refuse(self, *arguments, **options):
        raise AssertionError("a simulation has no network")

    getaddrinfo = create_connection = create_server = sock_connect = _refuse
