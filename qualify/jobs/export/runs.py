"""Finding runs, and reading them one at a time."""

import json
import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from qualify.errors import UsageError
from qualify.evidence import FILE_NAME, Evidence, Reader
from qualify.evidence import events as ev


@dataclass(frozen=True)
class Run:
    directory: Path
    evidence: Evidence


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """Every run at or below the paths, once each, in the order given and then by name."""
    found: dict[str, Path] = {}
    for path in paths:
        directories = list(_runs_in(path.parent if path.name == FILE_NAME and os.path.isfile(path) else path))
        if not directories:
            raise UsageError(f"{path} is not a run: there is no {FILE_NAME} in it or below it")
        for directory in directories:
            found.setdefault(os.path.realpath(directory), directory)
    return list(found.values())


def _runs_in(path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            raise UsageError(f"{error.filename} is not a run: there is no such directory")
        raise UsageError(f"can't read {error.filename}: {error.strerror}")

    for folder, below, files in os.walk(path, onerror=refuse):
        below.sort()
        if FILE_NAME in files:
            yield Path(folder)


def load_runs(directories: Iterable[Path], include_content: bool) -> Iterator[Run]:
    for directory in directories:
        reader = Reader(directory)
        reported = _reported_digest(directory)  # First, or a run that ends meanwhile would seem to have been cut.
        events = list(reader if include_content else _without_needless_prompts(reader))
        run = Evidence(events, digest=reader.digest, damage=reader.damage)
        if damage := run.damage or _contradiction(run, directory, reported):
            raise UsageError(f"the evidence in {directory} is damaged: {damage}")
        yield Run(directory, run)


def _without_needless_prompts(events: Iterable[ev.Event]) -> Iterator[ev.Event]:
    """Prompts are most of a long run's size. The token is kept, since it can't be scrubbed unless it is known."""
    needed = True
    for event in events:
        if isinstance(event, ev.RunStarted):
            needed = event.graded_on_content
        elif isinstance(event, ev.CallEvent) and not needed:
            event = type(event)(seq=event.seq, t=event.t, **event.fields(content=False))
        yield event


def _contradiction(run: Evidence, directory: Path, reported: str | None) -> str | None:
    """A chain that was cut, or computed anew, holds by itself. Only a digest kept elsewhere shows it."""
    for nested in run.all(ev.NestedRunEnded):
        reader = Reader(directory / nested.name, content=False)
        deque(reader, maxlen=0)
        if reader.damage or reader.digest != nested.digest:
            return f"that of {nested.name}/ was altered"
    return None if reported in (None, run.digest) else "it was altered after it was sealed"


def _reported_digest(directory: Path) -> str | None:
    try:
        reported = json.loads((directory / "report.json").read_bytes())["evidence"]
        return str(reported["digest"]) if reported["sealed"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
