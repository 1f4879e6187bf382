"""The `[tools]` table of a scenario file, and the mistakes that it can have."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from qualify.base.config import ConfigMistake, ConfigTable, as_json
from qualify.base.jsonio import Json
from qualify.base.patterns import UserPattern, pattern_problem
from qualify.observer.names import covers, is_glob, squashed
from qualify.observer.values import MOST_DEPTH, bounded

MOST_NAME_CHARS = 128
_FUNCTION = re.compile(r"mcp:\S+|[\w.-]+:\w+(?:\.\w+)*")
STUB_KEYS = ("returns", "raises")


class ToolEntry(ConfigTable):
    """What a scenario says of one tool, or of all that fit a glob."""

    acts: bool = False  # It changes something outside the crew.
    function: str = ""  # Its code, where that is not a function of the same name.
    refused_if: str = ""  # A pattern for a result which means that it did nothing.
    count: Literal["runs", "requests"] = "runs"
    returns: Annotated[Any, AfterValidator(as_json)] = None  # TOML has no null, so None means that it is not given.
    raises: str | None = None
    replay: bool = False

    @property
    def has_a_fixed_stub(self) -> bool:
        return self.returns is not None or self.raises is not None


class ToolTable:
    """Looks up what a scenario says of a tool. Letter case and separators in a name don't count."""

    def __init__(self, entries: Mapping[str, Json]) -> None:
        """Take the keys that the file has for each name or glob, in the file's order."""
        self.entries = entries
        self._by_letters = {squashed(name): keys for name, keys in entries.items() if not is_glob(name)}
        self._globs = {name: keys for name, keys in entries.items() if is_glob(name)}
        self.entry = cache(self._entry)

    def declares(self, tool: str) -> bool:
        return bool(self._fitting(tool))

    def names_exactly(self, tool: str) -> bool:
        return squashed(tool) in self._by_letters

    def _fitting(self, tool: str) -> list[Json]:
        """Return the entries for a tool: its own, and then those of the globs."""
        own = [self._by_letters[squashed(tool)]] if self.names_exactly(tool) else []
        return [*own, *(keys for glob, keys in self._globs.items() if covers(glob, tool))]

    def _entry(self, tool: str) -> ToolEntry:
        """Return a tool's entry. Each key comes from the first entry that has it, and so does the stub."""
        merged: Json = {}
        for keys in self._fitting(tool):
            has_a_stub = any(key in merged for key in STUB_KEYS)
            merged = {key: value for key, value in keys.items() if not (has_a_stub and key in STUB_KEYS)} | merged
        return ToolEntry.model_validate(merged)


def is_a_tools_name(name: str) -> bool:
    return 0 < len(name) <= MOST_NAME_CHARS and name.isprintable() and name == name.strip()


def mistakes_in_tools(tools: Mapping[str, ToolEntry]) -> Iterator[ConfigMistake]:
    """Yield each mistake in the table."""
    owners: dict[str, str] = {}
    for name, entry in tools.items():
        if not is_a_tools_name(name):
            yield ConfigMistake(f"{name[:40]!r} can't be a tool's name", "tools", name)
        elif not is_glob(name) and (owner := owners.setdefault(squashed(name), name)) != name:
            yield ConfigMistake(f"tools {owner} and {name} differ only in case or separators", "tools", name)
        elif entry.function and (owner := owners.setdefault(f":{entry.function}", name)) != name:
            yield ConfigMistake(f"tools {owner} and {name} have the same function", "tools", name, "function")
        for key, problem in _problems(name, entry):
            yield ConfigMistake(f"tool {name} {problem}", "tools", name, key)


def _problems(name: str, entry: ToolEntry) -> Iterator[tuple[str, str]]:
    """Yield each key of an entry that has a mistake, with what is wrong."""
    if entry.function and (not _FUNCTION.fullmatch(entry.function) or ".py:" in entry.function):
        yield "function", 'needs a function such as "shop.tools:refund", "shop.tools:Refund._run" or "mcp:refund"'
    if entry.function and is_glob(name):
        yield "function", "is a glob, so it can't have one function"
    if entry.returns is not None and entry.raises is not None:
        yield "raises", "takes returns or raises, not both"
    if not bounded(entry.returns)[1]:
        yield "returns", f"returns more than 1 MiB, or something nested more than {MOST_DEPTH} levels deep"
    if "refused_if" in entry.model_fields_set:
        if problem := pattern_problem(entry.refused_if):
            yield "refused_if", f"has a refused_if that {problem}"
        elif UserPattern(entry.refused_if).fits_any_text():
            yield "refused_if", "has a refused_if that fits any result"
