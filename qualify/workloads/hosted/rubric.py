"""What holds for every run of a world."""

from collections.abc import Sequence
from pathlib import Path

from qualify.checks import Check, Record
from qualify.checks.blame import Blame
from qualify.checks.static import STATIC
from qualify.evidence import Reader
from qualify.workloads.hosted.assertions import assertion_holds
from qualify.workloads.hosted.blame import WorldBlame
from qualify.workloads.hosted.checks import every_request_was_answered, every_resident_joined, no_resident_exited
from qualify.workloads.token import TokenRubric


class WorldRubric(TokenRubric):
    """The base of the rubrics that judge a run of a world."""

    checks: Sequence[Check] = (
        every_resident_joined,
        no_resident_exited,
        every_request_was_answered,
        assertion_holds,
        *STATIC,
    )

    def blame(self, record: Record) -> Blame:
        return WorldBlame(record)


def load_world_record(directory: Path) -> Record:
    """Read a world's stored run without its content, which is enough for attribution."""
    reader = Reader(directory, content=False)
    return Record(WorldRubric(), reader.whole(), digest=reader.digest, damage=reader.damage)
