"""What a suite records."""

from typing import NotRequired, TypedDict

from qualify.evidence.events.core import Event, event


class PlannedCase(TypedDict):
    """One case, as its suite's evidence has it."""

    id: str
    file: str
    rules: list[str]  # The suite's id for each of the case's own rules, in order.
    crew: int  # The same for cases that run the same command in the same folder.
    definition: str  # A digest of its task and its rules.
    not_run: NotRequired[str]  # Why it can't be run.


@event
class SuitePlanned(Event):
    """The cases of a suite, and the rules that they have among them."""

    kind = "suite_planned"
    cases: list[PlannedCase]
    rules: dict[str, str]  # The title of each, by the suite's id for it.
    flags: str  # Those of the command that runs one case again.
