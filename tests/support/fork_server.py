"""A process that loads qualify once, and then forks a copy of itself for each command that a test runs.

Loading takes seconds and a short run a fraction of one. `forking.py` starts this server and sends it the commands.
"""

import gc
import os
import pickle
import pkgutil
import select
import signal
import socket
import struct
import sys
import tempfile
import traceback
import warnings
from importlib import import_module

import qualify
from qualify.cli import main
from tests.support import own_code

NUMBER = struct.Struct("i")  # How a pid or an exit code is sent.
# These run a program when imported, or import a large library that few commands need.
NOT_PRELOADED = ("__main__", "pytest_plugin", "cluster", "nanny")
FOR_INNER_PYTEST = ("pytest", "xdist.plugin")


def warm_up():
    """Import every module, and rehearse once to build what is made on first use: models, templates and prices."""
    for module in pkgutil.walk_packages(qualify.__path__, "qualify."):
        if module.name.rpartition(".")[2] not in NOT_PRELOADED:
            import_module(module.name)
    for name in FOR_INNER_PYTEST:
        import_module(name)
    own_code.fingerprint_once()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["QUALIFY_LEDGER"] = os.path.join(scratch, "ledger.db")
        qualify.handoff(rehearse=True)
        os.chdir("/")
    tempfile.tempdir = None  # Each command reads its own TMPDIR.


def received(requests):
    """Yield the descriptors of each request, until the process that holds our stdin open has ended."""
    while sys.stdin not in select.select([requests, sys.stdin], [], [])[0]:
        yield socket.recv_fds(requests, 1, 4)[1]


def serve(requests):
    """Fork for each request. A request is a channel and three standard streams."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So that no fork has to be waited for.
    for descriptors in received(requests):
        with warnings.catch_warnings(action="ignore"):  # The journal's idle threads are made again in a fork.
            pid = os.fork()
        if pid == 0:
            try:
                requests.close()
                run_and_report(socket.socket(fileno=descriptors[0]), descriptors[1:])
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)


def run_and_report(channel, streams):
    """Run the command that the channel holds in a child. The channel gets the child's pid, and then its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if (pid := os.fork()) == 0:
        with channel, channel.makefile("rb") as file:
            prepare_process(streams, **pickle.load(file))
            channel.sendall(NUMBER.pack(os.getpid()))
        main()
    for descriptor in streams:
        os.close(descriptor)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    channel.sendall(NUMBER.pack(code))


def prepare_process(streams, arguments, env, cwd, preexec_fn, start_new_session):
    """Make this process what `subprocess.Popen` would have started with these options."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    # Python chose the old streams' buffering for the server's descriptors.
    sys.stdin = open(0, errors=sys.stdin.errors, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", errors=sys.stdout.errors, closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors=sys.stderr.errors, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    if start_new_session:
        os.setsid()
    if preexec_fn:
        preexec_fn()
    sys.argv = ["qualify", *arguments]


if __name__ == "__main__":
    gc.disable()
    warm_up()
    gc.freeze()  # A fork that scanned the server's objects would copy all their memory.
    gc.enable()
    serve(socket.socket(fileno=int(sys.argv[1])))
