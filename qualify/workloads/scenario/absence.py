"""Absence as evidence: once all that happened is accounted for, what is not among it did not happen."""

from qualify.base.config import did_you_mean
from qualify.evidence import events as ev
from qualify.observer.names import squashed
from qualify.workloads.scenario.fact_index import FactIndex


def shows_no_run(index: FactIndex, tool: str) -> list[ev.Event]:
    """Return the events which show that a tool that was never offered did not run, or none if that is not shown.

    It is shown if the tool is declared, and so is every tool that was used. Otherwise it may go by another name.
    """
    table = index.tools.table
    used = {use.tool for use in index.tools.all if not use.is_ruled_out}
    if not table.declares(tool) or not all(map(table.declares, used)) or index.tools.written_in(tool):
        return []
    if any(not use.is_ruled_out for use in index.tools.of(tool)):
        return []
    for other in (name for name in used if not table.names_exactly(name)):  # A glob would cover a misspelling too.
        if squashed(other).endswith(squashed(tool)) or did_you_mean(tool, [other], cutoff=0.8):
            return []
    return _completed_calls(index)


def shows_no_call(index: FactIndex, agent: str) -> list[ev.Event]:
    """Return the events which show that a declared agent made no call, or none if that is not shown.

    It is shown if every call is another declared agent's.
    """
    if index.is_from_before_tools or any(index.is_undeclared(call) or index.is_at(call, agent) for call in index.calls):
        return []
    return _completed_calls(index)


def _completed_calls(index: FactIndex) -> list[ev.Event]:
    return [call.last for call in index.calls if call.completed]
