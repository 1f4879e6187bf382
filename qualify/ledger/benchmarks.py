"""Benchmark rows. Every table is append-only: evidence that is found later is added beside an item, never into it."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.ledger.store import check_format, transaction
from qualify.ledger.work import ItemOutcome, Participant, VerifiedWork

_TABLES = {
    "benchmark_runs": """run_id TEXT PRIMARY KEY, benchmark TEXT NOT NULL, created_at REAL NOT NULL,
        origin TEXT NOT NULL, mode TEXT NOT NULL, target_kind TEXT NOT NULL, target TEXT NOT NULL,
        replicate_group TEXT NOT NULL, content_hash TEXT, invalid_reason TEXT, cost_usd REAL""",
    "benchmark_items": """run_id TEXT NOT NULL, item_id TEXT NOT NULL, outcome TEXT NOT NULL, score REAL, trace_id TEXT,
        content_hash TEXT, answer_hash TEXT, claimed TEXT NOT NULL, PRIMARY KEY (run_id, item_id)""",
    "benchmark_evidence": """run_id TEXT NOT NULL, item_id TEXT NOT NULL, work TEXT NOT NULL, digest TEXT NOT NULL,
        PRIMARY KEY (run_id, item_id)""",
    "benchmark_provenance": """run_id TEXT NOT NULL, created_at REAL NOT NULL, source TEXT NOT NULL,
        items INTEGER NOT NULL, digest TEXT NOT NULL""",
    "benchmark_gradings": "run_id TEXT PRIMARY KEY, grader TEXT NOT NULL, regraded INTEGER NOT NULL",
}
_SCHEMA = (
    *(f"CREATE TABLE {table} ({columns})" for table, columns in _TABLES.items()),
    "CREATE INDEX benchmark_items_by_trace ON benchmark_items (trace_id)",
    *(
        f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} BEGIN SELECT RAISE(ABORT, 'append-only'); END"
        for table in _TABLES
        for verb in ("update", "delete")
    ),
)


@dataclass(frozen=True, kw_only=True)
class BenchmarkRun:
    """The ledger's row for one run of a benchmark, whether qualify ran it or another harness did."""

    run_id: str
    benchmark: str
    created_at: float
    origin: str  # run, import or filed.
    mode: str  # live, rehearsal, or unknown for an import.
    target_kind: str
    target: str  # JSON. A label, never proof.
    replicate_group: str
    content_hash: str | None  # None if some item's question is not known.
    invalid_reason: str | None = None
    cost_usd: float | None = None


class ItemRow(NamedTuple):
    """The ledger's row for one item of one run."""

    item_id: str
    outcome: ItemOutcome
    score: float | None
    trace_id: str | None
    content_hash: str | None
    answer_hash: str | None
    claimed: str = "[]"  # JSON: the names that someone says took part.


class Grading(NamedTuple):
    """Which grader graded a run."""

    grader: str | None  # None if another harness graded the run.
    # How many items the first release's `exact` grader would grade otherwise. None if it is what graded them.
    regraded: int | None = None


def new_benchmark_run(
    items: Iterable[ItemRow], *, benchmark: str, target_kind: str, target: Json, grader: str | None = None, **known: Any
) -> BenchmarkRun:
    """Build a run's row.

    Unless a group is named, runs of the same items on the same target, graded alike, are in one replicate group.
    """
    hashes = sorted((item.item_id, item.content_hash or "") for item in items)
    identity = [benchmark, hashes, target_kind, target]
    if grader not in (None, "exact"):  # The default is left out, so that the groups of stored runs still hold.
        identity.append(grader)
    group = known.pop("replicate_group", None) or jsonio.digest(identity)[:12]
    return BenchmarkRun(
        benchmark=benchmark,
        created_at=time.time(),
        target_kind=target_kind,
        target=json.dumps(target, sort_keys=True),
        replicate_group=group,
        content_hash=jsonio.digest(hashes)[:32] if all(digest for _, digest in hashes) else None,
        **known,
    )


class BenchmarkTables:
    """Reads and appends to a ledger's benchmark tables, within one transaction."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db = db
        self.path = path

    def runs(self, column: str = "1", value: object = 1) -> list[BenchmarkRun]:
        """Return the runs whose column has this value, oldest first. By default, that is all of them."""
        names = ", ".join(field.name for field in fields(BenchmarkRun))
        query = f"SELECT {names} FROM benchmark_runs WHERE {column} = ? ORDER BY created_at"
        return [BenchmarkRun(**row) for row in self._db.execute(query, (value,))]

    def run(self, run_id: str) -> BenchmarkRun:
        """Return the run with this id. Raises UsageError if there is none."""
        for run in self.runs("run_id", run_id):
            return run
        raise UsageError(f"{self.path} has no benchmark run {run_id!r}")

    def items(self, run_id: str) -> Iterator[tuple[ItemRow, VerifiedWork | None]]:
        """Yield a run's items, each with its verified work, if any. Evidence that was altered is refused."""
        query = f"""SELECT {", ".join(ItemRow._fields)}, work, digest FROM benchmark_items
                    LEFT JOIN benchmark_evidence USING (run_id, item_id) WHERE run_id = ? ORDER BY item_id"""
        for *columns, work, digest in self._db.execute(query, (run_id,)):
            item = ItemRow(*columns)
            if work is not None and digest != _digest(item, work):
                raise UsageError(f"{self.path}: item {item.item_id!r} of {run_id} does not match its evidence's digest")
            yield item, None if work is None else _read_work(work)

    def grading(self, run: BenchmarkRun) -> Grading:
        """Return how a run was graded. One that qualify ran before it stored gradings had the first `exact` grader."""
        query = "SELECT grader, regraded FROM benchmark_gradings WHERE run_id = ?"
        found = self._db.execute(query, (run.run_id,)).fetchone()
        return Grading(*found) if found else Grading("exact" if run.origin == "run" else None)

    def items_traced(self, trace_id: str) -> set[tuple[str, str]]:
        """Return the benchmark and id of each item that this trace already vouches for."""
        query = """SELECT benchmark, item_id FROM benchmark_items JOIN benchmark_evidence USING (run_id, item_id)
                   JOIN benchmark_runs USING (run_id) WHERE trace_id = ?"""
        return set(map(tuple, self._db.execute(query, (trace_id,))))

    def provenance(self, run_id: str) -> list[Json]:
        """Return where each batch of a run's evidence came from."""
        query = "SELECT source, items, digest FROM benchmark_provenance WHERE run_id = ? ORDER BY rowid"
        return [{**row, "source": json.loads(row["source"])} for row in self._db.execute(query, (run_id,))]

    def add_run(self, run: BenchmarkRun, items: Iterable[ItemRow]) -> bool:
        """Add a run and its items. Return False, and add nothing, if it was there already."""
        if self.runs("run_id", run.run_id):
            return False
        row = asdict(run)
        self._db.execute(f"INSERT INTO benchmark_runs ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        self._db.executemany("INSERT INTO benchmark_items VALUES (?,?,?,?,?,?,?,?)", ((run.run_id, *i) for i in items))
        return True

    def add_grading(self, run_id: str, grading: Grading) -> None:
        self._db.execute("INSERT INTO benchmark_gradings VALUES (?,?,?)", (run_id, *grading))

    def add_evidence(self, run_id: str, found: Iterable[tuple[ItemRow, VerifiedWork]], source: Json) -> int:
        """Add the verified work of some items, with a note of its source, and return how many there were."""
        written = ((item, json.dumps(work, default=vars)) for item, work in found)
        rows = [(run_id, item.item_id, work, _digest(item, work)) for item, work in written]
        if rows:
            self._db.executemany("INSERT INTO benchmark_evidence VALUES (?,?,?,?)", rows)
            provenance = (run_id, time.time(), json.dumps(source), len(rows))
            digest = jsonio.digest([provenance, [row[-1] for row in rows]])
            self._db.execute("INSERT INTO benchmark_provenance VALUES (?,?,?,?,?)", (*provenance, digest))
        return len(rows)


def _digest(item: ItemRow, work: str) -> str:
    """Hash an item's evidence together with its outcome, so that neither can be changed alone."""
    return jsonio.digest([item.item_id, item.outcome, item.score, item.trace_id, work])


def _read_work(text: str) -> VerifiedWork:
    """Parse stored work field by field, so that nothing else in another ledger's row can come along."""
    work = json.loads(text)
    who = {
        part: [
            Participant(str(p["name"]), int(p["calls"]), list(map(str, p["models"])), bool(p["shared"]))
            for p in work[part]
        ]
        for part in ("residents", "steps")
    }
    if work["link"] not in ("trace_linked", "window_only", "none"):
        raise ValueError("unknown link")
    return VerifiedWork(work["link"], int(work["attempts"]), int(work["cost_nanousd"]), bool(work["rehearsal"]), **who)


@contextmanager
def open_benchmark_tables(path: Path, *, write: bool = False) -> Iterator[BenchmarkTables]:
    with transaction(path, _SCHEMA, write=write) as db:
        yield BenchmarkTables(db, path)


def read_source(path: Path, run_id: str) -> tuple[BenchmarkRun, dict[str, tuple[ItemRow, VerifiedWork | None]]]:
    """Read a run and its items from another ledger, which is opened read-only and in one snapshot."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute("BEGIN")
            check_format(db, path)
            source = BenchmarkTables(db, path)
            return source.run(run_id), {item.item_id: (item, work) for item, work in source.items(run_id)}
    except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"can't read the source {path}: {error}") from None
