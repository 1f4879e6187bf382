"""A benchmark's items, from files as people save them and as data sets are published."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json, as_list, as_object
from qualify.workloads.benchmark.answer_key import AnswerKey, ChoiceAnswer
from qualify.workloads.benchmark.choices import (
    LETTERS,
    Choices,
    LabelledChoices,
    cell_text,
    labelled,
    lettered,
    readings,
    unpacked,
)
from qualify.workloads.benchmark.columns import OWN_COLUMNS, Layout, choice_columns, find_columns
from qualify.workloads.benchmark.hashes import content_hash
from qualify.workloads.benchmark.spelling import decimal_comma_number, decimal_point_number, unified
from qualify.workloads.benchmark.tables import FileRow, ItemSheet, keyed, read_sheet, without_totals

STARTER = Path(__file__).with_name("starter.jsonl")
Warn = Callable[[str], None]
_EMPTY_CELLS = (None, "", "[]")


class Item(NamedTuple):
    """One question of a benchmark, and the answers that are accepted for it."""

    id: str
    question: str  # All that is asked, with any context and choices.
    expected: str  # With choices, a label.
    also: tuple[str, ...] = ()  # Other accepted answers.
    choices: Choices = ()
    written: str = ""  # The answer as the file has it, if that has a decimal comma or was read out of a box.

    @property
    def accepted(self) -> tuple[str, ...]:
        return (self.expected, *self.also)

    @property
    def content_hash(self) -> str:
        return content_hash(self.question, *self.accepted)


def find_items(name_or_file: str | Path) -> Path:
    """Return the path of an item file. The name `starter` means the built-in one."""
    return STARTER if name_or_file == STARTER.stem else Path(name_or_file)


def read_items(path: Path, layout: Layout | None = None, warn: Warn = lambda _: None) -> list[Item]:
    """Read a file's items. What could be misread is refused, and what is left out is warned of."""
    layout = layout or Layout()
    if layout.decimal not in (None, ".", ","):
        raise UsageError(f"--decimal must be . or , and got {layout.decimal!r}")
    if layout.index_from not in (None, 0, 1):
        raise UsageError(f"--index-from must be 0 or 1; got {layout.index_from}")
    sheet = without_totals(read_sheet(path, layout.fit, layout.encoding), warn)
    if not sheet.rows:
        raise UsageError(f"{path} has no items")
    sheet = sheet._replace(rows=[row._replace(cells=_flattened(row.cells)) for row in sheet.rows])
    columns = find_columns(path, sheet, layout)
    rows = sheet.rows
    # Stored hashes cover the whole question, so a file that was written for qualify gains no context unasked.
    is_own = OWN_COLUMNS.issubset(rows[0].cells)
    if is_own and layout.context is None and columns["context"]:
        warn(f"the column {columns['context'][0]} is left out; --context {columns['context'][0]} puts it first")
        columns["context"] = []

    def column(role: str) -> list[Any]:
        """Return each row's cell for a role, or None where it has none."""
        return [next((row.cells[name] for name in columns[role] if name in row.cells), None) for row in rows]

    cells = column("expected")
    if sheet.delimiter and all(_is_packed(cell) for cell in cells):
        cells = list(map(unpacked, cells))
    answers = [
        _answers_in(cell) or _refuse_missing(row, columns["expected"]) for row, cell in zip(rows, cells, strict=True)
    ]
    offered = (
        _offered_choices(sheet, columns, column("choices"), answers) if layout.choices != "" else [[] for _ in rows]
    )
    choice_answers = [
        ChoiceAnswer(row.where, each, pairs)
        for row, listed, pairs in zip(rows, answers, offered, strict=True)
        if pairs
        for each in listed
    ]
    key = AnswerKey(choice_answers, layout.index_from, warn)
    ids = _ids(sheet, columns["id"], column("id"), layout)
    items = []
    for row, item_id, asked, context, listed, pairs in zip(
        rows, ids, column("question"), column("context"), answers, offered, strict=True
    ):
        question = _question_text(row, asked) or _refuse_missing(row, columns["question"])
        if context not in (None, "", []) and (text := _context_text(row, context, columns["context"])) not in question:
            question = f"{text}\n\n{question}"
        if choices := lettered(pairs):
            accepted = [choices[key.place(ChoiceAnswer(row.where, each, pairs))][0] for each in listed]
            shown = "\n".join(f"{label}. {text}" for label, text in choices)
            question = f"{question}\n\n{shown}\n\nAnswer with the letter of one choice."
        else:
            accepted = [text for each in listed for text in _spellings(each)]
        expected, *also = dict.fromkeys(accepted)
        cell = cell_text(row.cells.get(columns["expected"][0]))
        written = cell if is_own and _final_answer(cell) != cell else ""
        items.append(Item(item_id, question, expected, tuple(also), choices, written))
    if columns["context"] and layout.context is None and any(column("context")):
        warn(f"the column {columns['context'][0]} is put before each question; --context '' leaves it out")
    for name in {name for row in rows for name, cell in row.cells.items() if cell} & {"image", "audio", "files"}:
        warn(f"the column {name} is left out: only text is sent")
    if (layout.decimal or _decimal_mark(items, sheet, warn)) == ",":
        return list(map(_with_decimal_point, items))
    return items


def _refuse_missing(row: FileRow, names: list[str]) -> Any:
    raise UsageError(f"{row.where}: {names[0]} is missing, empty or not text")


def _flattened(cells: Json) -> Json:
    """Bring the rows of some well-known data sets into the usual shape: question, choices and answer.

    ARC nests its choices in its question. TruthfulQA and BIG-bench score each choice, and name no answer. Others have a
    column for the right answer and one for each wrong one.
    """
    question = as_object(cells.get("question"))
    scored = as_object(cells.get("mc1_targets", cells.get("target_scores")))
    asked = cells.get("question", cells.get("input"))
    if "stem" in question:
        return cells | {"question": question["stem"], "choices": question.get("choices")}
    if scored:
        texts, scores = list(scored), list(scored.values())
        if set(scored) == {"choices", "labels"}:
            texts, scores = as_list(scored["choices"]), as_list(scored["labels"])
        right = [text for text, score in zip(texts, scores, strict=False) if score == 1]
        kept = {name: cells[name] for name in ("id", "context") if name in cells}
        return kept | {"question": asked} | _shuffled_choices(asked, right, texts)
    wrong = [cell for name, cell in cells.items() if re.fullmatch(r"(distractor|incorrect_answer)_?\d", name)]
    if wrong and "correct_answer" in cells:
        mixed = _shuffled_choices(asked, [cells["correct_answer"]], [cells["correct_answer"], *wrong])
        return cells | {"choices": mixed["choices"], "correct_answer": mixed["answer"]}
    return cells


def _shuffled_choices(question: Any, right: list[Any], texts: list[Any]) -> Json:
    """Return the cells "choices" and "answer", with the choices in another order that is the same each time.

    These files have the right choice first.
    """
    order = sorted(texts, key=lambda text: jsonio.digest(list(map(cell_text, [question, text]))))
    return {"choices": order, "answer": [label for label, text in zip(LETTERS, order, strict=False) if text in right]}


def _ids(sheet: ItemSheet, names: list[str], cells: list[Any], layout: Layout) -> list[str]:
    """Return each item's id. If the file has no usable ids and was not meant to, items are numbered from 1."""
    ids = list(map(cell_text, cells))
    is_meant = layout.id or (names == ["id"] and any(cell is not None for cell in cells))
    if not is_meant and (not all(ids) or len(set(ids)) < len(ids)):
        return [str(number) for number in range(1, len(ids) + 1)]
    seen = set()
    for row, item_id in zip(sheet.rows, ids, strict=True):
        if not item_id or item_id in seen:
            what = f"the id {item_id!r} is a duplicate" if item_id else "id is missing, empty or not text"
            raise UsageError(f"{row.where}: {what}; --id '' numbers the items instead")
        seen.add(item_id)
    return ids


def _question_text(row: FileRow, cell: Any) -> str:
    """Return a question's cell as text. A list of chat messages becomes one text."""
    if not isinstance(cell, list):
        return cell_text(cell)
    said = []
    for message in map(as_object, cell):
        content = message.get("content")
        parts = [as_object(part).get("text") for part in content] if isinstance(content, list) else [content]
        if not all(isinstance(part, str) for part in parts):
            raise UsageError(f"{row.where}: a part of the question is not text, and only text is sent")
        said.append((cell_text(message.get("role")), "\n".join(map(cell_text, parts))))
    is_dialogue = any(role == "assistant" for role, _ in said)
    return "\n\n".join(f"{role}: {text}" if is_dialogue else text for role, text in said).strip()


def _context_text(row: FileRow, cell: Any, names: list[str]) -> str:
    if isinstance(cell, dict | list):
        return jsonio.strings(cell).strip() or _refuse_missing(row, names)
    return cell_text(cell)


def _is_packed(cell: Any) -> bool:
    """Return whether a CSV cell holds a list or an object of answers, written out as text."""
    value = unpacked(cell)
    return bool(_answers_in(value)) if isinstance(value, dict) else {type(each) for each in as_list(value)} == {str}


def _answers_in(cell: Any) -> list[Any]:
    """Return the answers in a cell, which holds one, a list, or an object such as TriviaQA's and SQuAD's."""
    if isinstance(cell, dict):
        parts = [keyed(cell).get(name) for name in ("value", "text", "spans", "aliases")]
        return [each for part in parts if not isinstance(part, dict) for each in _answers_in(part)]
    if isinstance(cell, list):
        return [each for part in cell if not isinstance(part, list) for each in _answers_in(part)]
    answer = _final_answer(cell) if isinstance(cell, str) else cell
    return [answer] if cell_text(answer) else []


def _final_answer(solution: str) -> str:
    """Return the result of a worked solution, which ends in `#### 18` or has a box. Other text is kept as it is."""
    if found := re.search(r"(?<!#)####(?:[ \t]*([^#\s].*))?\Z", solution.strip()):
        return found[1] or ""
    _, box, rest = solution.rpartition("\\boxed{")
    depth = 1
    for brace in re.finditer(r"(?<!\\)[{}]", rest if box else ""):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return rest[: brace.start()].strip() or solution
    return solution


def _spellings(answer: Any) -> list[str]:
    """Return the texts that are accepted for an answer. A boolean may also be given as yes or no."""
    if isinstance(answer, bool):
        return [cell_text(answer), "yes" if answer else "no"]
    return [cell_text(answer)]


def _offered_choices(
    sheet: ItemSheet, columns: dict[str, list[str]], cells: list[Any], answers: list[list[Any]]
) -> list[LabelledChoices]:
    """Return each row's choices, from one column that lists them or from a column for each. A row may have none."""
    if columns["choices"]:
        offered = [[] if cell in _EMPTY_CELLS else labelled(cell) for cell in cells]
    else:
        offered = _choices_from_a_column_each(sheet, columns, answers)
    for row, cell, pairs in zip(sheet.rows, cells, offered, strict=True):
        is_usable = 1 < len(pairs) <= len(LETTERS) and all(cell_text(text) for _, text in pairs)
        if not is_usable and (pairs or cell not in (*_EMPTY_CELLS, [])):
            raise UsageError(f"{row.where}: the choices are not a list of 2 to 26 texts; --choices '' leaves them out")
    return offered


def _choices_from_a_column_each(
    sheet: ItemSheet, columns: dict[str, list[str]], answers: list[list[Any]]
) -> list[LabelledChoices]:
    used = {name for names in columns.values() for name in names}
    unused = {name for row in sheet.rows for name in row.cells} - used
    labels = choice_columns(unused)
    if not labels and columns["expected"] != ["expected"]:
        for name in sorted(unused):
            _refuse_if_choices(sheet, name, answers)
    offered = [
        [(label, row.cells[name]) for name, label in labels.items() if cell_text(row.cells.get(name))]
        for row in sheet.rows
    ]
    # A few columns that are just called a and b may be anything. They are choices only if every answer names one.
    are_bare_letters = set(labels) == set(labels.values())
    named = (_names_a_choice(listed[0], pairs) for listed, pairs in zip(answers, offered, strict=True))
    if are_bare_letters and not all(named) and len(labels) <= 3:
        return [[] for _ in offered]
    return offered


def _names_a_choice(answer: Any, pairs: LabelledChoices) -> bool:
    """Return whether the answer names a choice in any way, with indexes that count from 0 or from 1."""
    return any(readings(answer, pairs, first_index) for first_index in (0, 1))


def _refuse_if_choices(sheet: ItemSheet, name: str, answers: list[list[Any]]) -> None:
    """Refuse a file if this column, though its name is not a usual one, holds lists that every answer picks from."""
    for row, listed in zip(sheet.rows, answers, strict=True):
        texts = as_list(unpacked(row.cells.get(name)))
        could_be_choices = 1 < len(texts) <= len(LETTERS) and all(isinstance(text, str) for text in texts)
        if not could_be_choices or not _names_a_choice(listed[0], labelled(texts)):
            return
    raise UsageError(f"{sheet.rows[0].where}: {name} may be the choices; give --choices {name}, or --choices ''")


def _decimal_mark(items: list[Item], sheet: ItemSheet, warn: Warn) -> str:
    """Infer the decimal mark of a file's answers, and refuse the file if that leaves a number in doubt.

    A spreadsheet separates cells by semicolons where its decimal mark is a comma, but so do some people.
    """
    if not sheet.delimiter:
        return "."
    only_with_comma, unclear = [], []
    has_points = False
    for item, row in zip(items, sheet.rows, strict=True):
        text = unified(item.expected)
        with_point, with_comma = decimal_point_number(text), decimal_comma_number(text)
        if with_point and not with_comma:
            has_points = True
        elif with_comma and not with_point and " " not in text:
            only_with_comma.append(f"{row.where}: {text}")
        elif with_point and with_comma and with_point != with_comma:
            unclear.append((text, f"{row.where}: {text} may be {with_point} or {with_comma}"))
    has_commas = bool(only_with_comma)
    way_out = "--decimal , or --decimal . says which is the decimal mark"
    if sheet.delimiter != ";":
        if has_commas:
            warn(f"{only_with_comma[0]} is taken as text; {way_out}")
        return "."
    if has_commas == has_points:  # The other answers don't settle it.
        for text, doubt in unclear:
            if has_commas or "," in text:
                raise UsageError(f"{doubt}; {way_out}")
    return "," if has_commas else "."


def _with_decimal_point(item: Item) -> Item:
    """Return the item with its answer, if that is a number with a decimal comma, in the usual spelling."""
    text = unified(item.expected)
    if item.choices or not re.search("[., ']", text):
        return item
    number = decimal_comma_number(text)
    return item._replace(expected=number, written=item.expected) if number else item
