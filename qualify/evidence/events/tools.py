"""The events of a crew's own tools."""

from dataclasses import field
from typing import Any, Literal

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, event

ToolSource = Literal["function", "mcp", "report"]  # A Python function, Python's MCP client, or any other program.
STOPPED = "stopped"  # In a fault's place, for a run that a planted sentence had asked for.


@event
class ToolObserved(Event):
    """Some code of the crew's will report each run of this tool."""

    kind = "tool_observed"
    tool: str
    code: str
    is_sure: bool  # More than a function's name says that it is this tool.
    is_method: bool = False


@event
class BlindSpot(Event):
    """These tools may run where nothing reports it. So a request for one that has no run may have acted even so."""

    kind = "blind_spot"
    tools: list[str]
    why: str
    hides_runs: bool = False  # They may also run unseen with no request for it.


@event
class ToolStarted(Event):
    """A tool was about to act. This is on disk before it does."""

    kind = "tool_started"
    content = ("arguments",)
    run: int  # From 1.
    tool: str  # As models see it.
    or_tools: list[str] = field(default_factory=list)  # Where several MCP servers have a tool of this name.
    source: ToolSource = "function"
    code: str = ""
    within: int | None = None  # A run of the same tool by other code that was open, as when a tool wraps a client.
    is_surely_within: bool = False  # That run's own thread or task started this one.
    stub: Literal["returns", "raises", "replay"] | None = None  # What stood in for it.
    fault: str | None = None  # The kind that is aimed at it.
    is_prevented: bool = False  # It was told to raise in place of acting.
    is_whole: bool = True  # Nothing of its arguments was cut or left out.
    arguments: Json = field(default_factory=dict)


@event
class ToolEnded(Event):
    """A tool's run ended. It is `handed_on` if it gave back work still to be done, such as a coroutine."""

    kind = "tool_ended"
    content = ("result", "error", "mcp_result")
    run: int
    ending: Literal["returned", "raised", "handed_on"]
    is_injected: bool = False  # Its error is a fault's. If it acted first, `result` is what it had returned.
    is_whole: bool = True
    form: str = ""  # How to make the result again from its JSON: see `form_of` in the observer.
    error_type: str = ""  # As MODULE:CLASS.
    error: str = ""
    result: Any = None
    mcp_result: Json | None = None  # All that an MCP server sent, for a replay.


@event
class RanRegardless(Event):
    """A program reported a result for a run that it had been told not to make."""

    kind = "ran_regardless"
    run: int


@event
class StubMissed(Event):
    """A stub could not stand in for its tool, so the run kept the tool from being run at all."""

    kind = "stub_missed"
    tool: str
    why: str
    hint: str
