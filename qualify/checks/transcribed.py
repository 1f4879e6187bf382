"""A run's evidence with its calls read as conversations. This is all that general blame needs."""

from functools import cached_property

from qualify.evidence import Evidence
from qualify.transcript import Transcript


class TranscribedEvidence(Evidence):
    """A run's evidence, and a view of its calls."""

    rerun_hint = "Run it again."  # What to tell the user if the run was cut short.

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self)
