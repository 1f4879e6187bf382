"""The exported file: private, whole or absent, and never in the place of anything but an earlier export."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.files import whole_file
from qualify.evidence import FILE_NAME

# A run that is going, or was killed, has yet to write some of these.
_RESERVED = ("report.json", "report.md", "report.html", "junit.xml", "log.jsonl", "witness.json")
_SCHEMA = rb"qualify\.(?:step|outcome|item|case)\.v\d+"
_ROWS_BEGIN = re.compile(rb'\{"schema":"%b","run_id":' % _SCHEMA)
_TRACES_BEGIN = re.compile(rb'\{"resourceSpans":\[\{"resource":[^\n]*?"key":"qualify\.verdict"')
_READ_BYTES = 2**16


@contextmanager
def output_file(out: Path) -> Iterator[BinaryIO]:
    """Open the file to export to, which appears only once it is whole. Refuses to replace anything but an export."""
    try:
        target = Path(os.path.realpath(out))
        if out.exists() and not out.is_file():
            raise UsageError(f"{out} is not a regular file: give another --out")
        if _belongs_to_a_run(target):
            raise UsageError(f"{out} would replace a file of a run: give another --out")
        if out.exists() and not _is_an_export(target):
            raise UsageError(f"{out} is there already, and is not an export: give another --out, or remove it")
        with whole_file(target) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise UsageError(f"can't write {out}: {error.strerror or error}") from None


def _belongs_to_a_run(path: Path) -> bool:
    """Whether writing here would replace a file that a run has written, or has yet to write."""
    if path.name.startswith(FILE_NAME):  # With SQLite's -wal and -journal.
        return True
    in_a_run = any(os.path.isfile(folder / FILE_NAME) for folder in path.parents)
    return in_a_run and (path.exists() or path.name in _RESERVED)


def _is_an_export(path: Path) -> bool:
    """Whether qualify exported this file, in any format. An export of no rows is an empty file."""
    with path.open("rb") as file:
        start = file.read(_READ_BYTES)
        if start.startswith(b"PAR1"):  # Parquet keeps its metadata at the end.
            file.seek(max(0, path.stat().st_size - _READ_BYTES))
            return bool(re.search(rb"\x06schema..%b" % _SCHEMA, file.read(), re.DOTALL))
    return not start or bool(_ROWS_BEGIN.match(start) or _TRACES_BEGIN.match(start))


def strict_json(value: object) -> bytes:
    """Encode a value as valid JSON. NaN and Infinity, which it has no numbers for, become strings."""
    try:
        return jsonio.dumps(value)
    except ValueError:
        return jsonio.dumps(json.loads(json.dumps(value), parse_constant=str))
