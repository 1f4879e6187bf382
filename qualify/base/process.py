"""A child's whole life: its environment, and the end of everything that it started."""

import asyncio
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import anyio
import psutil

from qualify.base.errors import UsageError
from qualify.base.output import Output
from qualify.base.redaction import is_distinctive

TERM_GRACE_S = 0.5


def environment(secrets: Sequence[str], left_out: Sequence[str], added: Mapping[str, str]) -> dict[str, str]:
    """The user's environment, less the variables that fit a pattern of `left_out` or that hold a secret."""
    secrets = list(filter(is_distinctive, secrets))
    kept = {
        name: value
        for name, value in os.environ.items()
        if not any(fnmatchcase(name, pattern) for pattern in left_out)
        and not any(secret in value for secret in secrets)
    }
    direct = kept.get("no_proxy") or kept.get("NO_PROXY")
    if direct != "*" and any(name.lower() in ("http_proxy", "all_proxy") for name in kept):
        kept["no_proxy"] = kept["NO_PROXY"] = ",".join(filter(None, [direct, "127.0.0.1"]))
    return {**kept, **added}


def require_program(argv: Sequence[str], folder: Path | None = None) -> None:
    if not argv or not argv[0]:
        raise UsageError("give the command to run after --")
    if not shutil.which(str(folder / argv[0]) if folder and os.sep in argv[0] else argv[0]):
        raise UsageError(f"can't run {argv[0]!r}: it is not found, or not executable")


def describe_exit(code: int | None) -> str:
    if code is None or code >= 0:
        return "did not run to an end" if code is None else f"exited with code {code}"
    return f"was killed by signal {-code}"


class Child:
    """Runs in a session of its own. A mark in its environment finds descendants that leave the process group."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        *,
        stdout: Output | int | None,
        stderr: Output | int | None,
        keep_stdin: bool = False,
        cwd: Path | None = None,
    ) -> None:
        self._mark = f"QUALIFY_CHILD_{os.urandom(4).hex().upper()}"
        self._process = subprocess.Popen(
            argv,
            env={**env, self._mark: "1"},
            cwd=cwd,
            stdin=None if keep_stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE if isinstance(stdout, Output) else stdout,
            stderr=subprocess.PIPE if isinstance(stderr, Output) else stderr,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self._outputs = []
        for output, pipe in ((stdout, self._process.stdout), (stderr, self._process.stderr)):
            if isinstance(output, Output) and pipe:
                output.start(pipe)
                self._outputs.append(output)
        self.exited = anyio.Event()
        threading.Thread(target=self._reap, args=(asyncio.get_running_loop(),), daemon=True).start()

    @property
    def code(self) -> int | None:
        return self._process.returncode

    def _reap(self, loop: asyncio.AbstractEventLoop) -> None:
        """Its exit, not the end of its pipes, which a grandchild may hold open."""
        self._process.wait()
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(self.exited.set)

    async def end(self) -> list[int]:
        """TERM, half a second, KILL. Returns the pids that are still there."""
        family = self._family()
        for number in (signal.SIGTERM, signal.SIGKILL):
            give_up, told = anyio.current_time() + TERM_GRACE_S, set[int]()
            while family and anyio.current_time() < give_up:
                for pid in set(family) - told:
                    with suppress(OSError):
                        os.kill(pid, number)
                told |= set(family)
                await anyio.sleep(0.01)  # There is no event for the death of a process that is not our child.
                family = self._family()
        with anyio.move_on_after(0.1):
            await self.exited.wait()
        for output in self._outputs:
            await output.finished()
        return family

    def _family(self) -> list[int]:
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                session = os.getsid(pid)
                if session and (session == self.pid or self._mark in psutil.Process(pid).environ()):
                    found += [pid] if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE else []
        return found
