"""The warm servers of one campaign: where they are, waiting for them, and ending them."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from qualify.base.family import MARK_PREFIX, POLL_S, ProcessFamily
from qualify.observer.warm.home import FIRST, LOST, NOT_WARMED, VARIABLE, WARM
from qualify.warm.events import CrewStarted

_LONGEST_WAIT_S = 60  # For a server, before a run starts cold.
_LONGEST_FIRST_START_S = 15  # For the first run to start a Python.
_NO_PYTHON = "its runs are cold, since it starts no Python that qualify can warm"


@dataclass(frozen=True)
class WarmHome:
    """It can be pickled. Each machine of a cluster makes its own folder of this name."""

    name: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def _folder(self) -> Path:
        return Path(tempfile.gettempdir(), f"qualify-warm-{self.name}")

    @property
    def _server_mark(self) -> str:
        return MARK_PREFIX + self.name[:8].upper()

    async def wait_for_a_server(self, is_interrupted: Callable[[], object]) -> bool:
        """Wait while the first run goes on, and while a server starts. Return whether the caller is the first run.

        This comes before a run's clock starts. Raises OSError if the folder can't be made.
        """
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if self._folder.stat().st_uid != os.geteuid():
            raise PermissionError(f"{self._folder} belongs to another user")
        with suppress(FileExistsError):
            (self._folder / FIRST).touch(exist_ok=False)
            return True
        with anyio.move_on_after(_LONGEST_WAIT_S):
            while self._is_starting() and not is_interrupted():
                await anyio.sleep(POLL_S * 2)  # Servers are no children of this process.
        return False

    def _is_starting(self) -> bool:
        with suppress(OSError):
            suffixes = {path.suffix for path in self._folder.iterdir()}
            first = (self._folder / FIRST).stat()
            may_start_one = not first.st_size and time.time() < first.st_mtime + _LONGEST_FIRST_START_S
            return ".starting" in suffixes or (may_start_one and not suffixes & {".socket", ".why"})
        return False

    def end_the_first_run(self) -> None:
        with suppress(OSError):
            (self._folder / FIRST).write_text("ended")

    def variables(self, note: Path, fresh: Iterable[str], tool_modules: Iterable[str]) -> dict[str, str]:
        """Return what has a crew's Python look for a server. It writes to `note` what came of that."""
        settings = {
            "home": str(self._folder),
            "owner": os.getpid(),
            "server_mark": self._server_mark,
            "marks": [name for name in os.environ if name.startswith(MARK_PREFIX)],
            "fresh": list(fresh),
            "tool_modules": list(tool_modules),
            "note": str(note),
        }
        return {VARIABLE: json.dumps(settings)}

    def how_it_started(self, note: Path) -> CrewStarted:
        lines: list[str] = []
        remarks: list[str] = []
        with suppress(OSError):
            lines = note.read_text("utf-8").splitlines()
        with suppress(OSError):
            remarks = [path.read_text("utf-8") for path in sorted(self._folder.glob("*.why"))]
            if not any(self._folder.glob("*.learnt")):
                remarks.append(_NO_PYTHON)
        own = [
            f"a run was cold, since {line.removeprefix(NOT_WARMED)}" for line in lines if line.startswith(NOT_WARMED)
        ]
        return CrewStarted(is_warm=WARM in lines, is_lost=LOST in lines, remark=next(iter([*own, *remarks]), ""))

    async def close(self) -> None:
        """End this machine's servers."""
        shutil.rmtree(self._folder, ignore_errors=True)
        with anyio.CancelScope(shield=True):
            for _ in ProcessFamily([], [self._server_mark]).end_in_steps():
                await anyio.sleep(POLL_S)
