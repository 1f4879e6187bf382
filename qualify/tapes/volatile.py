"""Taking out of a request the values that may differ from its recording. `changes.py` says whether they really may."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.tapes.dates import DATE_OR_TIME
from qualify.wire import DIALECTS

API_FIELD = "(API)"
Kind = Literal["time", "uuid", "tool_call_id", "folder", "order", "ignored"]

# Not the nil UUID, nor one of version 3 or 5: those are made from a name, so a crew's are the same on every run.
_UUID = (
    r"(?![0-]{36})[0-9a-f]{8}-[0-9a-f]{4}-(?![35][0-9a-f]{3}-[89ab])[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"
    r"|[0-9a-f]{12}[47][0-9a-f]{3}[89ab][0-9a-f]{15}"
)
# A word also starts after an escaped line break, as in a tool's JSON. Most are passed over at their first letter.
_START = r"(?=[0-9A-FJMNOSTWa-f])(?:(?<![0-9A-Za-z])|(?<=\\[nt]))"
_VOLATILE = rf"{_START}(?:(?P<uuid>(?i:{_UUID}))(?![0-9A-Za-z])|(?P<time>{DATE_OR_TIME})(?!\d))"
# QUALIFY_SCRATCH is in each run's own directory. A word is tried only from its start, so a long one is read once.
_IN_A_PATH = r"""[^\s"'`=(\[<,:\\]"""
_SCRATCH = rf"(?<!{_IN_A_PATH}){_IN_A_PATH}*?/private/scratch\b"
_DIGITS = re.compile(r"[0-9](?:[^0-9]{0,100}+[0-9])*+")  # Digits that are near each other, with what lies between.
_MARGIN = 45  # No value goes on for so long without a digit.
# A schema's lists that are sets. Python writes a set in another order in each process.
_SETS = ("required", "enum")
_NAME = r"""["'][^"'\n]*+["']"""
_SET_IN_TEXT = re.compile(rf"""["'](?:{"|".join(_SETS)})["']: ?\[\s*{_NAME}(?:,\s*{_NAME})++\s*\]""")


class Found(NamedTuple):
    """A value that the mask took out of a request."""

    kind: Kind
    text: str


class Masked(NamedTuple):
    """A request or a text with placeholders for the values that may differ, and those values."""

    value: Any
    found: tuple[Found, ...]  # What was taken out, in an order that equal values share.


class VolatileMask:
    """Makes requests equal that differ only in dates, ids and the like, and keeps what it took out of each."""

    def __init__(self, ignore: Sequence[str] = ()) -> None:
        try:
            self._ignored = [re.compile(pattern) for pattern in ignore]
        except (re.error, RecursionError, OverflowError) as error:
            raise UsageError(f"--ignore takes a regular expression: {error}") from None
        self._scratch = re.compile(_SCRATCH)
        self._volatile = re.compile(_VOLATILE)
        self.text = lru_cache(4096)(self._mask_text)

    def request(self, fields: Json, *, shown: Collection[str] = ()) -> Masked:
        """Mask a request's fields. The dates and UUIDs in `shown` are left in place, so that a diff can show them."""
        dialect = DIALECTS.get(fields.get(API_FIELD, ""))
        found: list[Found] = []
        call_ids = [call.id for entry in dialect.entries(fields) for call in entry.tool_calls] if dialect else []
        call_numbers = {call_id: number for number, call_id in enumerate(call_ids, 1) if call_id}
        id_fields = dialect.wire.minted_fields if dialect else ()
        left_in = frozenset(shown)

        def walk(value: Any, name: str = "") -> Any:
            if isinstance(value, dict):
                return {key: walk(in_order(value, key), key) for key in sorted(value)}
            if isinstance(value, list):
                return [walk(item, name) for item in value]
            if isinstance(value, float) and value.is_integer():  # JSON has one kind of number.
                value = int(value)
            # A model's name may hold a date, and a seed may look like a time, but neither is one.
            if name in ("model", "seed") or not isinstance(value, str | int | float):
                return value
            if name in id_fields and value in call_numbers:  # All that matters is which result answers which call.
                found.append(Found("tool_call_id", str(value)))
                return f"\u2039tool call {call_numbers[str(value)]}\u203a"
            text, taken = self.text(str(value), left_in)
            found.extend(taken)
            if not taken:
                return value
            return text if isinstance(value, str) else f"{text} as a number"

        def in_order(holder: Json, key: str) -> Any:
            value = holder[key]
            is_schema = "type" in holder or "properties" in holder or key == "enum"
            if key not in _SETS or not is_schema or not isinstance(value, list):
                return value
            found.append(Found("order", json.dumps(value)))
            return sorted(value, key=json.dumps)

        return Masked(walk(fields), tuple(found))

    def _mask_text(self, text: str, shown: frozenset[str] = frozenset()) -> Masked:
        """Mask ignored text, scratch folders, dates and UUIDs in one text, and sort the schema sets in it."""
        found: list[Found] = []

        def take(kind: Kind, match: re.Match[str]) -> str:
            if not match[0] or match[0] in shown:
                return match[0]
            found.append(Found(kind, match[0]))
            return f"\u2039{kind}\u203a"

        def take_date_or_uuid(match: re.Match[str]) -> str:
            return take("uuid" if match["uuid"] else "time", match)

        def sort_names(match: re.Match[str]) -> str:
            found.append(Found("order", match[0]))
            key, *names = re.findall(_NAME, match[0])
            in_turn = iter([key, *sorted(names)])
            return re.sub(_NAME, lambda _: next(in_turn), match[0])

        for pattern in self._ignored:
            text = pattern.sub(partial(take, "ignored"), text)
        if "/private/scratch" in text:
            text = self._scratch.sub(partial(take, "folder"), text)
        text = _SET_IN_TEXT.sub(sort_names, text)
        text = "".join(
            self._volatile.sub(take_date_or_uuid, part) if n % 2 else part
            for n, part in enumerate(_around_digits(text))
        )
        return Masked(text, tuple(found))


def uuids_in(text: str) -> set[str]:
    """Return the UUIDs in a text that may be random ones."""
    return set(re.findall(f"(?i){_UUID}", text))


def _around_digits(text: str) -> Iterator[str]:
    """Cut a text into pieces that by turns can't and can hold a date or an id. Only those need the slow pattern."""
    at = 0
    for digits in _DIGITS.finditer(text):
        start, end = max(at, digits.start() - _MARGIN), digits.end() + _MARGIN
        yield from (text[at:start], text[start:end])
        at = end
    yield text[at:]
