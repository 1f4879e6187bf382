"""A trial's folder on its way from a worker's disk to the campaign's."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from qualify.base.files import open_private
from qualify.base.redaction import Redactor
from qualify.evidence import FILE_NAME

MOST_BESIDE_BYTES = 64 * 2**20  # Of a trial's logs and scratch files. Its evidence has no limit.


def pack(folder: Path, redactor: Redactor) -> dict[str, bytes]:
    """Read a trial's files, by their paths in its folder. Links are left out, and keys are blanked out.

    The command could have linked to any of the worker's files, or copied one that has a key in it.
    """
    files = {path.name: path.read_bytes() for path in folder.glob(f"{FILE_NAME}*")}
    room = MOST_BESIDE_BYTES
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in sorted(names)):
            with suppress(OSError):
                name = path.relative_to(folder).as_posix()
                info = path.lstat()
                if name not in files and stat.S_ISREG(info.st_mode) and info.st_size <= room:
                    files[name] = redactor.data(path.read_bytes())
                    room -= info.st_size
    return files


def unpack(files: dict[str, bytes], folder: Path) -> None:
    """Write a trial's folder whole or not at all. Its evidence is synced before the campaign's log vouches for it."""
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder.parent))
    try:
        for name, data in files.items():
            (unfinished / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(unfinished / name, "wb", opener=open_private) as file:
                file.write(data)
                file.flush()
                if name.startswith(FILE_NAME):
                    os.fsync(file.fileno())
        unfinished.rename(folder)
    finally:
        discard(unfinished)


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
