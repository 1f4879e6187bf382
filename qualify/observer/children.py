"""Noticing when the crew starts a Python in which its tools would not be observed."""

import os
import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from .reporting import ToolReporter
from .settings import BOOT_FOLDER, VARIABLE

_PYTHON = r"(?:^|[\s/'\"])(?:python|pypy)[\d.]*t?(?=$|[\s'\"])"
_RUNS_PYTHON = rf"{_PYTHON}|(?:^|-c |run |[;&|] *)\S+\.py(?=$|[\s'\"])"
_LAUNCHERS = ("sh", "bash", "zsh", "dash", "env", "uv", "poetry", "pipenv", "timeout", "nohup", "nice", "setsid")
# Python with -I, -E or -S among the flags before its script.
_SKIPS_THE_OBSERVER = rf"{_PYTHON}['\"]?(?:\s+-(?:[WX]\s*\S+|[bBdiOPqRsuv]+))*\s+-[bBdiOPqRsuv]*[IES]"
# A shell line that empties the environment, or sets PYTHONPATH without its old value.
_DROPS_THE_PATH = r"\benv\s+-|\bunset\s+PYTHONPATH|\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)"


class ChildWatcher:
    """Is told of each program that this process is about to start."""

    def __init__(self, reporter: ToolReporter, tools: list[str]) -> None:
        self._reporter = reporter
        self._tools = tools

    def on_start(self, argv: Any, variables: Mapping[Any, Any] | None) -> None:
        """Report a Python that would not load the observer. That raises if a stub would be lost in it."""
        words = [argv] if isinstance(argv, str | bytes | os.PathLike) else argv
        line = _line_that_starts_python([os.fsdecode(word) for word in words])
        if not line:
            return
        tools = [*self._tools, *self._reporter.declared]
        if re.search(_SKIPS_THE_OBSERVER, line):
            self._reporter.note_blind_spot("the crew started a Python with -I, -E or -S", tools)
        elif re.search(_DROPS_THE_PATH, line) or not _leads_to_the_observer(variables):
            self._reporter.note_blind_spot(
                "the crew started a Python without qualify's PYTHONPATH and variables", tools
            )

    def on_new_python(self, module: object) -> None:
        """`multiprocessing` is about to start a Python, with this one's environment and with no audit event."""
        self.on_start(["python"], None)


def _line_that_starts_python(argv: list[str]) -> str:
    """Return the part of a command that starts a Python, or "" if it starts none. Other arguments may say anything."""
    program = os.path.basename(argv[0]) if argv else ""
    if program in _LAUNCHERS:
        line = " ".join(argv)
        return line if re.search(_RUNS_PYTHON, line) else ""
    if re.fullmatch(_PYTHON, program):
        return " ".join([program, *takewhile(lambda word: word not in ("-c", "-m") and " " not in word, argv[1:])])
    return program if program.endswith(".py") else ""


def _leads_to_the_observer(variables: Mapping[Any, Any] | None) -> bool:
    given = os.environ if variables is None else {os.fsdecode(k): os.fsdecode(v) for k, v in variables.items()}
    return VARIABLE in given and BOOT_FOLDER in given.get("PYTHONPATH", "").split(os.pathsep)
