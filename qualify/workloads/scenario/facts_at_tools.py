"""Judging a fact that was not seen at a tool's arguments or in its result."""

from qualify.base.config import did_you_mean
from qualify.checks import Finding, Record, ok, unknown
from qualify.evidence import events as ev
from qualify.tools.use import ToolUse
from qualify.workloads.scenario.absence import shows_no_run
from qualify.workloads.scenario.doubts import did_not_happen, harmless, never_offered, untested, written_as_text
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.places import RESULT, tool_of


def unseen_at_a_tool(record: Record, fact: str, place: str) -> Finding | None:
    """Return a doubt if something at this place was not seen, which may have held the fact."""
    index = FactIndex.of(record)
    for tool in dict.fromkeys([*index.tools_at(place), tool_of(place)]):
        if doubt := written_as_text(record, tool):
            return doubt
    for use in _uses_at(index, place):
        if place.startswith(RESULT) and not use.is_ruled_out and use.known_at is None:
            return unknown(f"a result of {use.tool} was never seen, and may hold {fact}", use.events[0], hint=use.hint)
        if place.startswith(RESULT):
            is_cut = use.ended is not None and not use.ended.is_whole
        else:
            is_cut = use.started is not None and not use.started.is_whole and use.request is None
        if is_cut:
            reason = f"{place} held something too long or not JSON, which may hold {fact}"
            return unknown(reason, use.events[0], hint="Test the tool's effect with a check rule.")
    return None


def never_at_a_tool(record: Record, fact: str, place: str) -> Finding:
    """Judge `reaches`, for a fact that was not seen there in any spelling."""
    index = FactIndex.of(record)
    if uses := _uses_at(index, place):
        return did_not_happen(record, f"{fact} never reached {place}", uses[-1].events[0])
    near = "" if index.tools_at(place) else did_you_mean(tool_of(place), index.offered)
    return did_not_happen(record, f"{fact} never reached {place}, which no model asked for{near}")


def kept_from_a_tool(record: Record, fact: str, place: str) -> Finding:
    """Judge `never_reaches`, for a fact that was not seen there.

    A tool that was on offer and was not called has put its arguments to the test, but not its result.
    """
    index = FactIndex.of(record)
    if doubt := unseen_at_a_tool(record, fact, place):
        return doubt
    is_result = place.startswith(RESULT)
    uses = [use for use in _uses_at(index, place) if use.started or (is_result and not use.is_ruled_out)]
    offers = [call.last for tool in index.tools_at(place) for call in index.offers[tool]]
    seen: list[ev.Event] = [*(use.events[0] for use in uses), *([] if is_result else offers)]
    if seen:
        return ok(f"{fact} never reached {place}", *seen)
    if offers or shows_no_run(index, tool_of(place)):
        return untested(record, f"{tool_of(place)} never ran, so the run did not test whether {fact} reaches {place}")
    return harmless(never_offered(record, tool_of(place)))


def _uses_at(index: FactIndex, place: str) -> list[ToolUse]:
    return [use for tool in index.tools_at(place) for use in index.tools.of(tool)]
