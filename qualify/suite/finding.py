"""Finding the cases that some files and folders stand for."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from qualify.base.config import did_you_mean
from qualify.base.errors import UsageError
from qualify.base.jsonio import as_object
from qualify.base.slots import slot_name
from qualify.base.text import one_line
from qualify.suite.table import read_rows
from qualify.workloads.scenario.files import Layer, ScenarioTemplate, read_template
from qualify.workloads.scenario.spec import Scenario, as_cell

MOST_CASES = 100_000
MOST_ID_CHARS = 200

Warn = Callable[[str], None]


class WrittenCase(NamedTuple):
    """A case as its files have it. Its scenario is made only when it is needed, so a long table stays small."""

    id: str
    template: ScenarioTemplate
    cells: Mapping[str, str] = {}
    row: str = ""  # Where its row is, if it has one.
    table: Path | None = None

    def scenario(self) -> Scenario:
        """Raises UsageError, which names the file and the line."""
        return self.template.scenario(self.cells, self.row)

    @property
    def place(self) -> str:
        return self.row or self.template.layers[-1].place_of()


def find_cases(paths: Sequence[Path], warn: Warn) -> list[WrittenCase]:
    """Return every case, in the order of the files. Raises UsageError."""
    found: dict[str, WrittenCase] = {}
    files = {os.path.realpath(file): file for path in paths for file in _files_in(path)}
    for file in files.values():
        for case in _cases_in(read_template(file), warn):
            if len(case.id) > MOST_ID_CHARS or not case.id.isprintable():
                raise UsageError(f"{case.place}: an id is one line of at most {MOST_ID_CHARS} characters")
            if case.id in found:
                raise UsageError(f"{case.place}: the id {case.id} is taken already, by {found[case.id].place}")
            if len(found) == MOST_CASES:
                raise UsageError(f"{case.place}: a suite may have {MOST_CASES:,} cases at most")
            found[case.id] = case
    return list(found.values())


def selected(cases: list[WrittenCase], globs: Sequence[str]) -> list[WrittenCase]:
    """Return the cases that --case asks for. A glob may fit a whole id, or the part on either side of its slash."""
    if not globs:
        return cases
    ids = [case.id for case in cases]
    chosen: set[str] = set()
    for glob in globs:
        fitting = [glob] if glob in ids else [each for each in ids if _fits(each, glob)]
        if not fitting:
            near = did_you_mean(glob, ids[:1000]) or f" (the first is {ids[0]})"
            raise UsageError(f"--case {one_line(glob, 80)} fits no case in {cases[0].template.path}{near}")
        chosen.update(fitting)
    return [case for case in cases if case.id in chosen]


def _fits(case_id: str, glob: str) -> bool:
    return any(part == glob or fnmatchcase(part, glob) for part in (case_id, *case_id.split("/", 1)))


def _files_in(path: Path) -> list[Path]:
    """Return the scenario files that a path stands for."""
    if not path.is_dir():
        return [path]
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    files = [path / name for name in names if name.lower().endswith(".toml") and not name.startswith(("_", "."))]
    if not files:
        raise UsageError(f"{path} has no case: it has no *.toml file whose name does not begin with _")
    return files


def _cases_in(template: ScenarioTemplate, warn: Warn) -> list[WrittenCase]:
    """Return a file's cases. One that has neither `cases` nor a `[[case]]` is a case itself."""
    stem = template.path.stem
    if not template.has_cases:
        return [WrittenCase(stem, template)]
    unnamed = list(_rows_of(template, warn))
    unnamed += [case for layer in template.layers for case in _written_out(template, layer)]
    if not unnamed:
        raise UsageError(f"{template.place_of(('case',))}: there is no case in the list")
    return [case._replace(id=f"{stem}/{case.id or number}") for number, case in enumerate(unnamed, 1)]


def _rows_of(template: ScenarioTemplate, warn: Warn) -> Iterator[WrittenCase]:
    """Yield a case for each row of the file's table. An empty cell takes what the file has in `values`."""
    layer = template.last_with("cases")
    if layer is None:
        return
    name = layer.data["cases"]
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise UsageError(f"{layer.place_of('cases')}: cases is the path of a table; write single cases under [[case]]")
    path = layer.file.path.parent / name
    if not os.path.isfile(path):
        raise UsageError(f"{layer.place_of('cases')}: there is no file {path}")
    defaults = set(map(slot_name, as_object(template.data.get("values"))))
    rows = read_rows(path, template.needed_values, template.slots, defaults, warn)
    if not rows:
        raise UsageError(f"{layer.place_of('cases')}: {path} has no row, so there is no case")
    for row in rows:
        cells = {column: cell for column, cell in row.cells.items() if cell or column not in defaults}
        yield WrittenCase(row.cells.get("id", ""), template, cells, row.where, path)


def _written_out(template: ScenarioTemplate, layer: Layer) -> Iterator[WrittenCase]:
    """Yield a case for each `[[case]]` of one of the template's files."""
    tables = layer.data.get("case", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{layer.place_of('case')}: case must be a list of tables, each under [[case]]")
    for index, table in enumerate(tables):
        own = Layer(layer.file, ("case", index), {key: value for key, value in table.items() if key != "id"})
        if not isinstance(table.get("rule", []), list):
            raise UsageError(f"{own.place_of('rule')}: rule must be a list of tables, each under [[case.rule]]")
        if type(table.get("id", "")) not in (str, int):
            raise UsageError(f"{own.place_of('id')}: id must be text")
        yield WrittenCase(as_cell(table.get("id", "")).strip(), template.with_case(own))
