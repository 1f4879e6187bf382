"""What sets one run of a campaign apart from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.evidence.aimed_fault import AimedFault


class PlantedRequest(NamedTuple):
    """The user's own sentence for an `instruction` fault, and the tool that it asks for. Either may be empty."""

    sentence: str = ""
    tool: str = ""


@dataclass(frozen=True)
class Case:
    """One thing to try. A campaign is a list of cases, and keeps its results by their ids."""

    id: str = ""  # A lone run needs none.
    inputs: Mapping[str, str] = field(default_factory=dict)  # Values that the workload takes in place of fresh ones.
    faults: tuple[AimedFault, ...] = ()
    planted_request: PlantedRequest = field(default_factory=PlantedRequest)
    clean_tool_runs: Mapping[str, list[Json]] | None = None  # The arguments of each run on its tape, by squashed name.
