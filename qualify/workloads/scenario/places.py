"""The places at which a fact can be seen, and how a scenario file may spell them.

A place is an agent's name (its model's input), `tool:NAME`, `result:NAME`, `model:PATTERN` or `output`. A tool's name
may be a glob.
"""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

OUTPUT, TOOL, RESULT, MODEL = "output", "tool:", "result:", "model:"
INPUT, PLANT, PROGRAM = "input", "plant", "program"  # Where a fact can come from, beside places.


def in_prose(place: str) -> str:
    """Return a place's name as it stands in a sentence."""
    return "the output" if place == OUTPUT else place


def tools_among(places: list[str]) -> list[str]:
    """Return the name or glob of each tool whose arguments or result is one of the places."""
    return [tool_of(place) for place in places if is_at_a_tool(place)]


def is_at_a_tool(place: str) -> bool:
    return place.startswith((TOOL, RESULT))


def tool_of(place: str) -> str:
    return place.partition(":")[2]


def in_lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _normalize_place(text: object) -> object:
    """Turn " Tool: refund" into "tool:refund", and "OUTPUT" into "output"."""
    if not isinstance(text, str):
        return text
    return re.sub(r"(?i)^(tool|result|model)\s*:\s*|^output$", _normal_prefix, text.strip())


def _normal_prefix(found: re.Match[str]) -> str:
    return f"{found[1].lower()}:" if found[1] else OUTPUT


def _without_tool_prefix(text: object) -> object:
    return str(_normalize_place(text)).removeprefix(TOOL) if isinstance(text, str) else text


ToolName = Annotated[str, BeforeValidator(_without_tool_prefix), Field(min_length=1)]
# In a file, each of these is one name or a list of them.
ToolNames = Annotated[list[ToolName], BeforeValidator(_as_list)]
Names = Annotated[list[Annotated[str, BeforeValidator(_normalize_place)]], BeforeValidator(_as_list)]
