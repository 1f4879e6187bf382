"""Item files, as people save them, and grading an answer."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base import jsonio
from qualify.base.config import read_text
from qualify.base.errors import UsageError

COLUMNS = ("id", "question", "expected")
STARTER = Path(__file__).with_name("starter.jsonl")
_MOST_TITLE_ROWS = 20

Rows = Iterator[tuple[int, dict[str, Any]]]


class Item(NamedTuple):
    id: str
    question: str
    expected: str

    @property
    def content_hash(self) -> str:
        return content_hash(self.question, self.expected)


def content_hash(question: str, expected: str) -> str:
    return jsonio.digest([" ".join(question.split()), normalised(expected)])[:32]


def answer_hash(answer: str) -> str:
    return jsonio.digest(normalised(answer))[:32]


def normalised(answer: str) -> str:
    """Letter case, spacing, a final full stop and the spelling of a plain number make no answer wrong."""
    text = " ".join(unicodedata.normalize("NFKC", answer).casefold().split()).removesuffix(".")
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,15})(\.[0-9]{1,12})?", text):
        return f"{Decimal(text).normalize() + 0:f}"
    return text


def find_items(name_or_file: str | Path) -> Path:
    return STARTER if name_or_file == STARTER.stem else Path(name_or_file)


def read_items(path: Path) -> list[Item]:
    text = read_text(path)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    items: dict[str, Item] = {}
    for line, row in _json_rows(path, text) if is_json else _csv_rows(path, text):
        values = [row.get(name) for name in COLUMNS]
        for name, value in zip(COLUMNS, values, strict=True):
            if value is None or not str(value).strip() or isinstance(value, dict | list):
                raise UsageError(f"{path}, line {line}: {name} is missing, empty or not text")
        item = Item(*(value.strip() if isinstance(value, str) else json.dumps(value) for value in values))
        if items.setdefault(item.id, item) is not item:
            raise UsageError(f"{path}, line {line}: the id {item.id!r} is a duplicate")
    if not items:
        raise UsageError(f"{path} has no items")
    return list(items.values())


def _json_rows(path: Path, text: str) -> Rows:
    with suppress(ValueError):
        if isinstance(whole := jsonio.loads(text), list):
            text = "\n".join(map(json.dumps, whole))
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    has_title = bool(lines) and "{" not in lines[0][1] and '":' not in lines[0][1]
    for number, line in lines[has_title:]:
        try:
            yield number, {name.strip().casefold(): value for name, value in jsonio.load_object(line).items()}
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: not a JSON object ({getattr(error, 'msg', error)})") from None


def _names(row: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in row]


def _header(text: str) -> tuple[str, int, list[str]] | None:
    """The delimiter is the one that makes a header out of one of the first lines."""
    for index, line in enumerate(islice(io.StringIO(text), _MOST_TITLE_ROWS)):
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
                if set(COLUMNS) <= set(names):
                    return delimiter, index + 1, names
    return None


def _csv_rows(path: Path, text: str) -> Rows:
    found = _header(text)
    if found is None:
        raise UsageError(f"{path} has no header row with the columns {', '.join(COLUMNS)}")
    delimiter, skipped, names = found
    if any(names.count(name) > 1 for name in COLUMNS):
        raise UsageError(f"{path}, line {skipped}: a column's name is there twice")
    lines = islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            line = skipped + reader.line_num
            if "".join(row[len(names) :]).strip():
                raise UsageError(
                    f"{path}, line {line}: too many cells; put text that has {delimiter!r} in it in quotes"
                )
            if "".join(row).strip() and _names(row) != names:
                yield line, dict(zip(names, row, strict=False))
    except csv.Error as error:
        raise UsageError(f"{path}, line {skipped + reader.line_num}: {error}; check the quotes") from None
