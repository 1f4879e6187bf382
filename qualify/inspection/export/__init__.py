"""`qualify export`: runs in the formats that other programs read. Exporting judges nothing and changes no run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count
from qualify.inspection.export import otlp
from qualify.inspection.export.cases import CASES
from qualify.inspection.export.items import ITEMS
from qualify.inspection.export.loading import find_runs, load_runs
from qualify.inspection.export.output import output_file
from qualify.inspection.export.runs import RUNS
from qualify.inspection.export.steps import STEPS
from qualify.inspection.export.tables import write_jsonl, write_parquet

FORMATS = {"jsonl": "steps", "parquet": "runs", "otlp": "spans"}  # What each holds unless other rows are asked for.
TABLES = {"runs": RUNS, "steps": STEPS, "items": ITEMS, "cases": CASES}


@dataclass(frozen=True)
class Exported:
    """What an export wrote."""

    format: str
    out: str
    runs: int
    records: int
    include_content: bool
    rows: str

    def to_dict(self) -> Json:
        return {"schema": "qualify.export.v1", **asdict(self)}

    @property
    def summary(self) -> str:
        noun = TABLES[self.rows].noun if self.rows in TABLES else "span"
        written = f"Wrote {count(self.records, noun)} from {count(self.runs, 'run')} to {self.out}"
        return written + (". It holds content: keep it private." if self.include_content else "")


def export_runs(
    paths: Sequence[Path], format_name: str, out: Path, *, include_content: bool = False, rows: str | None = None
) -> Exported:
    """Write every run at or below the paths to one file.

    `rows` names one of `TABLES`, in place of the format's default.
    """
    if rows and format_name == "otlp":
        raise UsageError("--rows is for --format jsonl or parquet: traces have spans")
    directories = find_runs(paths)
    rows = rows or FORMATS[format_name]
    runs = load_runs(directories, include_content)
    with output_file(out) as file:
        if table := TABLES.get(rows):
            write = write_parquet if format_name == "parquet" else write_jsonl
            records = write(table, table.rows_of_all(runs, include_content), file)
        else:
            records = otlp.write(runs, file, include_content)
        if table is ITEMS and not records:
            raise UsageError("--rows items needs a benchmark's run, and none of these is one")
        if table is CASES and not records:
            raise UsageError("--rows cases needs a suite's run, and none of these is one")
    return Exported(format_name, str(out), len(directories), records, include_content, rows)
