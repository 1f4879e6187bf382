"""Step records: a line for each action in a world, and for each model call."""

from collections.abc import Iterator
from datetime import UTC, datetime

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.inspection.export.items import by_trace
from qualify.inspection.export.runs import StoredRun, own_trace_id
from qualify.inspection.export.tables import Columns, Sheet

_COLUMNS: Columns = {
    **dict.fromkeys(("mode", "episode_id"), "text"),
    **dict.fromkeys(("step_id", "simulation_time"), "whole"),
    **dict.fromkeys(("kind", "actor", "action_name", "input_digest", "result_code"), "text"),
    **dict.fromkeys(("state_before", "state_after", "model"), "text"),
    "started_at": "time",
    "duration_s": "real",
    **dict.fromkeys(("input_tokens", "output_tokens"), "whole"),
    "cost_usd": "real",
    **dict.fromkeys(("trace_id", "item_id", "item_outcome"), "text"),
    **dict.fromkeys(("input", "output"), "json"),
}
_INSTANT = {"model": None, "duration_s": 0.0, "input_tokens": None, "output_tokens": None, "cost_usd": 0.0}


def _rows(stored: StoredRun, include_content: bool) -> Iterator[Json]:
    run = stored.evidence
    items, own = by_trace(run), own_trace_id(run)
    requests = {opened.request: opened.trace_id for opened in run.all(ev.RequestOpened)}
    turns = {turn.turn: requests[turn.requests[0]] for turn in run.all(ev.TurnStarted) if turn.requests}
    turns |= {trace_id: trace_id for trace_id in items}  # A formation's calls carry their item's trace as their turn.
    for record, event in _records(run):
        trace_id = (
            getattr(event, "trace_id", None)
            or requests.get(getattr(event, "request", "") if isinstance(event, ev.Step) else "")
            or turns.get(getattr(event, "turn", ""), own)
        )
        item = items.get(trace_id)
        record["started_at"] = datetime.fromtimestamp(run.start.started_at + event.t, UTC)
        record |= {"trace_id": trace_id, "item_id": item and item.item_id, "item_outcome": item and item.outcome}
        yield record | _content(run, event) if include_content else record


def _spent(call: ev.CallAdmitted, end: ev.CallEnded | None) -> Json:
    """A call that never ended keeps its whole reservation, as it does in the report."""
    usage = (end and end.usage) or {}
    return {
        "model": call.model,
        "duration_s": end and round(end.t - call.t, 6),
        "input_tokens": usage.get("input_tokens"),
        "output_tokens": usage.get("output_tokens"),
        "cost_usd": (end.charged_nanousd if end else call.reserved_nanousd) / 1e9,
    }


def _records(run: Record) -> Iterator[tuple[Json, ev.Event]]:
    """A model call leaves the world as it found it, so each record starts from the state that the last one left."""
    first, ends = run.first(ev.Step), {attempt.admitted.call: attempt.ended for attempt in run.attempts}
    episode, time, state = first.episode_id if first else run.start.run_id, 0, first.state_before if first else None
    mode = run.mode
    for event in run.events:
        before, spent = state, _INSTANT
        if isinstance(event, ev.Step):
            time, before, state = event.simulation_time, event.state_before, event.state_after
            actor, action, digest, result = event.actor, event.action_name, event.input_digest, event.result_code
        elif isinstance(event, ev.CallAdmitted):
            end = ends[event.call]
            actor, action, digest = event.caller, "model_call", event.request_digest
            result, spent = end.outcome if end else "unfinished", _spent(event, end)
        elif isinstance(event, ev.CallRefused):
            actor, action, digest, result = event.caller, "model_call", event.request_digest, "refused"
        else:
            continue
        record = {
            "mode": mode,
            "episode_id": episode,
            "step_id": event.seq,
            "simulation_time": time,
            "kind": event.kind,
            "actor": actor,
            "action_name": action,
            "input_digest": digest,
            "result_code": result,
            "state_before": before,
            "state_after": state,
            **spent,
        }
        yield record, event


def _content(record: Record, event: ev.Event) -> Json:
    if isinstance(event, ev.Step):
        return {"input": event.input, "output": event.output}
    if isinstance(event, ev.CallAdmitted):
        call = record.transcript.call(event)
        return {"input": event.request, "output": call.reply.content() if call.ended else None}
    return {"input": None, "output": None}


STEPS = Sheet("qualify.step.v1", "step", _COLUMNS, _rows)
