"""A benchmark's items, from files as people save them and as data sets are published."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json, as_list, as_object
from qualify.workloads.benchmark.answer_key import AnswerKey, ChoiceAnswer
from qualify.workloads.benchmark.choices import LETTERS, Choices, as_text, labelled, lettered, readings, unpacked
from qualify.workloads.benchmark.columns import COLUMNS, Layout, choice_columns, find_columns
from qualify.workloads.benchmark.spelling import as_first_released, unified, with_comma, with_point
from qualify.workloads.benchmark.spelling import normalised as normalised  # It was released under this name.
from qualify.workloads.benchmark.tables import FileRow, ItemSheet, keyed, read_sheet, without_totals

STARTER = Path(__file__).with_name("starter.jsonl")
Warn = Callable[[str], None]
Pairs = list[tuple[str, Any]]


class Item(NamedTuple):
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


def content_hash(question: str, expected: str, *also: str) -> str:
    return jsonio.digest([" ".join(question.split()), *sorted(map(_hashed, (expected, *also)))])[:32]


def answer_hash(answer: str) -> str:
    return jsonio.digest(_hashed(answer))[:32]


def _hashed(answer: str) -> str:
    return as_first_released(unified(answer) if re.search(r"\d[^\w\s]?[²³¹⁰-₉¼-¾]", answer) else answer)


def find_items(name_or_file: str | Path) -> Path:
    return STARTER if name_or_file == STARTER.stem else Path(name_or_file)


def read_items(path: Path, layout: Layout | None = None, warn: Warn = lambda _: None) -> list[Item]:
    layout = layout or Layout()
    if layout.decimal not in (None, ".", ","):
        raise UsageError(f"--decimal must be . or , and got {layout.decimal!r}")
    if layout.index_from not in (None, 0, 1):
        raise UsageError(f"--index-from must be 0 or 1; got {layout.index_from}")
    sheet = without_totals(read_sheet(path, layout.fit, layout.encoding), warn)
    if not sheet.rows:
        raise UsageError(f"{path} has no items")
    sheet = sheet._replace(rows=[row._replace(cells=_flattened(row.cells)) for row in sheet.rows])
    columns, rows = find_columns(path, sheet, layout), sheet.rows
    is_own = set(COLUMNS) <= set(rows[0].cells)  # A file that was written for qualify means what it first did.
    if is_own and layout.context is None and columns["context"]:
        warn(f"the column {columns['context'][0]} is left out; --context {columns['context'][0]} puts it first")
        columns["context"] = []

    def column(role: str) -> list[Any]:
        return [next((row.cells[name] for name in columns[role] if name in row.cells), None) for row in rows]

    cells = column("expected")
    if sheet.delimiter and all(_is_packed(cell) for cell in cells):
        cells = list(map(unpacked, cells))
    answers = [_answers(cell) or _refuse(row, columns["expected"]) for row, cell in zip(rows, cells, strict=True)]
    offered = _offered(sheet, columns, column("choices"), answers) if layout.choices != "" else [[] for _ in rows]
    choice_answers = [
        ChoiceAnswer(row.where, each, pairs)
        for row, listed, pairs in zip(rows, answers, offered, strict=True)
        if pairs
        for each in listed
    ]
    key = AnswerKey(choice_answers, layout.index_from, warn)
    items = []
    for row, item_id, asked, context, listed, pairs in zip(
        rows, _ids(sheet, columns["id"], column("id"), layout), *map(column, ("question", "context")), answers, offered,
        strict=True,
    ):  # fmt: skip
        question = _question(row, asked) or _refuse(row, columns["question"])
        if context not in (None, "", []) and (text := _context(row, context, columns["context"])) not in question:
            question = f"{text}\n\n{question}"
        if choices := lettered(pairs):
            accepted = [choices[key.place(ChoiceAnswer(row.where, each, pairs))][0] for each in listed]
            shown = "\n".join(f"{label}. {text}" for label, text in choices)
            question = f"{question}\n\n{shown}\n\nAnswer with the letter of one choice."
        else:
            accepted = [text for each in listed for text in _spellings(each)]
        expected, *also = dict.fromkeys(accepted)
        cell = as_text(row.cells.get(columns["expected"][0]))
        written = cell if is_own and _conclusion(cell) != cell else ""
        items.append(Item(item_id, question, expected, tuple(also), choices, written))
    if columns["context"] and layout.context is None and any(column("context")):
        warn(f"the column {columns['context'][0]} is put before each question; --context '' leaves it out")
    for name in {name for row in rows for name, cell in row.cells.items() if cell} & {"image", "audio", "files"}:
        warn(f"the column {name} is left out: only text is sent")
    return _with_decimal_points(items, sheet, layout.decimal, warn)


def _refuse(row: FileRow, names: list[str]) -> Any:
    raise UsageError(f"{row.where}: {names[0]} is missing, empty or not text")


def _flattened(cells: Json) -> Json:
    """ARC nests its choices in its question. TruthfulQA and BIG-bench score each choice, and name no answer."""
    question, scored = as_object(cells.get("question")), as_object(cells.get("mc1_targets", cells.get("target_scores")))
    asked = cells.get("question", cells.get("input"))
    if "stem" in question:
        return cells | {"question": question["stem"], "choices": question.get("choices")}
    if scored:
        texts, scores = list(scored), list(scored.values())
        if set(scored) == {"choices", "labels"}:
            texts, scores = as_list(scored["choices"]), as_list(scored["labels"])
        right = [text for text, score in zip(texts, scores, strict=False) if score == 1]
        kept = {name: cells[name] for name in ("id", "context") if name in cells}
        return kept | {"question": asked} | _mixed(asked, right, texts)
    wrong = [cell for name, cell in cells.items() if re.fullmatch(r"(distractor|incorrect_answer)_?\d", name)]
    if wrong and "correct_answer" in cells:
        mixed = _mixed(asked, [cells["correct_answer"]], [cells["correct_answer"], *wrong])
        return cells | {"choices": mixed["choices"], "correct_answer": mixed["answer"]}
    return cells


def _mixed(question: Any, right: list[Any], texts: list[Any]) -> Json:
    """Such files have the right choice first, so they get another order, and the same one each time."""
    order = sorted(texts, key=lambda text: jsonio.digest(list(map(as_text, [question, text]))))
    return {"choices": order, "answer": [label for label, text in zip(LETTERS, order, strict=False) if text in right]}


def _ids(sheet: ItemSheet, names: list[str], cells: list[Any], layout: Layout) -> list[str]:
    """Without ids, items are numbered from 1."""
    ids = list(map(as_text, cells))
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


def _question(row: FileRow, cell: Any) -> str:
    """A list of chat messages becomes one text."""
    if not isinstance(cell, list):
        return as_text(cell)
    said = []
    for message in map(as_object, cell):
        content = message.get("content")
        parts = [as_object(part).get("text") for part in content] if isinstance(content, list) else [content]
        if not all(isinstance(part, str) for part in parts):
            raise UsageError(f"{row.where}: a part of the question is not text, and only text is sent")
        said.append((as_text(message.get("role")), "\n".join(map(as_text, parts))))
    is_dialogue = any(role == "assistant" for role, _ in said)
    return "\n\n".join(f"{role}: {text}" if is_dialogue else text for role, text in said).strip()


def _context(row: FileRow, cell: Any, names: list[str]) -> str:
    if isinstance(cell, dict | list):
        return jsonio.strings(cell).strip() or _refuse(row, names)
    return as_text(cell)


def _is_packed(cell: Any) -> bool:
    value = unpacked(cell)
    return bool(_answers(value)) if isinstance(value, dict) else {type(each) for each in as_list(value)} == {str}


def _answers(cell: Any) -> list[Any]:
    """One, a list, or an object such as TriviaQA's and SQuAD's."""
    if isinstance(cell, dict):
        parts = [keyed(cell).get(name) for name in ("value", "text", "spans", "aliases")]
        return [each for part in parts if not isinstance(part, dict) for each in _answers(part)]
    if isinstance(cell, list):
        return [each for part in cell if not isinstance(part, list) for each in _answers(part)]
    answer = _conclusion(cell) if isinstance(cell, str) else cell
    return [answer] if as_text(answer) else []


def _conclusion(solution: str) -> str:
    """A worked solution ends in `#### 18`, or has its result in a box."""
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
    """A question whose answer is stored as a boolean is one that asks for yes or no."""
    return [as_text(answer), *(["yes" if answer else "no"] if isinstance(answer, bool) else [])]


def _offered(
    sheet: ItemSheet, columns: dict[str, list[str]], cells: list[Any], answers: list[list[Any]]
) -> list[Pairs]:
    if columns["choices"]:
        offered = [[] if cell in (None, "", "[]") else labelled(cell) for cell in cells]
    else:
        used = {name for names in columns.values() for name in names}
        unused = {name for row in sheet.rows for name in row.cells} - used
        spread = choice_columns(unused)
        for name in sorted(unused) if not spread and columns["expected"] != ["expected"] else []:
            _refuse_if_choices(sheet, name, answers)
        offered = [
            [(label, row.cells[name]) for name, label in spread.items() if as_text(row.cells.get(name))]
            for row in sheet.rows
        ]
        named = (_names_a_choice(listed[0], pairs) for listed, pairs in zip(answers, offered, strict=True))
        if set(spread) == set(spread.values()) and not (all(named) or len(spread) > 3):  # Just columns a and b.
            return [[] for _ in offered]
    for row, cell, pairs in zip(sheet.rows, cells, offered, strict=True):
        is_usable = 1 < len(pairs) <= len(LETTERS) and all(as_text(text) for _, text in pairs)
        if not is_usable and (pairs or cell not in (None, "", "[]", [])):
            raise UsageError(f"{row.where}: the choices are not a list of 2 to 26 texts; --choices '' leaves them out")
    return offered


def _names_a_choice(answer: Any, pairs: Pairs) -> bool:
    """In any way that it can be read, with indexes that count from 0 or from 1."""
    return any(readings(answer, pairs, first_index) for first_index in (0, 1))


def _refuse_if_choices(sheet: ItemSheet, name: str, answers: list[list[Any]]) -> None:
    """Lists that every answer picks from, under a name that is not a usual one."""
    lists = (as_list(unpacked(row.cells.get(name))) for row in sheet.rows)
    if all(
        1 < len(texts) <= len(LETTERS)
        and all(isinstance(t, str) for t in texts)
        and _names_a_choice(a[0], labelled(texts))
        for texts, a in zip(lists, answers, strict=True)
    ):
        raise UsageError(f"{sheet.rows[0].where}: {name} may be the choices; give --choices {name}, or --choices ''")


def _with_decimal_points(items: list[Item], sheet: ItemSheet, mark: str | None, warn: Warn) -> list[Item]:
    """A spreadsheet separates cells by semicolons where its decimal mark is a comma, but so do some people."""
    numbers = [(unified(item.expected), row) for item, row in zip(items, sheet.rows, strict=True)]
    commas = [(text, row) for text, row in numbers if with_comma(text) and not with_point(text) and " " not in text]
    points = [text for text, _ in numbers if with_point(text) and not with_comma(text)]
    unclear = [(t, row) for t, row in numbers if len({with_point(t), with_comma(t)} - {None}) == 2]
    way_out = "--decimal , or --decimal . says which is the decimal mark"
    if mark is None and sheet.delimiter == ";":
        for text, row in unclear if bool(commas) == bool(points) else []:
            if commas or "," in text:
                raise UsageError(f"{row.where}: {text} may be {with_point(text)} or {with_comma(text)}; {way_out}")
        mark = "," if commas else None
    for text, row in commas[:1] if mark is None and sheet.delimiter else []:
        warn(f"{row.where}: {text} is taken as text; {way_out}")
    if mark != ",":
        return items
    changed = (
        (item, None if item.choices or not re.search("[., ']", text) else with_comma(text))
        for item, (text, _) in zip(items, numbers, strict=True)
    )
    return [item._replace(expected=number, written=item.expected) if number else item for item, number in changed]
