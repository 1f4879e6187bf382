"""Reading the rows of a CSV, JSON, JSONL or Parquet file."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base import jsonio
from qualify.base.config import MOST_DATA_MIB, UNAMBIGUOUS, decoded, read_bytes
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json, as_list, as_object
from qualify.base.slots import slot_name
from qualify.base.text import one_line
from qualify.workloads.benchmark.choices import LETTERS

_MOST_TITLE_ROWS = 20
_DELIMITERS = ",;\t|"
_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?|(sum|average):?", re.IGNORECASE)
_SAVE_AS_CSV = "save its sheet as CSV"
_NOT_UNICODE = "is not UTF-8 or UTF-16, and its bytes don't say which encoding it has: save it as UTF-8"
_OR_NAME_IT = (
    ", or give --encoding, such as windows-1252 (Western), windows-1250 (Central European) or windows-1251 (Cyrillic)"
)
_OTHER_FILES = {  # By how they begin.
    b"PK\x03\x04": "a zip archive: unpack it",
    b"\xd0\xcf\x11\xe0": f"an Excel workbook (.xls): {_SAVE_AS_CSV}",
    b"\x1f\x8b": "compressed with gzip: unpack it",
    b"%PDF-": "a PDF, not a table of items",
    b"\xff\xff\xff\xff": "an Arrow file: export it as Parquet or JSONL",
    b"version https://git-lfs": "a Git LFS pointer: fetch the file with git lfs pull",
}

Fit = Callable[[Collection[str]], int]  # Whether these have the columns that are needed: 0 none, 1 some, 2 or more all.
_FULL_FIT = 2


class FileRow(NamedTuple):
    """One row of a file, and where it is, for error messages."""

    where: str
    cells: Json  # By `slot_name`.


class ItemSheet(NamedTuple):
    """The rows of an item file, before any column has been given a meaning."""

    rows: list[FileRow]
    delimiter: str = ""  # Only CSV has one.
    repeated_names: Collection[str] = ()  # Names that two columns have.


def keyed(cells: Json) -> Json:
    """Return the same cells, each under the `slot_name` of its name."""
    return {slot_name(str(name)): value for name, value in cells.items()}


def read_sheet(path: Path, fit: Fit, encoding: str | None = None, *, has_encoding_flag: bool = True) -> ItemSheet:
    """Read a file in whichever format it has. `fit` helps to find the header, or the list of items."""
    data = read_bytes(path)
    if data.startswith(b"PAR1"):
        return ItemSheet(_numbered(path, _parquet(path, data)))
    for start, what in _OTHER_FILES.items():
        if data.startswith(start):
            if b"xl/workbook" in data or path.suffix.lower() in (".xlsx", ".xlsm"):
                what = f"an Excel workbook (.xlsx): {_SAVE_AS_CSV}"
            elif path.suffix.lower() in (".ods", ".numbers"):
                what = f"a spreadsheet: {_SAVE_AS_CSV}"
            raise UsageError(f"{path} is {what}")
    if encoding:
        text = decoded(data, [encoding], f"{path} can't be read with --encoding {encoding}")
    else:
        text = decoded(data, UNAMBIGUOUS, f"{path} {_NOT_UNICODE}{_OR_NAME_IT if has_encoding_flag else ''}")
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(r"\s*(\{|\[\s*\{)", text):
        return ItemSheet(_json_rows(path, text, fit))
    return _csv_sheet(path, text, fit)


def without_totals(sheet: ItemSheet, warn: Callable[[str], None]) -> ItemSheet:
    """Leave out the rows at the foot of a CSV table whose only word is one such as Total."""
    rows = list(sheet.rows)
    while sheet.delimiter and len(rows) > 1:
        words = [str(cell).strip() for cell in rows[-1].cells.values() if any(map(str.isalpha, str(cell)))]
        if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
            break
        warn(f"{rows.pop().where}: the row {words[0]!r} sums up the table, so it is left out")
    return sheet._replace(rows=rows)


def _parquet(path: Path, data: bytes) -> list[Any]:
    if not find_spec("pyarrow"):
        raise UsageError(f"{path} is Parquet, which needs pyarrow: install it, or this project's `parquet` extra")
    arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    try:
        return list(parquet.ParquetFile(arrow.BufferReader(data)).read(use_threads=False).to_pylist())
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise UsageError(f"{path} is damaged Parquet: {one_line(str(error), 120)}") from None


def _numbered(path: Path, records: list[Any]) -> list[FileRow]:
    """Turn JSON objects into rows that are located by their number."""
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise UsageError(f"{path}, item {number}: not a JSON object")
    return [FileRow(f"{path}, item {number}", keyed(record)) for number, record in enumerate(records, 1)]


def _json_rows(path: Path, text: str, fit: Fit) -> list[FileRow]:
    """Read the text as one JSON document, or else as JSONL, which may have a title line."""
    try:
        if (records := _records(path, jsonio.loads(text), fit)) is not None:
            return _numbered(path, records)
    except ValueError as error:
        if re.match(r"\s*(\[\s*\{|\{\s*\n)", text):  # One document, so its first line is not where the mistake is.
            raise UsageError(f"{path} is not JSON: {error}") from None
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    has_title = bool(lines) and "{" not in lines[0][1] and '":' not in lines[0][1]
    rows = []
    for number, line in lines[1:] if has_title else lines:
        try:
            rows.append(FileRow(f"{path}, line {number}", keyed(jsonio.load_object(line))))
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: not a JSON object ({getattr(error, 'msg', error)})") from None
    return rows


def _records(path: Path, whole: Any, fit: Fit) -> list[Any] | None:
    """Find the items in one JSON document, wherever it keeps them. None means that it is to be read as JSONL."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else None
    if fit(keyed(whole)) >= _FULL_FIT:
        columns = [list(each.values()) if isinstance(each, dict) else each for each in whole.values()]
        is_by_column = all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns)
        if is_by_column and not any(isinstance(cell, dict) and "role" in cell for each in columns for cell in each):
            return [dict(zip(whole, cells, strict=True)) for cells in zip(*columns, strict=True)]
        return [whole]
    lists = {
        name: each for name, each in whole.items() if isinstance(each, list) and each and isinstance(each[0], dict)
    }
    fitting = {name: each for name, each in lists.items() if fit(keyed(each[0]))} or lists
    if len(fitting) > 1:
        raise UsageError(f"{path} has several lists of items ({one_line(', '.join(fitting), 100)}): keep one")
    if whole and all(isinstance(each, dict) and fit(keyed(each)) for each in whole.values()):
        return [{"id": name, **each} for name, each in whole.items()]
    return [row for record in next(iter(fitting.values()), [whole]) for row in _unnested(record, whole)]


def _unnested(record: Any, whole: Json) -> list[Any]:
    """Return the items that one record holds, each with its context.

    SQuAD keeps its questions under their paragraphs, and BIG-bench states its task once for all of them.
    """
    if paragraphs := as_list(as_object(record).get("paragraphs")):
        found = ((each, qa) for each in map(as_object, paragraphs) for qa in as_list(each.get("qas")))
        return [as_object(qa) | {"context": each.get("context")} for each, qa in found] or [record]
    if "task_prefix" in whole and as_object(record):
        return [{"context": whole["task_prefix"]} | record]
    return [record]


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return []


def _csv_sheet(path: Path, text: str, fit: Fit) -> ItemSheet:
    """Read CSV text. The delimiter is the one that makes the best header out of one of the first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_DATA_MIB * 2**20))
    headers = [
        (list(map(slot_name, _cells(line, delimiter))), delimiter, number)
        for number, line in enumerate(islice(io.StringIO(text), _MOST_TITLE_ROWS), 1)
        for delimiter in _DELIMITERS
    ]
    if not headers:
        return ItemSheet([])
    names, delimiter, skipped = max(headers, key=lambda header: _header_rank(header[0], fit))
    if fit(names) < _FULL_FIT:
        only_names = ItemSheet(
            [FileRow(f"{path}, line {skipped}", dict.fromkeys(names, ""))]
        )  # For the refusal to list.
        return _without_header(path, text) or only_names
    rows = []
    for where, cells in _csv_lines(path, text, delimiter, skipped):
        if "".join(cells[len(names) :]).strip():
            raise UsageError(f"{where}: too many cells; put text that has {delimiter!r} in it in quotes")
        if list(map(slot_name, cells)) != names:
            rows.append(FileRow(where, dict(zip(names, cells, strict=False))))
    return ItemSheet(rows, delimiter, {name for name in names if names.count(name) > 1})


def _header_rank(names: list[str], fit: Fit) -> tuple[int, int]:
    """Rank a possible header: by the needed columns that it has, and then by whether it has several names."""
    return fit(names), min(2, sum(map(bool, names)))


def _csv_lines(path: Path, text: str, delimiter: str, skipped: int) -> Iterator[tuple[str, list[str]]]:
    """Yield the location and the cells of each line that is not blank, after the first `skipped`."""
    lines = islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield f"{path}, line {skipped + reader.line_num}", cells
    except csv.Error as error:
        raise UsageError(f"{path}, line {skipped + reader.line_num}: {error}; check the quotes") from None


def _without_header(path: Path, text: str) -> ItemSheet | None:
    """Read a file in MMLU's layout, if it is one: no header, and in each row a question, four choices and a letter."""
    for delimiter in _DELIMITERS:
        with suppress(UsageError):
            lines = list(_csv_lines(path, text, delimiter, 0))
            if lines and all(len(cells) == 6 and cells[-1].strip() in LETTERS[:4] for _, cells in lines):
                rows = [FileRow(at, {"question": c[0], "choices": c[1:5], "answer": c[5]}) for at, c in lines]
                return ItemSheet(rows, delimiter)
    return None
