"""A child's whole life: its environment, and the end of everything that it started."""

import asyncio
import fnmatch
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

import anyio

from qualify.base.errors import UsageError
from qualify.base.family import MARK_PREFIX, POLL_S, ProcessFamily
from qualify.base.output import Output
from qualify.base.redaction import is_distinctive
from qualify.base.watchdog import WATCHDOG


@lru_cache(8)
def _any_of(globs: tuple[str, ...]) -> re.Pattern[str]:
    """One pattern for all the globs, since each child's every variable is held against some dozens of them."""
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


def is_withheld(name: str, value: str, secrets: Sequence[str], left_out: Sequence[str]) -> bool:
    """Whether a variable fits a pattern of `left_out` or holds a secret, so that no child may have its value."""
    if _any_of(tuple(left_out)).match(name):
        return True
    return any(secret in value and is_distinctive(secret) for secret in secrets)


def environment(
    secrets: Sequence[str],
    left_out: Sequence[str],
    added: Mapping[str, str],
    inherited: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return a child's environment: the inherited one without what is withheld, plus `added`.

    It inherits from this process unless `inherited` is given.
    """
    users = os.environ if inherited is None else inherited
    kept = {name: value for name, value in users.items() if not is_withheld(name, value, secrets, left_out)}
    # A client that obeyed the user's proxy could not reach the gateway on loopback.
    direct = kept.get("no_proxy") or kept.get("NO_PROXY")
    if direct != "*" and any(name.lower() in ("http_proxy", "all_proxy") for name in kept):
        kept["no_proxy"] = kept["NO_PROXY"] = ",".join(filter(None, [direct, "127.0.0.1"]))
    return {**kept, **added}


def require_program(argv: Sequence[str], folder: Path | None = None) -> None:
    """Raise UsageError unless the command's program can be run. A relative path is taken from `folder`."""
    if not argv or not argv[0]:
        raise UsageError("give the command to run after --")
    if not shutil.which(str(folder / argv[0]) if folder and os.sep in argv[0] else argv[0]):
        raise UsageError(f"can't run {argv[0]!r}: it is not found, or not executable")


def describe_exit(code: int | None) -> str:
    """Word an exit code so that it can follow "the command"."""
    if code is None:
        return "did not run to an end"
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code}"


class Child:
    """A running child process that can be ended together with all its descendants.

    It has a session of its own, and a mark in its environment finds the descendants that leave that session.
    """

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        *,
        stdout: Output | int | None,
        stderr: Output | int | None,
        stdin: int | IO[bytes] | None = subprocess.DEVNULL,
        cwd: Path | None = None,
    ) -> None:
        self._mark = f"{MARK_PREFIX}{os.urandom(4).hex().upper()}"
        WATCHDOG.expect(self._mark, env)
        try:
            self._process = subprocess.Popen(
                argv,
                env={**env, self._mark: "1"},
                cwd=cwd,
                stdin=stdin,
                stdout=subprocess.PIPE if isinstance(stdout, Output) else stdout,
                stderr=subprocess.PIPE if isinstance(stderr, Output) else stderr,
                start_new_session=True,
            )
        except BaseException:
            WATCHDOG.forget(self._mark)
            raise
        self.pid = self._process.pid
        WATCHDOG.watch(self._mark, self.pid)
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
        """Set `exited` when the process exits.

        The end of its pipes is no sign, since a grandchild may hold them open.
        """
        self._process.wait()
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(self.exited.set)

    async def end(self) -> list[int]:
        """End the child and its descendants, with TERM and then KILL. Return the pids that are still there."""
        family = ProcessFamily([self.pid], [self._mark])
        for _ in family.end_in_steps():
            await anyio.sleep(POLL_S)
        WATCHDOG.forget(self._mark)
        with anyio.move_on_after(0.1):
            await self.exited.wait()
        for output in self._outputs:
            await output.finished()
        return sorted(process.pid for process in family.living)
