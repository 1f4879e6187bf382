"""Declaring a flag once, as a dataclass's field. The CLI, the Python API and the pytest plugin all read it there.

`--help` and every start of pytest load this module and each `options.py`, so those import nothing else of qualify's.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import field, fields
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Flag(NamedTuple):
    """How an option is given on a command line."""

    default: Any
    help: str
    metavar: str | None  # None for a switch.
    parse: type
    affects_result: bool  # If so, a resume must have the same value, and `history` names a change.

    @property
    def is_repeatable(self) -> bool:
        return isinstance(self.default, tuple)


def flag(default: T, help_: str, metavar: str | None = None, parse: type = str, *, affects_result: bool = True) -> T:
    """Declare a field that is also a flag. One whose default is a tuple may be repeated."""
    return field(default=default, metadata={"flag": Flag(default, help_, metavar, parse, affects_result)})


def flags_in(*kinds: Any) -> dict[str, Flag]:
    """Return the flags that these dataclasses declare, by their fields' names."""
    return {each.name: each.metadata["flag"] for kind in kinds for each in fields(kind) if "flag" in each.metadata}


def spelling(name: str) -> str:
    """Return a field's name as it is typed: max_attempts is --max-attempts."""
    return f"--{name.replace('_', '-')}"


def settings_in(options: Any) -> dict[str, Any]:
    """Return the value of each flag that can change a result, under the flag's spelling."""
    return {spelling(name): getattr(options, name) for name, each in flags_in(options).items() if each.affects_result}


def pop_dataclass(kind: type[T], given: dict[str, Any]) -> T:
    """Make a dataclass from its own fields in `given`, and take those out of it."""
    return kind(**{name: given.pop(name) for name in vars(kind()) if name in given})


def only(kind: type[T], given: T) -> T:
    """Return a copy without the fields that a subclass has added."""
    return pop_dataclass(kind, dict(vars(given)))


def repeated(used: Iterable[str]) -> list[str]:
    """Return a warning for each one-value flag that was used twice or more. No value is shown."""
    return [f"{name} was given {n} times; the last one counts" for name, n in Counter(used).items() if n > 1]
