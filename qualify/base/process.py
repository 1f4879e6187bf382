"""A child's whole life: its environment, its output, and the end of everything that it started."""

import asyncio
import os
import shutil
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

import anyio
import psutil

from qualify.base import echo
from qualify.base.errors import UsageError
from qualify.base.text import Redactor, is_distinctive

TERM_GRACE_S = 0.5
OUTPUT_CAP_BYTES = 2**20
_LONGEST_LINE = 2**16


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


class Output:
    """Drains a pipe into a private file, keeping the start and the end of it within a cap."""

    def __init__(
        self, path: Path, redactor: Redactor, *, echo_fd: int | None = None, cap: int = OUTPUT_CAP_BYTES
    ) -> None:
        self.path = path
        self.last_line = ""
        self._redactor, self._echo_fd, self._room, self._tail_cap = redactor, echo_fd, cap // 2, cap // 2
        self._tail: deque[bytes] = deque()
        self._tail_bytes = self._dropped = 0
        self._thread: threading.Thread | None = None

    def start(self, pipe: IO[bytes]) -> None:
        file = open(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb", buffering=0)  # noqa: SIM115
        self._thread = threading.Thread(target=self._pump, args=(pipe, file), daemon=True)
        self._thread.start()

    async def finished(self) -> None:
        if self._thread:
            self._thread.join(0.002)
            if self._thread.is_alive():
                await anyio.to_thread.run_sync(self._thread.join, 0.3)
        if self._echo_fd is not None:
            echo.flush(0.05)

    def text(self) -> str:
        return self.path.read_text(errors="replace") if self.path.exists() else ""

    def _pump(self, pipe: IO[bytes], file: IO[bytes]) -> None:
        held = b""
        with pipe, file:
            while chunk := os.read(pipe.fileno(), _LONGEST_LINE):
                lines, newline, held = (held + chunk).rpartition(b"\n")  # Whole lines, so that no secret is split.
                self._keep(lines + newline, file)
                if len(held) > _LONGEST_LINE:
                    held = self._redactor.data(held)
                    self._keep(held[:-1024], file)
                    held = held[-1024:]
                if self._echo_fd is not None:
                    echo.echo(self._echo_fd, self._redactor.data(chunk))
            self._keep(held, file)
            with suppress(OSError):
                file.write(b"\n[%d bytes left out]\n" % self._dropped if self._dropped else b"")
                file.write(b"".join(self._tail))

    def _keep(self, data: bytes, file: IO[bytes]) -> None:
        data = self._redactor.data(data)
        if data.strip():
            self.last_line = data.rstrip().rpartition(b"\n")[2].decode(errors="replace")
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        with suppress(OSError):  # A full disk must not block the child.
            file.write(head)
        if rest:
            self._tail.append(rest)
            self._tail_bytes += len(rest)
        while self._tail_bytes > self._tail_cap:
            self._dropped += len(self._tail[0])
            self._tail_bytes -= len(self._tail.popleft())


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
