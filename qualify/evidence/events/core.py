"""What every event has."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, dataclass_transform

from qualify.base.jsonio import Json

Verdict = Literal["ok", "fail", "unknown"]
Mode = Literal["live", "rehearsal", "replay"]
StopReason = Literal["finished", "deadline", "signal", "bug", "disk"]


class _Shelved:
    """An event that was read from a log has left its bulky fields on a `CompressedFields`."""

    __slots__ = ("_place", "_shelf")

    def leave(self, names: Iterable[str], shelf: Any, place: int) -> Json:
        """Give up these fields, for the shelf to keep."""
        self._shelf, self._place = shelf, place
        left = {name: getattr(self, name) for name in names}
        for name in left:
            delattr(self, name)
        return left

    if not TYPE_CHECKING:  # Or any misspelt field would pass.

        def __getattr__(self, name):
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"{type(self).__name__} has no {name}")
            return self._shelf.field(self._place, name)


@dataclass(kw_only=True, slots=True)
class Event(_Shelved):
    """The journal stamps `seq` (from 1) and `t` (seconds since the run's clock started)."""

    kind: ClassVar[str]
    content: ClassVar[tuple[str, ...]] = ()  # Fields that may hold the token, a prompt, a message or a child's output.
    bodies: ClassVar[tuple[str, ...]] = ()  # Those of them that are stored apart, each piece once.
    seq: int = 0
    t: float = 0.0

    def fields(self, *, content: bool = True) -> Json:
        kind: type = type(self)
        return {name: getattr(self, name) for name in _names(kind, () if content else self.content)}


@cache
def _names(kind: type, left_out: tuple[str, ...]) -> list[str]:
    return [each.name for each in fields(kind) if each.name not in ("seq", "t", *left_out)]


E = TypeVar("E", bound=Event)
KINDS: dict[str, type[Event]] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def event(cls: type[E]) -> type[E]:
    KINDS[cls.kind] = slotted = dataclass(kw_only=True, slots=True)(cls)
    return slotted
