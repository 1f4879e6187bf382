"""What sets one run of a campaign apart from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class AimedFault(NamedTuple):
    """A kind of fault, and the call that is to meet it, counted from 1."""

    kind: str
    call: int

    def __str__(self) -> str:
        return f"{self.kind}@{self.call}"


@dataclass(frozen=True)
class Case:
    """One thing to try. A campaign is a list of cases, and keeps its results by their ids."""

    id: str = ""  # A lone run needs none.
    inputs: Mapping[str, str] = field(default_factory=dict)  # Values that the workload takes in place of fresh ones.
    faults: tuple[AimedFault, ...] = ()
