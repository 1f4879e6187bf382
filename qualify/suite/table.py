"""Reading a table of cases. Every cell is text."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from qualify.base.config import did_you_mean
from qualify.base.errors import UsageError
from qualify.base.slots import slot_name
from qualify.base.text import one_line
from qualify.workloads.benchmark.tables import read_sheet, without_totals
from qualify.workloads.scenario.spec import as_cell

_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # How a spreadsheet is told to keep leading zeros.
_EUROPEAN_NUMBER = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    """One row of a table, and where it is."""

    where: str
    cells: dict[str, str]  # By `slot_name`.


def read_rows(path: Path, needed: Collection[str], used: Collection[str], warn: Callable[[str], None]) -> list[Row]:
    """Read a table that must have the `needed` columns. `used` names all that the scenario takes. Raises UsageError."""
    needed = sorted(map(slot_name, needed))
    used = {"id", *map(slot_name, used)}

    def fit(names: Collection[str]) -> int:
        known = len(used.intersection(names))
        return 2 + known if all(name in names for name in needed) else min(known, 1)

    sheet = without_totals(read_sheet(path, fit, has_encoding_flag=False), warn)
    if repeated := sorted(used.intersection(sheet.repeated_names)):
        raise UsageError(f"{path}: its header has the column {repeated[0]} twice")
    rows = [Row(row.where, {name: _text(cell) for name, cell in row.cells.items() if name}) for row in sheet.rows]
    if sheet.delimiter:  # A person leaves off the empty cells at the end of a row.
        columns = dict.fromkeys([*needed, *(name for row in rows for name in row.cells)], "")
        rows = [Row(row.where, columns | row.cells) for row in rows]
    for row in rows:
        if missing := next((name for name in needed if name not in row.cells), None):
            listed = one_line(", ".join(row.cells), 200) or "none"
            near = did_you_mean(missing, row.cells)
            raise UsageError(f"{row.where}: there is no column for {{{missing}}}{near}; its columns are: {listed}")
    if sheet.delimiter not in ("", ","):
        for name in used - {"id"}:
            _use_decimal_points(rows, name)
    return rows


def _text(cell: object) -> str:
    text = as_cell(cell).strip().replace("\r\n", "\n")
    kept = _KEPT_AS_TEXT.fullmatch(text)
    return kept[1] if kept else text


def _use_decimal_points(rows: list[Row], name: str) -> None:
    """Rewrite a column of numbers that have decimal commas, as a spreadsheet saves them in much of Europe."""
    filled = [row for row in rows if row.cells.get(name)]
    with_a_comma = [row for row in filled if "," in row.cells[name]]
    if not with_a_comma or not all(_EUROPEAN_NUMBER.fullmatch(row.cells[name]) for row in filled):
        return
    if all(_MAY_BE_THOUSANDS.fullmatch(row.cells[name]) for row in with_a_comma):
        where, cell = with_a_comma[0].where, with_a_comma[0].cells[name]
        choice = f"{cell.replace(',', '')} or {cell.replace(',', '.')}"
        raise UsageError(f"{where}: the comma of {cell} in the column {name} has two readings: write {choice}")
    for row in filled:
        row.cells[name] = row.cells[name].replace(".", "").replace(",", ".")
