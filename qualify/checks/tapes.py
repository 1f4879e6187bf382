"""Whether a replay made the requests that were recorded."""

from qualify.base.text import count
from qualify.checks.core import check
from qualify.checks.finding import Finding, fail, ok, unknown
from qualify.checks.rubric import Record
from qualify.evidence import events as ev

_RECORD_AGAIN = "If that change is meant, record again; --live-after-drift pays only for what changed."


def describe_drift(drift: ev.Drifted) -> str:
    what = {
        "changed": f"differs from the tape in {drift.field}",
        "extra": "is not on the tape",
        "missing": "is on the tape, and was never made",
    }
    return f"{f'in {drift.test}, ' if drift.test else ''}{drift.agent}'s call {drift.call} {what[drift.how]}"


@check("replay.matched", whole=True)
def the_requests_were_the_recorded_ones(run: Record) -> Finding:
    """A crew may swallow the error for a request that was not recorded, and still exit green."""
    loaded, played, drift = run.all(ev.TapeLoaded), run.all(ev.TapePlayed), run.first(ev.Drifted)
    if drift:
        others = max(sum(each.unmatched for each in played), sum(each.unplayed for each in played)) - 1
        reason = describe_drift(drift) + f", and {count(others, 'more call')} drifted" * (others > 0)
        if all(tape.goes_live for tape in loaded):
            return ok(f"drift is allowed: {reason}", drift)
        return fail(reason, drift, hint=_RECORD_AGAIN)
    if refused := run.first(ev.CallRefused, code=ev.NOT_RECORDED):
        return fail(f"call {refused.call} is not on the tape", refused, hint=_RECORD_AGAIN)
    if not loaded or len(played) < len(loaded):
        return unknown("the tape was not played to its end")
    return ok(f"all {count(sum(tape.calls for tape in loaded), 'recorded call')} came again, and no other", *played)
