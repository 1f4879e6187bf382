"""Workers of a Dask cluster. Renewals travel in Dask's own queues, and each task is pinned to a vetted worker."""

import asyncio
import logging
import pickle
import threading
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, cast

import anyio
import distributed

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import one_line
from qualify.campaign.workers.nanny import users_environment
from qualify.campaign.workers.task import run_order
from qualify.campaign.workers.terms import SILENCE_S, LeaseOrder, LeaseResult, LeaseTerms, Renew, Renewal
from qualify.campaign.workers.vetting import own_version

CONNECT_S, VET_S, LOOK_EVERY_S = 10, 120, 0.5
_dask = cast(Any, distributed)  # It has no types.


def _by_value() -> tuple[Callable[..., Any], Callable[[], str]]:
    """Nested functions are sent whole, so the scheduler needs no qualify, and a worker with any can say which."""

    def call(pickled: bytes) -> Any:
        return pickle.loads(pickled)()

    def version() -> str:
        try:
            from qualify.base.version import __version__
        except ImportError:
            return ""
        try:
            from qualify.campaign.workers.vetting import own_version
        except ImportError:
            return __version__
        return own_version()

    return call, version


_call, _version = _by_value()


class _OneWorker(Executor):
    def __init__(self, client: Any, address: str) -> None:
        self._executor: Executor = client.get_executor(workers=[address], allow_other_workers=False, pure=False)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._executor.submit(_call, pickle.dumps(partial(fn, *args, **kwargs)))


def _task(mailbox: str, order: LeaseOrder) -> LeaseResult | None:
    client, own = _dask.get_client(), f"{mailbox}-{uuid.uuid4().hex}"
    up, down = _dask.Queue(mailbox, client), _dask.Queue(own, client)

    def exchange(renewal: Renewal) -> LeaseTerms | None:
        try:
            up.put([own, pickle.dumps(renewal)], callback_timeout=4 * SILENCE_S)
            terms: LeaseTerms | None = pickle.loads(down.get(SILENCE_S, callback_timeout=SILENCE_S + 1))
        except Exception:  # Whatever broke the line, the lease can't be renewed.
            return None
        return terms

    try:
        return run_order(order, exchange, users_environment())
    finally:
        up.close()
        down.close()


async def join_cluster(
    address: str, expected: Json, objection: Callable[[], str], warn: Callable[[str], None]
) -> "ClusterPool":
    """Once every worker is vetted. `objection` is run on each."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # What matters is said in one line.
    connect = partial(_dask.Client, address, timeout=CONNECT_S, set_as_default=False, name="qualify")
    try:
        with anyio.fail_after(CONNECT_S + 1):  # Dask would wait for ever on a port that is open and silent.
            client = await anyio.to_thread.run_sync(connect, abandon_on_cancel=True)
    except (OSError, ValueError, RuntimeError) as error:
        why = one_line(str(error), 200) or "something listens there, and is silent"
        raise UsageError(f"--scheduler {address}: no Dask scheduler answers ({why})") from None
    return await anyio.to_thread.run_sync(
        ClusterPool, client, address, expected, objection, warn, abandon_on_cancel=True
    )


class ClusterPool:
    is_remote = True

    def __init__(
        self, client: Any, address: str, expected: Json, objection: Callable[[], str], warn: Callable[[str], None]
    ) -> None:
        self._client, self.expected, self._objection, self._warn = client, expected, objection, warn
        self._vetted: dict[str, Executor] = {}  # Changed by several threads, so only ever read as a copy.
        self._seen: set[str] = set()
        self._closed, self._threads = threading.Event(), ThreadPoolExecutor(32, "qualify-cluster")
        try:
            self._gather(address)
        except BaseException:
            self._close()
            raise
        self._mailbox = _dask.Queue(client=self._client)
        self.task = partial(_task, self._mailbox.name)

    def _gather(self, address: str) -> None:
        with suppress(TimeoutError):
            self._client.wait_for_workers(1, CONNECT_S)
        self._seen = set(self._client.nthreads())
        if not self._seen:
            raise UsageError(f"the scheduler at {address} has no worker: start one with: dask worker {address}")
        if problems := list(filter(None, self._threads.map(self._vet, sorted(self._seen)))):
            raise UsageError(problems[0] + f" ({len(problems) - 1} more can't either)" * (len(problems) > 1))

    def _vet(self, address: str) -> str:
        def ask(*call: Any) -> str:
            return str(self._client.run(*call, workers=[address], callback_timeout=VET_S)[address])

        try:
            if (theirs := ask(_version)) != own_version():
                problem = f"it has qualify {theirs}, and this is {own_version()}" if theirs else "it has no qualify"
            else:
                problem = ask(_off_the_loop, pickle.dumps(self._objection))
        except Exception as error:
            problem = f"it did not answer ({type(error).__name__})"
        if not problem:
            self._vetted[address] = _OneWorker(self._client, address)
        return problem and f"worker {address} can't run this campaign: {problem}"

    def listen(self, answer: Renew) -> None:
        for target in (partial(self._serve, answer, asyncio.get_running_loop()), self._watch):
            threading.Thread(target=target, daemon=True).start()

    def _serve(self, answer: Renew, loop: asyncio.AbstractEventLoop) -> None:
        def reply(own: str, pickled: bytes) -> None:
            terms = asyncio.run_coroutine_threadsafe(answer(pickle.loads(pickled)), loop).result()
            down = _dask.Queue(own, self._client)
            down.put(pickle.dumps(terms))
            down.close()

        with suppress(Exception):  # The scheduler has gone, or the campaign has ended.
            while True:
                for message in (self._mailbox.get(), *self._mailbox.get(batch=True)):
                    self._threads.submit(reply, *message)

    def _watch(self) -> None:
        """Workers may come and go. One that comes back at the same address is vetted anew."""
        with suppress(Exception):
            while not self._closed.wait(LOOK_EVERY_S):
                present = set(self._client.nthreads(callback_timeout=SILENCE_S))
                for address in self.workers().keys() - present:
                    del self._vetted[address]
                for address in present - self._seen:
                    self._threads.submit(self._admit, address)
                self._seen = present
        self._vetted.clear()

    def _admit(self, address: str) -> None:
        if problem := self._vet(address):
            self._warn(f"{problem}; it is left out")

    def workers(self) -> Mapping[str, Executor]:
        return self._vetted.copy()

    async def dismiss(self, name: str) -> None:
        """It hears at its next renewal, if it makes one."""

    async def aclose(self) -> None:
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        self._closed.set()
        with suppress(Exception):
            self._client.close(timeout=2)
        self._threads.shutdown(wait=False, cancel_futures=True)


async def _off_the_loop(pickled: bytes) -> str:
    """Planning imports for seconds, and a worker's loop must stay free to answer its scheduler."""
    return str(await asyncio.to_thread(_call, pickled))
