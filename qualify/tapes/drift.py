"""Explaining how a run's requests differ from a tape's."""

import difflib
import json
import os
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from qualify.base.jsonio import Json
from qualify.base.text import printable
from qualify.tapes.player import PLANTED_FACTS, TapePlayer, Unmatched
from qualify.tapes.secrets import Concealer
from qualify.tapes.volatile import API_FIELD
from qualify.wire import DIALECTS, Entry
from qualify.wire.shapes import system_prompt

MOST_EXPLAINED = 20  # Unmatched requests, or unplayed calls.
MOST_COMPARED = 200  # Recorded calls that an unmatched request is compared with.
_MOST_LINES = 14  # Of a diff.
_MOST_COMPARED_LINES = 200
_CONTEXT_CHARS = 50
_LINE_CHARS = 160
_ELLIPSIS = "\u2026"
_ABSENT = object()
_ROLES = {"system": "the system prompt", "tool": "a tool's result", "user": "a user message"}


class Drift(NamedTuple):
    """One way in which a run's requests differ from a tape's."""

    kind: Literal["changed", "extra", "missing"]
    call: int  # Of this run, or of the tape if it is missing.
    agent: str | None  # None if the tape has no agent with its system prompt.
    field: str | None = None
    diff: str = ""
    prompt: str = ""  # The system prompt of an extra call.


def drifts(player: TapePlayer, *, is_over: bool = True) -> Iterator[Drift]:
    """Yield each changed, extra and missing call of a replay.

    Only when a run `is_over` is it known which recorded calls were never made.
    """
    indexed = player.indexed
    unplayed = dict(player.unplayed)
    calls = indexed.tape.calls
    concealer = Concealer(os.environ) if player.unmatched else Concealer({})  # A diff is printed in CI's log.

    def comparable(fields: Json, shown: Collection[str] = ()) -> Json:
        return dict(indexed.mask.request(concealer.value(fields), shown=shown).value)

    recorded = cache(lambda index: comparable(indexed.fields(index)))
    for made in player.unmatched[:MOST_EXPLAINED]:
        objected = next((index for index in made.objections if index in unplayed), None)
        if objected is not None:  # Only a date or an id differs.
            del unplayed[objected]
            (_, old, new), why = made.objections[objected]
            then, now = (comparable(fields, (old, new)) for fields in (indexed.fields(objected), made.fields))
            field, diff = _difference(made.api, then, now)
            yield Drift("changed", made.call, calls[objected].agent, field, f"{diff}\n({concealer.text(new)} {why})")
            continue
        now = comparable(made.fields)
        near = {index: recorded(index) for index in islice(unplayed, MOST_COMPARED)}
        scores = {index: _likeness(calls[index].api, then, made.api, now) for index, then in near.items()}
        index = max(scores, key=lambda index: scores[index], default=None)
        # The likeliest call is the one that it replaced, if they share a message or a tool, or it has few to share.
        if index is not None and (scores[index][0] or len(DIALECTS[made.api].entries(now)) < 2):
            del unplayed[index]
            yield Drift("changed", made.call, calls[index].agent, *_difference(made.api, near[index], now))
        else:
            said = DIALECTS[made.api].entries(now)
            diff = _diff("", said[-1].text if said else "")
            yield Drift("extra", made.call, _agent_of(player, made), None, diff, system_prompt(said))
    if not is_over or len(player.unmatched) > MOST_EXPLAINED:
        return
    for index in islice(unplayed, MOST_EXPLAINED):
        said = DIALECTS[calls[index].api].entries(calls[index].request)[-1:]
        yield Drift("missing", index + 1, calls[index].agent, None, _diff(said[0].text if said else "", ""))


def _likeness(then_api: str, then: Json, now_api: str, now: Json) -> tuple[float, int]:
    """Score how alike two requests are: by the share of messages and tools in common, then by equal fields."""
    old, new = (
        {*DIALECTS[api].entries(fields), *(tool.name for tool in DIALECTS[api].tools(fields))}
        for api, fields in ((then_api, then), (now_api, now))
    )
    return len(old & new) / max(1, len(old | new)), sum(then.get(name) == value for name, value in now.items())


def _agent_of(player: TapePlayer, made: Unmatched) -> str | None:
    """Return the tape's agent that has the system prompt of this request, if there is one."""

    def prompt(api: str, fields: Json) -> Any:
        return player.indexed.mask.request({"": system_prompt(DIALECTS[api].entries(fields))}).value

    own = prompt(made.api, made.fields)
    return next((call.agent for call in player.indexed.tape.calls if prompt(call.api, call.request) == own), None)


def _difference(api: str, then: Json, now: Json) -> tuple[str, str]:
    """Return the first field that differs, in words and by its place, and a short diff of it."""
    dialect = DIALECTS[api]
    changed = (
        name for name in {**then, **now} if _as_json(then.get(name, _ABSENT)) != _as_json(now.get(name, _ABSENT))
    )
    name = min(changed, key=lambda name: (name not in (API_FIELD, "model", PLANTED_FACTS), name), default="")
    path, old, new = _innermost([name], then.get(name, _ABSENT), now.get(name, _ABSENT))
    only_this = then | {name: now.get(name)}
    what = _what_changed(dialect.entries(then), dialect.entries(only_this))
    if dialect.tools(then) != dialect.tools(only_this):
        what = "a tool's schema"
    # Deeper keys may be the user's own words.
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path[: 3 if what else 2])[1:]
    return f"{what} ({place})" if what else place, _diff(_as_text(old), _as_text(new))


def _what_changed(then: list[Entry], now: list[Entry]) -> str:
    """Name the first message that differs, such as "the system prompt". Returns "" if none does."""
    for old, new in zip(then, now, strict=False):
        if old != new:
            return _ROLES.get(old.role, "an earlier reply") if old.role == new.role else "the history"
    return "the history" if len(then) != len(now) else ""


def _innermost(path: list[Any], old: Any, new: Any) -> tuple[list[Any], Any, Any]:
    """Follow the first difference between two values as deep as it goes. Returns its path and both sides."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            old_part, new_part = old.get(key, _ABSENT), new.get(key, _ABSENT)
            if _as_json(old_part) != _as_json(new_part):
                return _innermost([*path, key], old_part, new_part)
    return path, old, new


def _as_json(value: Any) -> str:
    return "" if value is _ABSENT else json.dumps(value, sort_keys=True, ensure_ascii=False, indent=1)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else _as_json(value)


def _common_prefix_length(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _diff(old: str, new: str) -> str:
    """Return a short diff of two texts. It shows only the first of what lies between their common start and end."""
    start = _common_prefix_length(old, new)
    end = _common_prefix_length(old[start:][::-1], new[start:][::-1])
    since = max(old.rfind("\n", 0, start) + 1, start - _CONTEXT_CHARS)
    starts_mid_line = since > 0 and old[since - 1] != "\n"
    lead = _ELLIPSIS if starts_mid_line else ""
    sides = [lead + text[since : len(text) - end + _CONTEXT_CHARS] for text in (old, new)]
    before, after = (side.split("\n")[:_MOST_COMPARED_LINES] if side else [] for side in sides)

    without_header = islice(difflib.unified_diff(before, after, n=1), 2, None)
    lines = [f"{line[0]} {line[1:]}" for line in without_header if not line.startswith("@@")]
    shown = [line[:_LINE_CHARS] + _ELLIPSIS if len(line) > _LINE_CHARS else line for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(_ELLIPSIS)
    return printable("\n".join(shown))
