"""Runs in the formats that other tools read. Exporting judges nothing and changes no run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from qualify.base.jsonio import Json
from qualify.base.text import count
from qualify.tools.export import jsonl, otlp, parquet
from qualify.tools.export.output import output_file
from qualify.tools.export.runs import find_runs, load_runs

# Each format's writer, and what it counts.
FORMATS = {"jsonl": (jsonl.write, "step"), "parquet": (parquet.write, "row"), "otlp": (otlp.write, "span")}


@dataclass(frozen=True)
class Exported:
    format: str
    out: str
    runs: int
    records: int
    include_content: bool

    def to_dict(self) -> Json:
        return {"schema": "qualify.export.v1", **asdict(self)}

    @property
    def summary(self) -> str:
        written = f"Wrote {count(self.records, FORMATS[self.format][1])} from {count(self.runs, 'run')} to {self.out}"
        return written + (". It holds content: keep it private." if self.include_content else "")


def export_runs(paths: Sequence[Path], format_name: str, out: Path, *, include_content: bool = False) -> Exported:
    write, _ = FORMATS[format_name]
    directories = find_runs(paths)
    with output_file(out) as file:
        records = write(load_runs(directories, include_content), file, include_content)
    return Exported(format_name, str(out), len(directories), records, include_content)
