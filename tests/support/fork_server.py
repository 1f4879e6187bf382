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
from contextlib import suppress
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


def serve(requests):
    """Fork for each request, until the process that holds our stdin open has ended.

    A request is a channel and three standard streams. The channel gets the fork's pid, and then its exit code.
    """
    channels = {}  # By the pid of each fork that is running.
    exits, wake_up = socket.socketpair()
    wake_up.setblocking(False)
    signal.set_wakeup_fd(wake_up.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while sys.stdin not in (ready := select.select([requests, exits, sys.stdin], [], [])[0]):
        if exits in ready:
            exits.recv(4096)
            report_exits(channels)
        if requests in ready:
            descriptor, *streams = socket.recv_fds(requests, 1, 4)[1]
            channel = socket.socket(fileno=descriptor)
            with warnings.catch_warnings(action="ignore"):  # The journal's idle threads are made again in a fork.
                pid = os.fork()
            if pid == 0:
                run_command(channel, streams, [requests, exits, wake_up, *channels.values()])
            channels[pid] = channel
            for stream in streams:
                os.close(stream)


def report_exits(channels):
    """Send the exit code of each fork that has ended, and close its channel."""
    for pid in list(channels):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with channels.pop(pid) as channel, suppress(OSError):
                channel.sendall(NUMBER.pack(os.waitstatus_to_exitcode(status)))


def run_command(channel, streams, servers_sockets):
    """In a fork, let go of what is the server's, and run the command that the channel holds. It never returns."""
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for each in servers_sockets:
            each.close()
        with channel, channel.makefile("rb") as file:
            prepare_process(streams, **pickle.load(file))
            channel.sendall(NUMBER.pack(os.getpid()))
        main()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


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
