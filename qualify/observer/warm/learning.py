"""Noting what a cold run imports, and what its own code changes between those imports."""

import atexit
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ..wanted import is_installed
from .conditions import conditional_import
from .home import IMPORTED_IN_EACH_RUN, WarmRun


class Imported(NamedTuple):
    """A module of the cold run, with the variables that the crew had changed by the time it was imported."""

    name: str
    file: str
    changed_before: frozenset[str]


def note_imports(run: WarmRun) -> None:
    """Keep the file `learnt` up to date. A service may be killed, so that can't wait for the exit."""
    noted = set(sys.modules)
    pid = os.getpid()

    def write(but: str | None = None, **more: object) -> None:
        """Add the modules that are new, but for the one in that file."""
        new = [(name, file_of(name, module)) for name, module in sys.modules.copy().items() if name not in noted]
        noted.update(name for name, _ in new)
        if (new or more) and os.getpid() == pid:
            with suppress(OSError), open(run.path("learnt"), "a", encoding="utf-8") as file:
                file.write(json.dumps({"modules": [each for each in new if each[1] != but], **more}) + "\n")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and not _is_importing_a_library():
            write()
        elif event == "os.chdir":
            write(is_last=True)  # A later import may read a file by its relative path.
        elif event == "exec" and is_installed(file := getattr(arguments[0], "co_filename", "")):
            if place := conditional_import(sys._getframe(1)):
                write(but=file, is_last=True)  # Another run may not import it.
                run.explain(f"the import at {place} may not happen in each run{IMPORTED_IN_EACH_RUN}")
        elif event in ("os.putenv", "os.unsetenv") and not _is_importing_a_library():
            name, *value = map(os.fsdecode, arguments)
            if os.environ.get(name) != next(iter(value), None):
                write(changed=name)

    sys.addaudithook(audit)
    atexit.register(write)


def file_of(name: str, module: object) -> str:
    """Return a module's file, or "" if it has none or goes by another name. This runs none of its code."""
    with suppress(AttributeError):
        spec = object.__getattribute__(module, "__dict__").get("__spec__")
        if spec is not None and spec.name == name and spec.has_location:
            return str(spec.origin)
    return ""


def _is_importing_a_library() -> bool:
    frame: Any = sys._getframe()
    while frame:
        is_a_modules_body = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        if is_a_modules_body and is_installed(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False


def read_imports(run: WarmRun) -> Iterator[Imported]:
    """Yield the cold run's modules, each after those that it imported."""
    changed: frozenset[str] = frozenset()
    with open(run.path("learnt"), encoding="utf-8") as file:
        for entry in (json.loads(line) for line in file if line.endswith("\n")):
            yield from (Imported(name, path, changed) for name, path in entry["modules"])
            if "changed" in entry:
                changed |= {entry["changed"]}
            if entry.get("is_last"):
                return
