"""Where events go once the database has refused one: a small plain file that carries the hash chain on.

Its being there at all says that a write failed, even if the disk had no room for a single line.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qualify.base.files import open_private
from qualify.base.jsonio import Json
from qualify.evidence.bodies import encode
from qualify.evidence.events.core import Event

Row = tuple[int, float, str, str, str]  # An event's seq, t, kind, body and hash.
_LARGEST_FIELD = 2000


def spill_path(log: Path) -> Path:
    return log.with_name(f"{log.name}-spill")


def slim_fields(event: Event) -> Json:
    """Return an event's fields without its bodies and any other large content, which may be what did not fit."""
    fields = event.fields()
    large = {name for name in event.content if name in event.bodies or len(encode(fields[name])) > _LARGEST_FIELD}
    return {name: value for name, value in fields.items() if name not in large}


def append_row(log: Path, row: Row) -> None:
    """Add one row to the log's spill file. Raises OSError if the disk refuses it."""
    with open(spill_path(log), "a", encoding="ascii", opener=open_private) as file:
        file.write(encode(row) + "\n")
        file.flush()
        with suppress(OSError):  # Readers find the line either way, so the chain must go on from it.
            os.fsync(file.fileno())


def read_rows(log: Path) -> Iterator[Row]:
    """Yield the rows of the log's spill file, if it has one, up to a line that the disk cut short."""
    with suppress(FileNotFoundError, ValueError, TypeError, RecursionError), open(spill_path(log), "rb") as file:
        for line in file:
            seq, t, kind, body, digest = json.loads(line)
            yield int(seq), t, kind, body, digest
