"""Who is known to have worked on a benchmark's item."""

from dataclasses import dataclass, field
from typing import Literal

ItemOutcome = Literal["correct", "wrong", "unknown"]


@dataclass(frozen=True)
class Participant:
    """A resident, or a step of a formation. These fields are all that may travel between ledgers."""

    name: str
    calls: int  # Completed ones.
    models: list[str]  # As the upstream reported them, not as the route was labelled.
    shared: bool = False  # One of its turns also served another request.


@dataclass(frozen=True)
class VerifiedWork:
    """The verified work on one item: who did it, what it cost, and how surely it is tied to the item."""

    link: Literal["trace_linked", "window_only", "none"]
    attempts: int
    cost_nanousd: int
    rehearsal: bool
    residents: list[Participant] = field(default_factory=list)
    steps: list[Participant] = field(default_factory=list)
