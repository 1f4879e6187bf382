"""What every event has."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeVar, dataclass_transform

from qualify.base.jsonio import Json

Verdict = Literal["ok", "fail", "unknown"]
Mode = Literal["live", "rehearsal"]
StopReason = Literal["finished", "deadline", "signal", "bug", "disk"]


@dataclass(kw_only=True)
class Event:
    """The journal stamps `seq` (from 1) and `t` (seconds since the run's clock started)."""

    kind: ClassVar[str]
    content: ClassVar[tuple[str, ...]] = ()  # Fields that may hold the token, a prompt, a message or a child's output.
    bodies: ClassVar[tuple[str, ...]] = ()  # Those of them that are stored apart, each piece once.
    seq: int = 0
    t: float = 0.0

    def fields(self, *, content: bool = True) -> Json:
        fields = dict(vars(self))
        for name in ("seq", "t") if content else ("seq", "t", *self.content):
            del fields[name]
        return fields


E = TypeVar("E", bound=Event)
KINDS: dict[str, type[Event]] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def event(cls: type[E]) -> type[E]:
    KINDS[cls.kind] = cls
    return dataclass(kw_only=True)(cls)
