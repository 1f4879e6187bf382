"""The process that has a crew's libraries loaded, and forks for each run."""

import ctypes
import json
import os
import select
import signal
import socket
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from typing import Any, NoReturn

from .home import FIRST, IMPORTED_IN_EACH_RUN, WarmRun
from .learning import read_imports
from .preloading import Libraries, Unsafe, libraries_in

_LONGEST_LEARNING_S = 15  # Of a first run that goes on, as with a real model. Most imports are over by then.
_IDLE_S = 30  # With no run for this long, it exits. A worker on a cluster is never told that its campaign is over.
_POLL_S = 0.05
_MOST_TRIES = 3


class _Mark:
    """This process's mark, where others read it: in the environment that it was started with."""

    def __init__(self, name: str) -> None:
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_void_p
        self._address = getenv(name.encode()) - len(name) - 1
        self._length = len(name)

    def become(self, name: str) -> None:
        assert len(name) == self._length
        ctypes.memmove(self._address, name.encode(), self._length)


def fork_a_server(run: WarmRun) -> bool:
    """Start a server, apart from this run. Return False here, and True in each of its forks."""
    learner = os.getpid()
    with open(run.path("starting"), "w"):
        pass
    between = os.fork()
    if between:
        os.waitpid(between, 0)
        return False
    try:
        mark = _Mark(run.mark)
        mark.become(run.server_mark)
        os.setsid()
        _leave_the_runs_files()
        if os.fork():
            os._exit(0)
        _wait_for_the_first_run(run, learner)
        _Server(run, _import_what_is_safe(run), mark).serve_until_forked()
    except BaseException as error:
        _give_up(run, f"its server failed with {type(error).__name__}")
    return True


def _leave_the_runs_files() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    with tempfile.TemporaryFile() as printed:
        for source, number in ((nothing, 0), (printed.fileno(), 1), (nothing, 2)):
            os.dup2(source, number)
    os.close(nothing)
    tempfile.tempdir = None


def _is_alive(pid: int) -> bool:
    with suppress(OSError):
        os.kill(pid, 0)
        return True
    return False


def _is_wanted(run: WarmRun) -> bool:
    return _is_alive(run.owner) and os.path.isdir(run.home)


def _wait_for_the_first_run(run: WarmRun, learner: int) -> None:
    give_up = time.monotonic() + _LONGEST_LEARNING_S
    while _is_alive(learner) and time.monotonic() < give_up:
        time.sleep(_POLL_S / 5)
    if not _is_wanted(run):
        _exit(run)


def _import_what_is_safe(run: WarmRun) -> Libraries:
    """Import the libraries in a fork, and return there. If one is unsafe, try again with those that come before it."""
    imports = list(read_imports(run))
    libraries = libraries_in(imports, run)
    why = "it imports no installed library, or none outside a branch"
    for _ in range(_MOST_TRIES):
        if not libraries:
            break
        reading, writing = os.pipe()
        if not (trying := os.fork()):
            os.close(reading)
            os.setpgid(0, 0)
            try:
                loaded = Libraries(libraries, imports, run)
            except Unsafe as unsafe:
                os.write(writing, json.dumps([unsafe.step, str(unsafe)]).encode())
                os.killpg(0, signal.SIGKILL)  # With any process that a library started.
            os.write(writing, b"[]")
            os.close(writing)
            return loaded
        os.close(writing)
        while not select.select([reading], [], [], _POLL_S)[0]:
            if not _is_wanted(run):
                os.killpg(trying, signal.SIGKILL)
                _exit(run)
        told = os.read(reading, 2**16)
        if told == b"[]":
            os._exit(0)
        os.close(reading)
        os.ftruncate(1, 0)
        step, why = json.loads(told) if told else (0, "Python died while its libraries were imported")
        libraries = libraries[:step]
        run.explain(why + IMPORTED_IN_EACH_RUN)
    return _give_up(run, why)


def _give_up(run: WarmRun, why: str) -> NoReturn:
    run.explain(f"its runs are cold, since {why}")
    with suppress(OSError):
        os.unlink(run.path("starting"))
    os._exit(0)


def _exit(run: WarmRun) -> NoReturn:
    """Leave nothing behind. A later run starts a new server."""
    for suffix in ("socket", "starting", "why", "learnt"):
        with suppress(OSError):
            os.unlink(run.path(suffix))
    with suppress(OSError):
        os.unlink(os.path.join(run.home, FIRST))
    with suppress(OSError):
        os.rmdir(run.home)
    os._exit(0)


class _Server:
    """Forks for each Python that connects, and tells it how its fork ended."""

    def __init__(self, run: WarmRun, libraries: Libraries, mark: _Mark) -> None:
        self._run = run
        self._libraries = libraries
        self._mark = mark
        self._forks: dict[int, socket.socket] = {}  # The connection of each, by its pid.
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(run.path("starting") + "~")
        self._listener.listen(128)
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)

    def serve_until_forked(self) -> None:
        """Return only in a fork, which is then ready to run the crew."""
        run = self._run
        usual_handler = signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        os.rename(run.path("starting") + "~", run.path("socket"))
        os.unlink(run.path("starting"))
        last_used = time.monotonic()
        while self._forks or (_is_wanted(run) and time.monotonic() < last_used + _IDLE_S):
            ready = select.select([self._listener, self._woken, *self._forks.values()], [], [], _POLL_S * 2)[0]
            if ready:
                last_used = time.monotonic()
            if self._woken in ready:
                self._woken.recv(2**12)
            self._end_forks(ready)
            if self._listener in ready and self._fork_for(self._listener.accept()[0]):
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, usual_handler)
                for each in (self._listener, self._woken, self._waker, *self._forks.values()):
                    each.close()
                return
        _exit(run)

    def _end_forks(self, ready: list[socket.socket]) -> None:
        """Report each fork that has ended. One whose Python was killed is killed too."""
        for pid, connection in list(self._forks.items()):
            if connection in ready:
                os.kill(pid, signal.SIGKILL)
            ended, status = os.waitpid(pid, 0 if connection in ready else os.WNOHANG)
            if ended:
                with self._forks.pop(pid):
                    _tell(connection, code=os.waitstatus_to_exitcode(status))

    def _fork_for(self, connection: socket.socket) -> bool:
        """Answer one Python. Return True in its fork."""
        descriptors: list[int] = []
        try:
            descriptors = socket.recv_fds(connection, 1, 3)[1]
            with connection.makefile("rb") as lines:
                request = json.loads(lines.readline())
            if why := self._libraries.objection_to(request["variables"], request["tool_modules"]):
                _tell(connection, why=why)
            elif self._fork(connection, request, descriptors):
                return True
        except (OSError, ValueError):
            pass
        finally:
            for number in descriptors:
                os.close(number)
        if connection not in self._forks.values():
            connection.close()
        return False

    def _fork(self, connection: socket.socket, request: dict[str, Any], descriptors: list[int]) -> bool:
        may_begin, let_begin = os.pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pid = os.fork()
        if pid:
            os.close(may_begin)
            self._forks[pid] = connection
            _tell(connection, pid=pid)
            with open(let_begin, "wb", buffering=0) as pipe:
                pipe.write(connection.recv(1))
            return False
        try:
            os.close(let_begin)
            connection.close()
            self._mark.become(request["mark"])
            os.setsid()
            for number, descriptor in enumerate(descriptors):
                os.dup2(descriptor, number)
            self._libraries.renew(request["variables"])
            sys.argv[:] = request["arguments"]
            with open(may_begin, "rb") as told:
                if told.read(1):
                    return True
        except BaseException:
            os._exit(1)
        os._exit(1)


def _tell(connection: socket.socket, **message: object) -> None:
    with suppress(OSError):
        connection.sendall(json.dumps(message).encode() + b"\n")
