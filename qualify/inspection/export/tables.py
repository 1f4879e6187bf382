"""Writing a table's rows as JSON lines or as Parquet."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from typing import Any, BinaryIO, Literal, NamedTuple

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.inspection.export.loading import StoredRun
from qualify.inspection.export.output import strict_json

ROWS_PER_GROUP = 1000
Columns = dict[str, Literal["text", "whole", "real", "bool", "time", "list", "map", "json"]]


class ExportTable(NamedTuple):
    """One kind of exported row: its columns, and how to get a run's rows."""

    schema: str
    noun: str  # What a row is called.
    columns: Columns  # A row has those that hold content only if that was asked for.
    rows: Callable[[StoredRun, bool], Iterator[Json]]

    def rows_of_all(self, runs: Iterable[StoredRun], include_content: bool) -> Iterator[Json]:
        """Yield each run's rows, led by the columns that every table has."""
        for run in runs:
            head = {"schema": self.schema, "run_id": run.record.start.run_id, "parent_run_id": run.parent_run_id}
            yield from (head | row for row in self.rows(run, include_content))


def write_jsonl(table: ExportTable, rows: Iterator[Json], file: BinaryIO) -> int:
    """Write the rows, and return how many there were."""
    times = [name for name, kind in table.columns.items() if kind == "time"]
    written = 0
    for row in rows:
        file.write(strict_json(row | {name: row[name].isoformat(timespec="microseconds") for name in times}) + b"\n")
        written += 1
    return written


def write_parquet(table: ExportTable, rows: Iterator[Json], file: BinaryIO) -> int:
    """Write the rows a group at a time, and return how many there were."""
    if not find_spec("pyarrow"):
        raise UsageError("--format parquet needs pyarrow: install it, or this project's `parquet` extra")
    rows = ({name: _parquet_cell(table.columns.get(name), value) for name, value in row.items()} for row in rows)
    written = 0
    group = list(islice(rows, ROWS_PER_GROUP))  # First, so that pyarrow's 40 MiB do not come on top of a long run's.
    arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    schema = _schema(arrow, table)
    with parquet.ParquetWriter(file, schema) as writer:
        while group:
            writer.write_table(arrow.Table.from_pylist(group, schema))
            written += len(group)
            group = list(islice(rows, ROWS_PER_GROUP))
    return written


def _parquet_cell(kind: str | None, value: object) -> object:
    if kind == "json" and value is not None:
        return strict_json(value).decode()
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value  # No lone surrogate.


def _schema(arrow: Any, table: ExportTable) -> Any:
    text = arrow.string()
    types = {
        "text": text,
        "json": text,
        "whole": arrow.int64(),
        "real": arrow.float64(),
        "bool": arrow.bool_(),
        "time": arrow.timestamp("us", tz="UTC"),
        "list": arrow.list_(text),
        "map": arrow.map_(text, text),
    }
    columns = dict.fromkeys(("schema", "run_id", "parent_run_id"), "text") | table.columns
    return arrow.schema([(name, types[kind]) for name, kind in columns.items()], metadata={"schema": table.schema})
