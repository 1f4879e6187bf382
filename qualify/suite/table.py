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
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    """One row of a table, and where it is."""

    where: str
    cells: dict[str, str]  # By `slot_name`.


def read_rows(
    path: Path, needed: Collection[str], used: Collection[str], defaults: Collection[str], warn: Callable[[str], None]
) -> list[Row]:
    """Read a table that must have the `needed` columns. Raises UsageError.

    `used` names all that the scenario takes, and `defaults` those that it has a value for.
    """
    needed = sorted(map(slot_name, needed))
    used = {"id", *map(slot_name, used)}

    def fit(names: Collection[str]) -> int:
        known = len(used.intersection(names))
        return 2 + known if all(name in names for name in needed) else min(known, 1)

    whole = read_sheet(path, fit, has_encoding_flag=False)
    sheet = without_totals(whole, warn)
    for left_out in whole.rows[len(sheet.rows) :]:
        if all(_text(left_out.cells.get(name, "")) for name in used.intersection(whole.rows[0].cells)):
            raise UsageError(f"{left_out.where}: this row may be a case or the table's totals: rename it or delete it")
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
    _refuse_a_misspelt_column(path, {name for row in rows for name in row.cells}, used, defaults)
    if sheet.delimiter not in ("", ","):
        for name in used - {"id"}:
            _use_decimal_points(rows, name, is_european=sheet.delimiter == ";")
    return rows


def _refuse_a_misspelt_column(path: Path, columns: set[str], used: set[str], defaults: Collection[str]) -> None:
    """Raise UsageError if every row would take a default, though a column that nothing uses has nearly its name."""
    for name in sorted(used.intersection(defaults) - columns):
        if near := did_you_mean(name, columns - used, cutoff=0.8):
            raise UsageError(f"{path}: there is no column for {{{name}}}{near}, so every row would take the default")


def _text(cell: object) -> str:
    text = as_cell(cell).strip().replace("\r\n", "\n")
    kept = _KEPT_AS_TEXT.fullmatch(text)
    return kept[1] if kept else text


def _use_decimal_points(rows: list[Row], name: str, *, is_european: bool) -> None:
    """Rewrite a column of numbers that have decimal commas, as a spreadsheet saves them in much of Europe."""
    filled = [row for row in rows if row.cells.get(name)]
    if not all(_EUROPEAN_NUMBER.fullmatch(row.cells[name]) for row in filled):
        return
    with_a_comma = [row for row in filled if "," in row.cells[name]]
    with_a_point = [row for row in filled if "." in row.cells[name]] if is_european else []
    deciding = with_a_comma or with_a_point
    if not deciding:
        return
    if all(_MAY_BE_THOUSANDS.fullmatch(row.cells[name]) for row in deciding):
        where, cell = deciding[0].where, deciding[0].cells[name]
        whole, fraction = re.split("[.,]", cell)
        sign, choice = "comma" if with_a_comma else "point", f"{whole}{fraction} or {whole},{fraction}0"
        raise UsageError(f"{where}: the {sign} of {cell} in the column {name} has two readings: write {choice}")
    for row in filled:
        row.cells[name] = row.cells[name].replace(".", "").replace(",", ".")
