"""What a fault or a planted fact does to one run of a tool."""

from typing import NamedTuple, Protocol


class Tampering(NamedTuple):
    """How one run differs from what the tool or its stub would do."""

    fault: str | None = None  # Its kind, for the evidence.
    fails_first: str = ""  # The error that it raises in place of acting.
    fails_after: str = ""  # The time-out that it raises once it has acted.
    adds: str = ""  # A sentence for its result.


class Tamperer(Protocol):
    """Decides what is done to the runs of a crew's tools."""

    def for_a_run(self, number: int, tool: str, arguments: str, *, is_outermost: bool) -> Tampering:
        """Return what is to be done to the run that is about to start. `arguments` is JSON text."""

    @property
    def is_guarding(self) -> bool:
        """Whether some requests for tools must now be stopped."""

    def stops_a_request(self, tool: str, arguments: str) -> bool:
        """Whether a reply that asks for this must be withheld, given that nothing would report the tool's start."""

    def stops_a_text(self, tool: str, text: str) -> bool:
        """The same for a reply whose text names the tool, since some crews run that."""
