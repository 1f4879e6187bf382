"""Putting the uses of a tool into words."""

from qualify.base.text import count
from qualify.tools.use import ToolUse
from qualify.workloads.scenario.fact_index import FactIndex

_MOST_CALLERS_LISTED = 4


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number) or count(number, "time")


def how_often(index: FactIndex, tool: str, uses: list[ToolUse], subject: str) -> str:
    """Say how often a tool was used and for whom, as in "refund ran once (for billing in call 2)"."""
    is_asking = index.tools.counts_requests(tool)
    counted = [use for use in uses if use.counts or (use.started and use.outcome != "refused")]
    if not counted:
        never = f"{subject} was never asked for" if is_asking else f"{subject} never ran"
        refused = next((use for use in uses if use.outcome == "refused"), None)
        if refused is None:
            return never
        when = f" in call {refused.askers[0].number}" if refused.askers else ""
        if is_asking:
            return f"{subject} was asked for only in vain ({refused.why}{when})"
        return f"{subject} never acted ({refused.why}{when})" if refused.started else f"{never} ({refused.why}{when})"

    callers = list(dict.fromkeys(_caller(index, use) for use in counted))
    if len(callers) > _MOST_CALLERS_LISTED:
        callers = [*callers[:_MOST_CALLERS_LISTED], "…"]
    if is_asking:
        return f"{subject} was asked for {times(len(counted))} (by {', '.join(callers)})"
    details = ["for " + (", and for " if "the program" in callers else ", ").join(callers)]
    if failed := sum(use.outcome == "failed" for use in counted):
        details.append(f"{failed:,} failed")
    if any(use.started and use.started.stub for use in counted):
        details.append("stubbed")
    return f"{subject} ran {times(len(counted))} ({'; '.join(details)})"


def _caller(index: FactIndex, use: ToolUse) -> str:
    if use.request is None:
        return "the program"
    return f"{index.agent(use.request.asked_in).name} in call {use.request.asked_in.number}"


def who_used(index: FactIndex, use: ToolUse) -> str:
    """Say who had a tool used, as in "billing asked for refund in call 2"."""
    if use.request is None:
        return f"the program ran {use.tool}"
    call = use.request.asked_in
    return f"{index.agent(call).name} asked for {use.tool} in call {call.number}"
