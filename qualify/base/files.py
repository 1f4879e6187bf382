"""Files that only their owner can read, and that appear whole or not at all."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def open_private(path: Path | str, flags: int) -> int:
    """Open a file that only its owner can read. Pass this as the `opener` of `open`."""
    return os.open(path, flags, 0o600)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a private file to write, which takes the place of `path` only if the block ends without an error."""
    descriptor, unfinished = tempfile.mkstemp(prefix=".partial-", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            yield file
        os.replace(unfinished, path)
    finally:
        Path(unfinished).unlink(missing_ok=True)


def write_private(path: Path, text: str | Iterator[str]) -> None:
    """Write a private file whole, from one text or from its parts."""
    with whole_file(path) as file:
        file.writelines(map(str.encode, [text] if isinstance(text, str) else text))


def write_json(path: Path, value: object) -> None:
    write_private(path, json.dumps(value, indent=2) + "\n")
