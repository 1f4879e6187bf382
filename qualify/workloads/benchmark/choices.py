"""An item's choices, in the shapes that data sets give them, and which of them its answer names."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from qualify.base import jsonio
from qualify.workloads.benchmark.spelling import normalised

LETTERS = tuple(ascii_uppercase)
Choices = tuple[tuple[str, str], ...]  # Each one's label and text.

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


def as_text(value: Any) -> str:
    """Empty for what is no single value."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None or value != value or isinstance(value, dict | list | bytes) else str(value)


def unpacked(cell: Any) -> Any:
    """A list or an object that was written into one cell: as JSON, or as Python or NumPy prints it."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    with suppress(ValueError):
        return jsonio.loads(cell)
    # Between NumPy's strings there are no commas, and Python would join them.
    source = re.sub(rf"({_QUOTED})(\s+(?=['\"]))?|array\(|,\s*dtype=\w+\)", _with_commas, cell.strip(), flags=re.DOTALL)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(source)
    return cell


def _with_commas(found: re.Match[str]) -> str:
    return (found[1] or "") + "," * bool(found[2])


def labelled(given: Any) -> list[tuple[str, Any]]:
    """Each choice with the label that the file gives it, if it gives one."""
    given = unpacked(given)
    if isinstance(given, str):
        given = list(choices_in(given)) or re.split(r"\n" if "\n" in given else r"\|" if "|" in given else ";", given)
    if isinstance(given, dict):
        texts, labels = given.get("text"), jsonio.as_list(given.get("label"))
        if isinstance(texts, list):
            given = list(zip(labels, texts, strict=False)) if len(labels) == len(texts) else texts
        else:
            given = list(given.items())
    pairs = [_pair(each) for each in jsonio.as_list(given)]
    prefixes = [
        re.match(rf"\(?{label}[).:] ?", as_text(text)) for label, (_, text) in zip(LETTERS, pairs, strict=False)
    ]
    if len(prefixes) == len(pairs) and all(prefixes):
        return [(label, found.string[found.end() :]) for label, found in zip(LETTERS, prefixes, strict=False) if found]
    return pairs


def _pair(choice: Any) -> tuple[str, Any]:
    if isinstance(choice, dict):
        return as_text(choice.get("label", choice.get("key"))), choice.get("text", choice.get("value"))
    return (as_text(choice[0]), choice[-1]) if isinstance(choice, tuple) and choice else ("", choice)


def lettered(pairs: Sequence[tuple[str, Any]]) -> Choices:
    """Letters stay as they are, since a choice may refer to another. Other labels become letters."""
    labels = [label.upper() for label, _ in pairs]
    is_kept = len(set(labels).intersection(LETTERS)) == len(labels)
    return tuple(zip(labels if is_kept else LETTERS, (as_text(text) for _, text in pairs), strict=False))


def as_index(answer: Any) -> int | None:
    """The number, if the answer is a small whole one. A spreadsheet may have saved 2 as 2.0 or 2,00."""
    found = re.fullmatch(r"([0-9]{1,2})([.,]00?)?", as_text(answer))
    return int(found[1]) if found else None


def readings(answer: Any, pairs: Sequence[tuple[str, Any]], first_index: int = 0) -> dict[str, int]:
    """The place of the choice that an answer names, in each way that it can be taken."""
    text, found = as_text(answer), {}
    name = text.strip("().").upper()
    labels, letters = [label.upper() for label, _ in pairs], [label for label, _ in lettered(pairs)]
    if name and name in labels and not (type(answer) is int and "0" not in labels):
        found["label"] = labels.index(name)
    elif name in letters:
        found["label"] = letters.index(name)
    if (index := as_index(answer)) is not None and 0 <= index - first_index < len(pairs):
        found["index"] = index - first_index
    for place, (_, choice) in enumerate(pairs):
        forms = (as_text(choice), f"{letters[place]}. {as_text(choice)}", f"{letters[place]}) {as_text(choice)}")
        if normalised(text) in map(normalised, forms) and isinstance(answer, str) >= isinstance(choice, str):
            found["text"] = place if text == as_text(choice) else found.get("text", place)
    return found


def choices_in(question: str) -> Choices:
    """Those that a question lists itself, as in "(A) red (B) blue"."""
    marks = list(re.finditer(r"(?:^|(?<=\s))\(?([A-Z])[).:] ", question))
    starts = [n for n, mark in enumerate(marks) if mark[1] == "A"]
    run: list[re.Match[str]] = []
    for mark in marks[starts[-1] :] if starts else []:
        if (mark[1],) == LETTERS[len(run) : len(run) + 1]:
            run.append(mark)
    if len(run) < 2:
        return ()
    ends = [*(mark.start() for mark in run[1:]), len(question)]
    return tuple(
        (mark[1], question[mark.end() : end].split("\n")[0].strip(" ,;")) for mark, end in zip(run, ends, strict=True)
    )
