"""Running the command in a process that is forked from `fork_server.py`, which has qualify already loaded."""

import atexit
import os
import pickle
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support.fork_server import NUMBER

SERVER_VARIABLE = "QUALIFY_TEST_FORK_SERVER"
_SHARED_SERVER = os.environ.get(SERVER_VARIABLE)
_SUPPORTED_OPTIONS = {"stdin", "stdout", "stderr", "env", "cwd", "preexec_fn", "start_new_session"}


def _startup_variables(environment):
    """Return the variables that a process reads only once, so that a fork would not see a change in them."""
    prefixes = ("PYTHON", "LANG", "LC_", "TZ", "SSL_")
    return {name: value for name, value in environment.items() if name.startswith(prefixes)}


_SERVER_VARIABLES = _startup_variables(os.environ)


def can_fork(options):
    """Whether a fork can stand for the process that `subprocess.Popen` would start with these options."""
    try:
        pickle.dumps(options.get("preexec_fn"))
    except (pickle.PicklingError, AttributeError):  # A local function. A `partial` can be sent.
        return False
    environment = options.get("env") or os.environ
    return options.keys() <= _SUPPORTED_OPTIONS and _startup_variables(environment) == _SERVER_VARIABLES


def start_server():
    """Start a fork server that lives as long as this process, and return the path of its socket."""
    folder = tempfile.mkdtemp(dir="/tmp")  # A socket's path must be short.
    path = os.path.join(folder, "forks")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as requests:
        requests.bind(path)
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.fork_server", str(requests.fileno())],
            cwd=Path(__file__).parents[2],
            env=_SERVER_VARIABLES | {"PATH": os.defpath},
            stdin=subprocess.PIPE,
            pass_fds=[requests.fileno()],
        )

    @atexit.register
    def stop():
        with process:
            process.kill()
        shutil.rmtree(folder)

    return path


@cache
def _server_path():
    """Return the socket of the server that all of xdist's workers share, or else start one."""
    return _SHARED_SERVER or start_server()


def _request_fork(descriptors):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.connect(_server_path())
        socket.send_fds(server, [b"."], descriptors)


class ForkedCommand(subprocess.Popen):
    """A `Popen` of qualify with these arguments. The process is not our child, so the server reports its exit."""

    def __init__(self, arguments, start_new_session=False, **options):
        self._new_session = start_new_session
        super().__init__(arguments, **options)

    def _execute_child(self, arguments, _executable, preexec_fn, _close_fds, _pass_fds, cwd, env, *rest):
        """Replace the step of `Popen` that starts the process, once it has made the pipes."""
        pipe_ends = rest[3:9]
        stdin, _, _, stdout, _, stderr = pipe_ends
        streams = [number if end == -1 else end for number, end in enumerate([stdin, stdout, stderr])]
        command = {
            "arguments": arguments,
            "env": dict(os.environ if env is None else env),
            "cwd": os.path.abspath(cwd or "."),
            "preexec_fn": preexec_fn,
            "start_new_session": self._new_session,
        }
        self._channel, theirs = socket.socketpair()
        with theirs:
            _request_fork([theirs.fileno(), *streams])
        self._close_pipe_fds(*pipe_ends)
        self._channel.sendall(pickle.dumps(command))
        self.pid = self._receive_number()
        assert self.pid > 1, "the fork failed before it could run the command"

    def _receive_number(self):
        return NUMBER.unpack(self._channel.recv(NUMBER.size, socket.MSG_WAITALL))[0]

    def _exit_code_within(self, timeout_s):
        if self.returncode is None and select.select([self._channel], [], [], timeout_s)[0]:
            with self._channel:
                self.returncode = self._receive_number()
        return self.returncode

    def poll(self):
        return self._exit_code_within(0)

    def wait(self, timeout=None):
        if self._exit_code_within(None if timeout is None else max(timeout, 0)) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode
