"""Finds the calls in which the gateway's output cap took the place of the client's."""

from collections.abc import Iterator

from qualify.checks.transcribed import TranscribedEvidence
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.transcript.calls import ModelCall
from qualify.wire import DIALECTS, ImposedCap


def imposed_cap(call: ev.CallAdmitted) -> ImposedCap | None:
    """Return the output cap that the gateway put on this call, if it put one."""
    return DIALECTS[call.api].imposed_cap(call.rewrites)


def cut_by_our_cap(record: TranscribedEvidence, horizon: int) -> Iterator[ModelCall]:
    """Yield the calls before the event `horizon` whose replies the gateway's cap cut off, the latest first.

    A call is left out if a later reply in the same turn, or to the same request, was whole.
    """
    whole: set[tuple[str, str]] = set()
    for attempt in reversed(record.attempts):
        call, end = attempt.admitted, attempt.ended
        if end and attempt.completed and not attempt.fault and end.seq < horizon:
            need = (call.caller, call.turn or call.request_digest)
            if not end.cut_off:
                whole.add(need)
            elif need not in whole and imposed_cap(call):
                yield record.transcript.call(call)


def cap_notes(record: Evidence) -> list[str]:
    """Return a note for the report if the gateway lowered a cap that a client asked for."""
    caps = (imposed_cap(call) for call in record.all(ev.CallAdmitted) if call.rewrites)
    lowered = {cap for cap in caps if cap and cap.asked}
    if not lowered:
        return []
    most = max(lowered)
    return [f"the gateway lowered an output cap of {most.asked:,} to {most.imposed:,}; --max-output-tokens raises it"]
