"""The flags for faults."""

from collections.abc import Sequence
from dataclasses import dataclass

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class FaultOptions:
    """The faults that a user aims at single calls and tools."""

    inject: Sequence[str] = flag((), "A fault for a call or a tool, such as outage@2 or tool_lost@refund.", "KIND@AIM")
    instruction: str | None = flag(None, "Your own sentence for the instruction fault. It may have {marker}.", "TEXT")
    instruction_tool: str | None = flag(None, "The tool that the instruction fault asks for.", "NAME")


@dataclass(frozen=True, kw_only=True)
class SweepOptions:
    """Whether to try each kind of fault on each call, one at a time."""

    sweep: bool = flag(False, "Run again for each call and each kind of fault.")
    kinds: str | Sequence[str] | None = flag(
        None, "A sweep's faults. Default: all but stall and instruction.", "KIND,..."
    )
