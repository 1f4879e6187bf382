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
from qualify.campaign.workers.messages import SILENCE_S, LeaseOrder, LeaseResult, LeaseTerms, Renew, Renewal
from qualify.campaign.workers.nanny import users_environment
from qualify.campaign.workers.task import run_order
from qualify.campaign.workers.vetting import own_version

CONNECT_S = 10
VET_S = 120
LOOK_EVERY_S = 0.5  # For workers that have come or gone.
_dask = cast(Any, distributed)  # It has no types.


def _functions_sent_by_value() -> tuple[Callable[..., Any], Callable[[], str]]:
    """Return a function that runs a pickled call, and one that says which qualify a worker has.

    They are nested so that Dask sends them whole. Then the scheduler needs no qualify, and a worker with any build can
    say which.
    """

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


_call_pickled, _version = _functions_sent_by_value()


class _PinnedExecutor(Executor):
    """Runs tasks on one Dask worker and no other."""

    def __init__(self, client: Any, address: str) -> None:
        self._executor: Executor = client.get_executor(workers=[address], allow_other_workers=False, pure=False)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._executor.submit(_call_pickled, pickle.dumps(partial(fn, *args, **kwargs)))


def _task(mailbox: str, order: LeaseOrder) -> LeaseResult | None:
    """Run an order on a worker. Renewals go to the queue named `mailbox`, and answers come in the task's own."""
    client = _dask.get_client()
    reply_queue = f"{mailbox}-{uuid.uuid4().hex}"
    to_campaign = _dask.Queue(mailbox, client)
    to_worker = _dask.Queue(reply_queue, client)

    def exchange(renewal: Renewal) -> LeaseTerms | None:
        try:
            to_campaign.put([reply_queue, pickle.dumps(renewal)], callback_timeout=4 * SILENCE_S)
            terms: LeaseTerms | None = pickle.loads(to_worker.get(SILENCE_S, callback_timeout=SILENCE_S + 1))
        except Exception:  # Whatever broke the line, the lease can't be renewed.
            return None
        return terms

    try:
        return run_order(order, exchange, users_environment())
    finally:
        to_campaign.close()
        to_worker.close()


async def join_cluster(
    address: str, expected: Json, objection: Callable[[], str], warn: Callable[[str], None]
) -> "ClusterPool":
    """Connect to a scheduler, and return its pool once every worker is vetted.

    `objection` is run on each worker, and says why that one can't be used. Raises UsageError if any can't.
    """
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
    """The vetted workers of a Dask cluster, as a `Pool`. Making one blocks until the first workers are vetted."""

    is_remote = True

    def __init__(
        self, client: Any, address: str, expected: Json, objection: Callable[[], str], warn: Callable[[str], None]
    ) -> None:
        self.expected = expected
        self._client = client
        self._objection = objection
        self._warn = warn
        self._vetted: dict[str, Executor] = {}  # Changed by several threads, so only ever read as a copy.
        self._seen: set[str] = set()
        self._closed = threading.Event()
        self._threads = ThreadPoolExecutor(32, "qualify-cluster")
        try:
            self._vet_first_workers(address)
        except BaseException:
            self._close()
            raise
        self._mailbox = _dask.Queue(client=self._client)
        self.task = partial(_task, self._mailbox.name)

    def _vet_first_workers(self, address: str) -> None:
        with suppress(TimeoutError):
            self._client.wait_for_workers(1, CONNECT_S)
        self._seen = set(self._client.nthreads())
        if not self._seen:
            raise UsageError(f"the scheduler at {address} has no worker: start one with: dask worker {address}")
        problems = [problem for problem in self._threads.map(self._vet, sorted(self._seen)) if problem]
        if len(problems) > 1:
            raise UsageError(f"{problems[0]} ({len(problems) - 1} more can't either)")
        if problems:
            raise UsageError(problems[0])

    def _vet(self, address: str) -> str:
        """Add a worker to the pool, or else return why it can't run this campaign."""

        def ask(*call: Any) -> str:
            return str(self._client.run(*call, workers=[address], callback_timeout=VET_S)[address])

        try:
            if (theirs := ask(_version)) != own_version():
                problem = f"it has qualify {theirs}, and this is {own_version()}" if theirs else "it has no qualify"
            else:
                problem = ask(_call_in_a_thread, pickle.dumps(self._objection))
        except Exception as error:
            problem = f"it did not answer ({type(error).__name__})"
        if problem:
            return f"worker {address} can't run this campaign: {problem}"
        self._vetted[address] = _PinnedExecutor(self._client, address)
        return ""

    def listen(self, answer: Renew) -> None:
        for target in (partial(self._answer_renewals, answer, asyncio.get_running_loop()), self._watch_workers):
            threading.Thread(target=target, daemon=True).start()

    def _answer_renewals(self, answer: Renew, loop: asyncio.AbstractEventLoop) -> None:
        def reply(reply_queue: str, pickled: bytes) -> None:
            terms = asyncio.run_coroutine_threadsafe(answer(pickle.loads(pickled)), loop).result()
            to_worker = _dask.Queue(reply_queue, self._client)
            to_worker.put(pickle.dumps(terms))
            to_worker.close()

        with suppress(Exception):  # The scheduler has gone, or the campaign has ended.
            while True:
                for message in (self._mailbox.get(), *self._mailbox.get(batch=True)):
                    self._threads.submit(reply, *message)

    def _watch_workers(self) -> None:
        """Keep the pool up to date as workers come and go. One that comes back is vetted anew."""
        with suppress(Exception):
            while not self._closed.wait(LOOK_EVERY_S):
                present = set(self._client.nthreads(callback_timeout=SILENCE_S))
                for address in self.workers().keys() - present:
                    del self._vetted[address]
                for address in present - self._seen:
                    self._threads.submit(self._vet_newcomer, address)
                self._seen = present
        self._vetted.clear()

    def _vet_newcomer(self, address: str) -> None:
        if problem := self._vet(address):
            self._warn(f"{problem}; it is left out")

    def workers(self) -> Mapping[str, Executor]:
        return self._vetted.copy()

    async def dismiss(self, name: str) -> None:
        """Do nothing: the worker hears that its lease is lost at its next renewal, if it makes one."""

    async def aclose(self) -> None:
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        self._closed.set()
        with suppress(Exception):
            self._client.close(timeout=2)
        self._threads.shutdown(wait=False, cancel_futures=True)


async def _call_in_a_thread(pickled: bytes) -> str:
    """Run a pickled call off the worker's loop, which must stay free to answer its scheduler.

    Planning imports for seconds.
    """
    return str(await asyncio.to_thread(_call_pickled, pickled))
