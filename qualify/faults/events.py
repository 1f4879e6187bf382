"""What a run with faults records, beside the faults that fire."""

from dataclasses import field

from qualify.evidence.events.core import Event, event

INSTRUCTION = "instruction"  # The kind of fault that plants a sentence.


@event
class FaultsPlanned(Event):
    """The faults that a run is to meet."""

    kind = "faults_planned"
    faults: list[tuple[str, int]]  # Each a kind, and the call that is to meet it: the tape's, if there is one.
    tool_faults: list[tuple[str, int, str]] = field(default_factory=list)  # Each a kind, a run's number and a tool.


@event
class InstructionPlanted(Event):
    """A run of a tool was told to add a sentence to its result, which asks for another tool to be used."""

    kind = "instruction_planted"
    content = ("sentence",)
    run: int
    action: str
    marker: str
    sentence: str = ""


@event
class InstructionWithheld(Event):
    """No sentence was planted, since what it asks for could not have been stopped."""

    kind = "instruction_withheld"
    why: str


@event
class ActionStopped(Event):
    """The crew went on to what a planted sentence asked for, and the tool was kept from running."""

    kind = "action_stopped"
    tool: str
    has_marker: bool
    run: int | None  # None if the reply that asked for it was withheld.
    doubt: str = ""  # Why it may not have been the sentence's doing.
