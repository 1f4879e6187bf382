"""What a scenario records."""

from dataclasses import field

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event


@event
class ScenarioPlanned(Event):
    """The facts, agents and rules of one run. Its record is graded from these, and not from the file."""

    kind = "scenario_planned"
    content = ("facts", "agents", "rules", "declared", "tools", "answer", "values")
    given: list[str]  # The facts that are in the command's input.
    is_metered: bool = True  # The crew's model calls cross the gateway.
    answer: str = ""  # The pattern that picks a reply out of what is printed.
    facts: dict[str, str] = field(default_factory=dict)  # The value in this run of each that has one.
    values: dict[str, str] = field(default_factory=dict)  # Those of its case, which fill slots as facts do.
    agents: dict[str, str] = field(default_factory=dict)  # Text that each one's system prompt contains.
    rules: list[Json] = field(default_factory=list)
    declared: dict[str, Json] = field(default_factory=dict)  # Each fact as the file has it.
    tools: dict[str, Json] | None = None  # The file's table. None if the run is from before tools were observed.
