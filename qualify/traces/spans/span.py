"""What is kept of a span, and how values of any JSON type become those facts."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from qualify.base.text import one_line

Object = dict[str, Any]
RawSpan = tuple[Object, Object]  # A span as OTLP/JSON has it, and its resource.
ToolUse = tuple[str, int | None]  # A name, and a digest of the arguments if they are recorded.

OTHER, TURN, CALL, TOOL, FRAME = range(5)  # A frame is a workflow, or an agent that has no name.
OK, FAILED, UNFINISHED, INCONCLUSIVE = range(4)  # An inconclusive span ended neither well nor badly, as when cancelled.
new_tuple = tuple.__new__  # A named tuple's own constructor would take a tenth of the time of reading a file.
MOST_TOOLS = 32  # Of those that one reply asks for.


class TracedCall(NamedTuple):
    """What a span says of a model call that got a reply."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    response_id: str = ""
    wants_tools: bool = False
    convention: str = ""
    abort_reason: str = ""  # The finish reason, if it says that the provider gave up.

    @property
    def tokens(self) -> tuple[int, int]:
        return self.input_tokens, self.output_tokens


class Interpretation(NamedTuple):
    """What a convention makes of a span."""

    kind: int
    agent: str = ""
    tools: tuple[ToolUse, ...] = ()  # The one that it ran, or those that a reply asks for.
    call: TracedCall | None = None  # None if nothing shows that a call completed.


class Span(NamedTuple):
    """The few facts that are kept of one span. Its times are Unix seconds."""

    parent: str
    kind: int
    agent: str
    service: str
    started: float
    ended: float
    outcome: int
    error: str
    tools: tuple[ToolUse, ...]
    links: tuple[tuple[str, str], ...]  # A trace's id and a span's.
    trigger: str  # What started a turn, where that is known without its parent.
    call: TracedCall | None


Trace = dict[str, Span]  # By id.


def objects(parent: Object, *keys: str) -> list[Object]:
    """Return the objects in the list under the first of these keys that has one."""
    for key in keys:
        if isinstance(items := parent.get(key), list):
            return [item for item in items if isinstance(item, dict)]
    return []


def attributes(holder: Object) -> Object:
    """Return the attributes of a span, an event or a resource by name, each without OTLP's wrapper.

    Lists and maps keep their wrappers until `structured` is asked.
    """
    items = holder.get("attributes")
    if not isinstance(items, list):
        return items if isinstance(items, dict) else {}
    values = {}
    for item in items:
        try:
            for value in item["value"].values():
                values[item["key"]] = value
        except (KeyError, TypeError, AttributeError):
            continue
    return values


def structured(value: object) -> Any:
    """Parse a value that may be JSON in a string, or OTLP's own list or map. Any other comes back as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else _unwrapped(value)
    except (ValueError, RecursionError, AttributeError):
        return value


def _unwrapped(value: object) -> object:
    """Turn OTLP's list or map into a plain one."""
    if not isinstance(value, dict):
        return value
    items = objects(value, "values")
    if items and all("key" in item for item in items):
        return {str(key): _unwrapped(each) for key, each in attributes({"attributes": items}).items()}
    return [_unwrapped(each) for item in items for each in item.values()]


def text(value: object) -> str:
    """Return a string as one short line, or nothing for a value of another type."""
    return _short_line(value[:400]) if isinstance(value, str) else ""


@lru_cache(1024)
def _short_line(value: str) -> str:
    return one_line(value, 100)


def number(value: Any) -> float | None:
    """Return a value as a number, or None if it is not one from zero to a billion."""
    if value is None:
        return None
    try:
        return found if 0 <= (found := float(value)) < 1e9 else None
    except (ValueError, TypeError, OverflowError):
        return None


def tokens(value: object) -> int:
    """Return a value as a count of tokens, or 0 if it is not one."""
    return int(number(value) or 0) if value else 0


def tool(name: object, arguments: object) -> ToolUse:
    """Return a tool's name with a digest of its arguments.

    `arguments` are parsed already, so that their spacing and the order of their keys make no difference.
    """
    if arguments in (None, "", "__REDACTED__"):
        return text(name), None
    try:
        return text(name), hash(json.dumps(arguments, sort_keys=True, default=repr))
    except RecursionError:
        return text(name), None
