"""What a sweep records."""

from dataclasses import field

from qualify.base.jsonio import Json
from qualify.evidence.aimed_fault import AimedFault
from qualify.evidence.events.core import Event, event


@event
class SweepPlanned(Event):
    """The faults that a sweep is to try on one scenario. It is recorded once the clean run has passed."""

    kind = "sweep_planned"
    cases: list[Json]  # Each with `call`, `agent` and `kind`, and for a tool `tool` and `use`.
    again: str  # The command that shows a case again, less its --inject.
    scenario: str = ""  # In a suite, the id of the case that is swept.
    not_tried: list[str] = field(default_factory=list)  # Tools that were used, and are not observed.


def aim_of(cell: Json) -> AimedFault:
    return AimedFault(cell["kind"], cell.get("use") or cell["call"], cell.get("tool", ""))
