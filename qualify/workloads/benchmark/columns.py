"""Which of a file's columns are an item's question, answer and the rest."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from qualify.base.config import did_you_mean
from qualify.base.errors import UsageError
from qualify.base.slots import slot_name
from qualify.base.text import one_line
from qualify.workloads.benchmark.tables import ItemSheet

OWN_COLUMNS = frozenset({"id", "question", "expected"})  # A file that has all of these was written for qualify.
# The names that a column of each role usually has. A later string counts only if no column has a name of an earlier.
_USUAL_NAMES = {
    "question": ("question input prompt problem query instruction", "question_stem ctx goal sentence inputs"),
    "expected": (
        """expected answer answers target targets label output answerkey answer_key ideal gold reference ground_truth
        expected_answer expected_output correct_answer final_answer gold_answer accepted_answers""",
        "answer_index answer_idx answer_number correct",
        "solution",
    ),
    "id": ("id", "question_id questionid task_id unique_id item_id qid uid"),
    "choices": ("choices options endings answer_choices multiple_choice_targets",),
    "context": ("context passage article paragraph story body",),
}
# A column that holds one choice: "a", "option_a" or "ending0".
_ONE_CHOICE = re.compile(r"(?:(?:choice|option|answer|ending|sol|op)_?([a-j]|\d)|([a-j]))")


@dataclass(frozen=True)
class Layout:
    """What the user's flags say about an item file.

    None leaves a column to the usual names, and an empty name means that there is no such column.
    """

    question: str | None = None
    expected: str | None = None
    id: str | None = None
    choices: str | None = None
    context: str | None = None
    decimal: str | None = None
    index_from: int | None = None  # The number that the answers give to the first choice.
    encoding: str | None = None

    def candidates(self, role: str, names: Collection[str]) -> list[str]:
        """Return those of the column names that could have a role, such as "question"."""
        if (given := getattr(self, role)) is not None:
            return [slot_name(given)] if given and slot_name(given) in names else []
        taken = {slot_name(each) for other in _USUAL_NAMES if (each := getattr(self, other))}
        found = (
            [name for name in names if name in usual.split() and name not in taken] for usual in _USUAL_NAMES[role]
        )
        return next(filter(None, found), [])

    def fit(self, names: Collection[str]) -> int:
        """Count how many of the two columns that an item needs, question and answer, are among these names."""
        return bool(self.candidates("question", names)) + bool(self.candidates("expected", names))


def find_columns(path: Path, sheet: ItemSheet, layout: Layout) -> dict[str, list[str]]:
    """Return the columns of each role, or refuse a file in which they are missing or in doubt.

    A role has several columns if the rows differ in which of them they have.
    """
    names = [name for name in dict.fromkeys(name for row in sheet.rows for name in row.cells) if name]
    listed = one_line(", ".join(names), 200) or "none"
    for role in _USUAL_NAMES:
        if (given := getattr(layout, role)) and slot_name(given) not in names:
            near = did_you_mean(given, names)
            raise UsageError(f"--{role}: {path} has no column {given!r}{near}; its columns are: {listed}")
    found = {role: layout.candidates(role, names) for role in _USUAL_NAMES}
    if missing := [role for role in ("question", "expected") if not found[role]]:
        flags = " and ".join(f"--{role} COLUMN" for role in missing)
        raise UsageError(f"{path} has no header for {' or '.join(missing)}: give {flags}; its columns are: {listed}")
    for role, columns in found.items():
        if role in columns and OWN_COLUMNS.issubset(names):
            columns[:] = [role]
        if any(name in sheet.repeated_names for name in columns):
            raise UsageError(f"{path}: the name of the column {columns[0]!r} is there twice")
        values = ({repr(row.cells[name]) for name in columns if name in row.cells} for row in sheet.rows)
        if len(columns) > 1 and any(len(each) > 1 for each in values):
            raise UsageError(f"{path} has both {' and '.join(columns)}: say which one it is with --{role} COLUMN")
    if found["question"] == found["expected"]:
        raise UsageError("--question and --expected name the same column")
    return found


def choice_columns(names: Collection[str]) -> dict[str, str]:
    """Find the columns that hold one choice each, such as A or option_1, and return each one's label by its name."""
    found = {name: match[1] or match[2] for name in names if (match := _ONE_CHOICE.fullmatch(name))}
    labels = "".join(sorted(found.values()))
    are_consecutive = len(labels) > 1 and any(
        sequence.startswith(labels) for sequence in ("abcdefghij", "0123456789", "123456789")
    )
    return dict(sorted(found.items(), key=lambda each: each[1])) if are_consecutive else {}
