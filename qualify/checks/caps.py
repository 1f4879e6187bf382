"""Where the gateway's output cap took the place of the client's."""

from collections.abc import Iterator

from qualify.checks.transcribed import TranscribedEvidence
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.transcript.calls import ModelCall
from qualify.wire import DIALECTS, ImposedCap


def imposed_cap(call: ev.CallAdmitted) -> ImposedCap | None:
    return DIALECTS[call.api].imposed_cap(call.rewrites)


def cut_by_our_cap(record: TranscribedEvidence, horizon: int) -> Iterator[ModelCall]:
    """Unless a later reply in the same turn, or to the same request, was whole."""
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
    lowered = {
        cap for call in record.all(ev.CallAdmitted) if call.rewrites and (cap := imposed_cap(call)) and cap.asked
    }
    if not lowered:
        return []
    most = max(lowered)
    return [f"the gateway lowered an output cap of {most.asked:,} to {most.imposed:,}; --max-output-tokens raises it"]
