"""The check that no real tool ran in a stub's place."""

from qualify.base.text import count
from qualify.checks import Finding, Record, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev


def missed_stub(record: Record) -> Finding | None:
    """Return an `unknown` if the crew was held back because a stub could not stand in for its tool."""
    missed = record.first(ev.StubMissed)
    if missed is None:
        return None
    return unknown(f"the stub for {missed.tool} could not be put in place: {missed.why}", missed, hint=missed.hint)


@check("tools.stubbed", needs_sealed_log=True)
def every_stub_was_in_place(record: Record) -> Finding:
    """Check that each stub stood in for its tool whenever it was needed."""
    stubbed = [run for run in record.all(ev.ToolStarted) if run.stub]
    if not stubbed:
        return missed_stub(record) or ok("no stub was needed", record.start)
    return missed_stub(record) or ok(f"a stub stood in for {count(len(stubbed), 'run')}", *stubbed)
