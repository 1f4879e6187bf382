"""Whether a replay made the requests that were recorded."""

from collections import Counter

from qualify.base.text import count
from qualify.checks.core import check
from qualify.checks.finding import Finding, fail, ok, unknown
from qualify.checks.rubric import Record
from qualify.evidence import events as ev
from qualify.tapes.events import DifferencesForgiven, Drifted, TapePlayed

_RECORD_AGAIN = "If that change is meant, record again; --live-after-drift pays only for what changed."
_NOUNS = {
    "time": "timestamp",
    "uuid": "UUID",
    "tool_call_id": "tool-call id",
    "folder": "scratch folder",
    "order": "reordered schema list",
    "secret": "secret",
    "ignored": "ignored text",
}


def forgiven(record: Record) -> dict[str, int]:
    """Count the distinct values of each kind that differed from the run's tapes, and were not drift."""
    return dict(sum((Counter(event.counts) for event in record.all(DifferencesForgiven)), Counter[str]()))


def _describe_forgiven(counts: dict[str, int]) -> str:
    listed = ", ".join(count(number, _NOUNS.get(kind, kind)) for kind, number in counts.items())
    return f"; forgiven: {listed}" if listed else ""


def describe_drift(drift: Drifted) -> str:
    """Say which call drifted and how, such as "billing's call 2 is not on the tape"."""
    what = {
        "changed": f"differs from the tape in {drift.field}",
        "extra": "is not on the tape",
        "missing": "is on the tape, and was never made",
    }
    where = f"in {drift.test}, " if drift.test else ""
    return f"{where}{drift.agent}'s call {drift.call} {what[drift.how]}"


@check("replay.matched", needs_sealed_log=True)
def the_requests_were_the_recorded_ones(record: Record) -> Finding:
    """Check that a replay made every recorded request, and no other.

    A crew may swallow the error for a request that was not recorded, and still exit green.
    """
    loaded = record.all(ev.TapeLoaded)
    played = record.all(TapePlayed)
    drift = record.first(Drifted)
    if drift and drift.how == "missing" and (stop := record.first(ev.ConversationStopped)):
        return unknown(f"the tape was not played to its end: {stop.reason}", stop, hint=stop.hint)
    if drift:
        others = max(sum(each.unmatched for each in played), sum(each.unplayed for each in played)) - 1
        reason = describe_drift(drift)
        if others > 0:
            reason += f", and {count(others, 'more call')} drifted"
        if all(tape.goes_live for tape in loaded):
            return ok(f"drift is allowed: {reason}", drift)
        return fail(reason, drift, hint=_RECORD_AGAIN)
    if refused := record.first(ev.CallRefused, code=ev.NOT_RECORDED):
        return fail(f"call {refused.call} is not on the tape", refused, hint=_RECORD_AGAIN)
    if not loaded or len(played) < len(loaded):
        return unknown("the tape was not played to its end")
    recorded = count(sum(tape.calls for tape in loaded), "recorded call")
    return ok(f"all {recorded} came again, and no other{_describe_forgiven(forgiven(record))}", *played)
