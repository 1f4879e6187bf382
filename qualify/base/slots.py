"""Texts with a `{name}` in them, which stands for a value. `{{name}}` stands for `{name}` itself."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
_SLOT = re.compile(rf"\{{\{{({NAME})\}}\}}|\{{({NAME})\}}")  # An escaped {{name}}, or a {name} to fill.


def slots(template: str) -> list[str]:
    """Return the name in each `{name}` of the text."""
    return [found[2] for found in _SLOT.finditer(template) if found[2]]


def slots_throughout(value: Any) -> Iterator[str]:
    """Yield the name in each `{name}` of any text inside some JSON."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from slots_throughout(part)
    elif isinstance(value, str):
        yield from slots(value)


def slot_name(heading: str) -> str:
    """Spell a column's heading so that letter case and separators make no difference: "Order ID" is order_id."""
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def is_one_slot(template: object) -> bool:
    """Whether a text is a `{name}` and nothing else."""
    return isinstance(template, str) and re.fullmatch(rf"\{{{NAME}\}}", template) is not None


def filled(template: str, values: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    """Return the text with each slot's value, after `quote`. Other braces stay, so JSON needs no escaping."""

    def fill(found: re.Match[str]) -> str:
        escaped_name, name = found.groups()
        if not name:
            return f"{{{escaped_name}}}"
        return quote(values[name]) if name in values else found[0]

    return _SLOT.sub(fill, template)


def filled_throughout(value: Any, values: Mapping[str, str]) -> Any:
    """Return a copy of some JSON in which every text is `filled`."""
    if isinstance(value, dict):
        return {key: filled_throughout(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [filled_throughout(item, values) for item in value]
    return filled(value, values) if isinstance(value, str) else value


def escaped(text: str) -> str:
    """Return a template that `filled` turns back into this very text."""
    return re.sub(rf"\{{{NAME}\}}", r"{\g<0>}", text)


def as_number(text: str) -> int | float | None:
    """Return the number that a slot's value spells, such as 1,250.00 or 49,90 €. A leading zero makes it an id."""
    if re.fullmatch(r"-?\d(\.\d{1,20})?[eE][+-]\d\d", text.strip(), re.ASCII):  # As a spreadsheet shortens one.
        return float(text)
    text = re.sub(r"^(\D{0,2}\d+),(\d\d?)$", r"\1.\2", re.sub(r"\s?[$€£]$", "", text.strip()))
    found = re.fullmatch(r"(-?)[$€£]?((?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,99})(\.\d{1,99})?)", text, re.ASCII)
    if found is None:
        return None
    digits = found[1] + found[2].replace(",", "")
    return float(digits) if found[3] else int(digits)
