"""Stand-ins for the variables that are new in each run, while a server imports its libraries.

A library that only looks at one is none the worse for it. One that keeps it as a global is given the run's own value in
each fork. One that keeps it anywhere else can't be imported ahead.
"""

import gc
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

_TAG = "qualifywarm"
_STAND_IN = re.compile(rf"{_TAG}(\d+)x(\d+)x")  # The variable's index, and the step of the import that read it.


class KeptValue(NamedTuple):
    """A library's global that holds a variable's value."""

    names: dict[str, Any]
    name: str
    variable: str


class EnvironmentWatch:
    """Notes which variables are read in each step of the imports, and gives a stand-in for the fresh ones."""

    def __init__(self, fresh: list[str]) -> None:
        self.step = 0
        self.read_in_this_step: set[str] = set()
        self.read: set[str] = set()
        self.fresh = [name for name in fresh if os.environ.get(name)]
        self.at_start = dict(os.environ)

    @contextmanager
    def watching(self) -> Iterator[None]:
        kind: Any = type(os.environ)
        usual = kind.__getitem__

        def get(variables: object, key: Any) -> Any:
            name = os.fsdecode(key)
            self.read.add(name)
            self.read_in_this_step.add(name)
            value = usual(variables, key)
            if name not in self.fresh or os.fsdecode(value) != self.at_start[name]:
                return value
            stand_in = self._stand_in(self.fresh.index(name), self.step)
            return stand_in if isinstance(value, str) else stand_in.encode()

        kind.__getitem__ = get
        try:
            yield
        finally:
            kind.__getitem__ = usual

    def _stand_in(self, index: int, step: int) -> str:
        """Return a stand-in that is an address if the value is one. Its host can never be reached."""
        tag = f"{_TAG}{index}x{step}x"
        return f"http://{tag}.invalid/v1" if self.at_start[self.fresh[index]].startswith("http") else tag

    def changes(self) -> Mapping[str, str | None]:
        """Return the variables that the libraries set or removed."""
        return {
            name: os.environ.get(name)
            for name in {*os.environ, *self.at_start}
            if os.environ.get(name) != self.at_start.get(name)
        }

    def kept(self) -> tuple[list[KeptValue], dict[int, str]]:
        """Return the globals that hold a stand-in, and by its step each variable that is held in any other way."""
        gc.collect()
        modules = [
            object.__getattribute__(each, "__dict__")
            for each in sys.modules.values()
            if issubclass(type(each), type(sys))
        ]
        globals_by_id = {id(names): names for names in modules}
        as_globals = []
        elsewhere = {}
        for holder, text in _texts_with_a_stand_in():
            for index, step in (map(int, found) for found in _STAND_IN.findall(text)):
                names = globals_by_id.get(id(holder))
                if names is not None and text == self._stand_in(index, step):
                    as_globals += [
                        KeptValue(names, name, self.fresh[index]) for name, value in names.items() if value is text
                    ]
                else:
                    elsewhere[step] = self.fresh[index]
        return as_globals, elsewhere


def _texts_with_a_stand_in() -> list[tuple[object, str]]:
    """Search every object. The collector does not list a dict or a tuple of plain values, so those are followed."""
    found = []
    seen = set()
    holders = gc.get_objects()
    tag = _TAG.encode()
    while holders:
        holder = holders.pop()
        for part in gc.get_referents(holder):
            kind = type(part)
            if kind is str and _TAG in part:
                found.append((holder, part))
            elif kind is bytes and tag in part:
                found.append((None, part.decode("latin-1")))
            elif kind in (dict, tuple) and not gc.is_tracked(part) and id(part) not in seen:
                seen.add(id(part))
                holders.append(part)
    return found
