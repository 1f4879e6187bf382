"""The check that no real tool ran in a stub's place."""

from collections.abc import Iterator
from dataclasses import replace

from qualify.base.config import did_you_mean
from qualify.base.text import count
from qualify.checks import Finding, Record, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.observer.names import covers, is_glob, squashed
from qualify.tools.hints import how_to_observe
from qualify.workloads.scenario.doubts import untested
from qualify.workloads.scenario.fact_index import FactIndex


def missed_stub(record: Record) -> Finding | None:
    """Return an `unknown` if the crew was held back because a stub could not stand in for its tool."""
    missed = record.first(ev.StubMissed)
    if missed is None:
        return None
    return unknown(f"the stub for {missed.tool} could not be put in place: {missed.why}", missed, hint=missed.hint)


@check("tools.stubbed", needs_sealed_log=True, routine=True)
def every_stub_was_in_place(record: Record) -> Finding:
    """Check that each stub stood in for its tool whenever it was needed."""
    if found := missed_stub(record) or _answered_past_a_stub(record) or _never_in_place(record):
        return found
    stubbed = [run for run in record.all(ev.ToolStarted) if run.stub]
    if not stubbed:
        return ok("no stub was needed", record.start)
    return ok(f"a stub stood in for {count(len(stubbed), 'run')}", *stubbed)


def _answered_past_a_stub(record: Record) -> Finding | None:
    use = FactIndex.of(record).tools.answered_past_its_stub()
    if use is None:
        return None
    reason = f"a request for {use.tool} got a result that is not its stub's, so the real tool may have run"
    return unknown(reason, *use.events, hint=how_to_observe(use.tool))


def stubs_in_place(record: Record) -> Iterator[tuple[str, bool]]:
    """Yield the name of each stub, and whether it fits any code or any offered tool."""
    table = FactIndex.of(record).tools.table
    known = _known_tools(record)
    letters = set(map(squashed, known))
    for name in table.entries:
        if table.entry(name).has_a_fixed_stub:
            yield name, any(covers(name, tool) for tool in known) if is_glob(name) else squashed(name) in letters


def _known_tools(record: Record) -> list[str]:
    return [*FactIndex.of(record).offered, *(each.tool for each in record.all(ev.ToolObserved))]


def _never_in_place(record: Record) -> Finding | None:
    """Return an `unknown` for a stub that fits no tool. The program may have run the real one."""
    name = next((name for name, is_in_place in stubs_in_place(record) if not is_in_place), None)
    if name is None:
        return None
    near = did_you_mean(name, _known_tools(record))
    found = untested(record, f"the stub for {name} fits no tool that was observed or offered{near}")
    return replace(found, hint=how_to_observe(name)) if found.untested else found
