"""Showing how a value differs from a test. A finding's reason says where, and only its `difference` has the values."""

import json
import re
from dataclasses import replace
from typing import Any

from qualify.checks import Finding
from qualify.value_tests import Difference
from qualify.value_tests.comparing import MISSING

_MOST_SHOWN_CHARS = 600


def where_in(whole: str, difference: Difference) -> str:
    """Name the part that differs, as in "flights[2].date". It is `whole` if the value differs as a whole."""
    path = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in difference.path)
    return path.removeprefix(".") if whole == "" else whole + path


def as_toml(value: Any) -> str:
    """Write a value on one line, as a scenario file would have it."""
    if isinstance(value, dict):
        pairs = (
            f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else as_toml(key)} = {as_toml(item)}"
            for key, item in value.items()
        )
        return f"{{ {', '.join(pairs)} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # TOML's strings are JSON's, but for DEL.


def shortened(value: Any) -> str:
    """Write a value for a reader, without the middle of a long one."""
    text = "nothing" if value is MISSING else as_toml(value)
    half = _MOST_SHOWN_CHARS // 2
    return text if len(text) <= _MOST_SHOWN_CHARS else f"{text[:half]} … {text[-half:]}"


def showing(found: Finding, subject: str, wanted: Any, came: Any) -> Finding:
    """Return the finding with the values that differ. `subject` says what they are the values of."""
    return replace(found, difference=f"{subject}\n- wanted: {shortened(wanted)}\n+ came:   {shortened(came)}")
