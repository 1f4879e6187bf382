"""What every event has."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, dataclass_transform

from qualify.base.jsonio import Json

Verdict = Literal["ok", "fail", "unknown"]
Mode = Literal["live", "rehearsal", "replay"]
StopReason = Literal["finished", "deadline", "signal", "bug", "disk"]


class _LazyFields:
    """Lets an event that was read from a log keep its bulky fields in a `CompressedFields` until asked."""

    __slots__ = ("_store", "_stored_seq")

    def hand_over(self, names: Iterable[str], store: Any, seq: int) -> Json:
        """Remove these fields and return them. From now on they are looked up in the store, under `seq`."""
        self._store = store
        self._stored_seq = seq
        taken = {name: getattr(self, name) for name in names}
        for name in taken:
            delattr(self, name)
        return taken

    if not TYPE_CHECKING:  # Or any misspelt field would pass.

        def __getattr__(self, name):
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"{type(self).__name__} has no {name}")
            return self._store.field(self._stored_seq, name)


@dataclass(kw_only=True, slots=True)
class Event(_LazyFields):
    """One thing that happened in a run.

    The journal stamps `seq` (from 1) and `t` (seconds since the run's clock started).
    """

    kind: ClassVar[str]
    content: ClassVar[tuple[str, ...]] = ()  # Fields that may hold the token, a prompt, a message or a child's output.
    bodies: ClassVar[tuple[str, ...]] = ()  # Those of them that are stored apart, each piece once.
    seq: int = 0
    t: float = 0.0

    def fields(self, *, content: bool = True) -> Json:
        """Return its fields by name, except `seq` and `t`. Without `content`, leave out the private ones too."""
        kind: type = type(self)
        return {name: getattr(self, name) for name in _field_names(kind, () if content else self.content)}


@cache
def _field_names(kind: type, left_out: tuple[str, ...]) -> list[str]:
    return [each.name for each in fields(kind) if each.name not in ("seq", "t", *left_out)]


E = TypeVar("E", bound=Event)
KINDS: dict[str, type[Event]] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def event(cls: type[E]) -> type[E]:
    """Make a dataclass of a kind of event, and enter it in KINDS so that the reader can find it."""
    KINDS[cls.kind] = slotted = dataclass(kw_only=True, slots=True)(cls)
    return slotted
