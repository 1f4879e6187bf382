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
LabelledChoices = list[tuple[str, Any]]  # As a file gives them: a label may be empty, and a text of any type.

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""

# In what NumPy prints: a string with any gap before the next one, or the wrapping of an array.
_NUMPY_PART = re.compile(rf"({_QUOTED})(\s+(?=['\"]))?|array\(|,\s*dtype=\w+\)", re.DOTALL)
_LABEL_IN_A_QUESTION = re.compile(r"(?:^|(?<=\s))\(?([A-Z])[).:] ")  # "(A) ", "A. " or "A: ".


def cell_text(value: Any) -> str:
    """Return a cell's value as text. It is empty for a missing value, NaN, a list, an object or bytes."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    is_nan = value != value
    if value is None or is_nan or isinstance(value, dict | list | bytes):
        return ""
    return str(value)


def unpacked(cell: Any) -> Any:
    """Parse a list or an object that was written into one cell, as JSON or as Python or NumPy prints it.

    Any other cell is returned as it is.
    """
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    with suppress(ValueError):
        return jsonio.loads(cell)
    # Between NumPy's strings there are no commas, and Python would join them.
    source = _NUMPY_PART.sub(_as_python, cell.strip())
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(source)
    return cell


def _as_python(numpy_part: re.Match[str]) -> str:
    string, gap = numpy_part.groups("")
    return f"{string}," if gap else string


def labelled(given: Any) -> LabelledChoices:
    """Read a cell of choices, and return each with the label that the file gives it, if it gives one."""
    given = unpacked(given)
    if isinstance(given, str):
        given = list(choices_in(given)) or given.split(_separator_in(given))
    if isinstance(given, dict):
        texts = given.get("text")
        labels = jsonio.as_list(given.get("label"))
        if isinstance(texts, list):
            given = list(zip(labels, texts, strict=False)) if len(labels) == len(texts) else texts
        else:
            given = list(given.items())
    return _with_prefixes_as_labels([_label_and_text(each) for each in jsonio.as_list(given)])


def _separator_in(cell: str) -> str:
    return next((separator for separator in "\n|" if separator in cell), ";")


def _with_prefixes_as_labels(pairs: LabelledChoices) -> LabelledChoices:
    """If the texts begin with "A. ", "B. " and so on, take those letters off and use them as the labels."""
    prefixes = [
        re.match(rf"\(?{label}[).:] ?", cell_text(text)) for label, (_, text) in zip(LETTERS, pairs, strict=False)
    ]
    if len(prefixes) == len(pairs) and all(prefixes):
        return [(label, found.string[found.end() :]) for label, found in zip(LETTERS, prefixes, strict=False) if found]
    return pairs


def _label_and_text(choice: Any) -> tuple[str, Any]:
    if isinstance(choice, dict):
        return cell_text(choice.get("label", choice.get("key"))), choice.get("text", choice.get("value"))
    if isinstance(choice, tuple) and choice:
        return cell_text(choice[0]), choice[-1]
    return "", choice


def lettered(pairs: Sequence[tuple[str, Any]]) -> Choices:
    """Give each choice a letter. Labels that are letters already are kept, since a choice may refer to another."""
    labels = [label.upper() for label, _ in pairs]
    is_kept = len(set(labels).intersection(LETTERS)) == len(labels)
    return tuple(zip(labels if is_kept else LETTERS, (cell_text(text) for _, text in pairs), strict=False))


def as_index(answer: Any) -> int | None:
    """Return the answer as a number if it is a small whole one. A spreadsheet may have saved 2 as 2.0 or 2,00."""
    found = re.fullmatch(r"([0-9]{1,2})([.,]00?)?", cell_text(answer))
    return int(found[1]) if found else None


def readings(answer: Any, pairs: Sequence[tuple[str, Any]], first_index: int = 0) -> dict[str, int]:
    """Return the position of the choice that an answer names, for each way to take it: "label", "index" or "text"."""
    found = {}
    text = cell_text(answer)
    name = text.strip("().").upper()
    labels = [label.upper() for label, _ in pairs]
    letters = [label for label, _ in lettered(pairs)]
    can_be_a_label = type(answer) is not int or "0" in labels
    if name and name in labels and can_be_a_label:
        found["label"] = labels.index(name)
    elif name in letters:
        found["label"] = letters.index(name)
    if (index := as_index(answer)) is not None and 0 <= index - first_index < len(pairs):
        found["index"] = index - first_index
    for place, (_, choice) in enumerate(pairs):
        forms = (cell_text(choice), f"{letters[place]}. {cell_text(choice)}", f"{letters[place]}) {cell_text(choice)}")
        types_agree = isinstance(answer, str) or not isinstance(choice, str)  # The number 2 is not the text "2".
        is_better = "text" not in found or text == cell_text(choice)
        if types_agree and is_better and normalised(text) in map(normalised, forms):
            found["text"] = place
    return found


def choices_in(question: str) -> Choices:
    """Return the choices that a question lists itself, as in "(A) red (B) blue"."""
    labels = list(_LABEL_IN_A_QUESTION.finditer(question))
    starts = [n for n, label in enumerate(labels) if label[1] == "A"]
    if not starts:
        return ()
    in_order: list[re.Match[str]] = []
    for label in labels[starts[-1] :]:
        if LETTERS.index(label[1]) == len(in_order):
            in_order.append(label)
    if len(in_order) < 2:
        return ()
    ends = [*(label.start() for label in in_order[1:]), len(question)]
    return tuple(
        (label[1], question[label.end() : end].split("\n")[0].strip(" ,;"))
        for label, end in zip(in_order, ends, strict=True)
    )
