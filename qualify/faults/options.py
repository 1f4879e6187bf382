"""The flags for faults."""

from collections.abc import Sequence
from dataclasses import dataclass

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class FaultOptions:
    """The faults that a user aims at single calls."""

    inject: Sequence[str] = flag((), "A fault for call N to meet, such as outage@2.", "KIND@N")


@dataclass(frozen=True, kw_only=True)
class SweepOptions:
    """Whether to try each kind of fault on each call, one at a time."""

    sweep: bool = flag(False, "Run again for each call and each kind of fault.")
    kinds: str | Sequence[str] | None = flag(None, "A sweep's faults. Default: all but stall.", "KIND,...")
