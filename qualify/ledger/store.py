"""The ledger's file: one SQLite database that many processes may write."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from qualify.base.errors import UsageError

FORMAT_VERSION = 1
APPLICATION_ID = 0x514C4C47  # "QLLG"


def ledger_path(given: Path | str | None) -> Path:
    """Return the ledger's file: the one given, else `QUALIFY_LEDGER`, else one in the user's state folder."""
    if chosen := given or os.environ.get("QUALIFY_LEDGER"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_state_path("qualify") / "ledger.db"


@contextmanager
def transaction(
    path: Path, schema: Sequence[str], *, write: bool, timeout_s: float = 30
) -> Iterator[sqlite3.Connection]:
    """Open the ledger for one transaction, which reads one snapshot and writes all or nothing.

    A ledger that lacks the schema's tables, or does not exist, reads as empty.
    """
    try:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        target = path if path.exists() else ":memory:"
        with closing(sqlite3.connect(target, timeout=timeout_s, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA recursive_triggers = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            check_format(db, path)
            _create_missing(db, schema, write)
            yield db
            db.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        raise UsageError(f"can't use the ledger {path}: {getattr(error, 'strerror', error)}") from None


def check_format(db: sqlite3.Connection, path: Path) -> None:
    """Refuse a database that is not a ledger, or that a later release wrote."""
    is_empty = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
    if not is_empty and db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise UsageError(f"{path} is a database, but not a qualify ledger")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise UsageError(f"the ledger {path} has format {version}, newer than {FORMAT_VERSION}: upgrade qualify")


def _create_missing(db: sqlite3.Connection, schema: Sequence[str], write: bool) -> None:
    """Create what the ledger lacks of a schema, whose statements are each `CREATE KIND NAME ...`.

    A reader gets temporary tables, so that it changes nothing.
    """
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if write and not present:
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    for statement in schema:
        _, kind, name, *_ = statement.split()
        if name not in present and (write or kind == "TABLE"):
            db.execute(statement if write else statement.replace("CREATE", "CREATE TEMP", 1))
