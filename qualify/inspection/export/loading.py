"""Finding runs, and reading them one at a time."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from qualify.base.errors import UsageError
from qualify.checks import Record
from qualify.evidence import FILE_NAME
from qualify.inspection.stored import open_stored


@dataclass(frozen=True)
class StoredRun:
    """A run that is being exported: where it is, and what it recorded."""

    directory: Path
    record: Record
    parent_run_id: str | None  # That of the enclosing run, if it is exported before this one.


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """Return every run's directory at or below the paths, once each, in the order given and then by name."""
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


def load_runs(directories: Iterable[Path], include_content: bool) -> Iterator[StoredRun]:
    """Open each run only when it is asked for, so that one at a time is in memory. Damaged evidence is refused."""
    run_ids: dict[Path, str] = {}
    for directory in directories:
        record = open_stored(directory, include_content)
        if record.damage:
            raise UsageError(f"the evidence in {directory} is damaged: {record.damage}")
        real = directory.resolve()
        run_ids[real] = record.start.run_id
        parent_run_id = next((run_ids[folder] for folder in real.parents if folder in run_ids), None)
        yield StoredRun(directory, record, parent_run_id)


def derived_id(record: Record, name: int | str) -> str:
    """Return a hex id for something in a run. It comes from the run's id, so every export gives the same one."""
    return hashlib.sha256(f"{record.start.run_id}/{name}".encode()).hexdigest()


def own_trace_id(record: Record) -> str:
    """Return the id of the trace that holds whatever serves no request."""
    return derived_id(record, "trace")[:32]
