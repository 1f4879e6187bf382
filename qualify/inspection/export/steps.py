"""The table of steps: a row for each action in a world, each model call, and each observed run of a tool."""

from collections.abc import Iterator
from datetime import UTC, datetime

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.inspection.export.items import items_by_trace
from qualify.inspection.export.loading import StoredRun, own_trace_id
from qualify.inspection.export.tables import Columns, ExportTable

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
# What a step that is no model call takes and costs.
_INSTANT = {"model": None, "duration_s": 0.0, "input_tokens": None, "output_tokens": None, "cost_usd": 0.0}


def _rows(stored: StoredRun, include_content: bool) -> Iterator[Json]:
    record = stored.record
    items = items_by_trace(record)
    own_trace = own_trace_id(record)
    trace_of_request = {opened.request: opened.trace_id for opened in record.all(ev.RequestOpened)}
    trace_of_turn = {
        turn.turn: trace_of_request[turn.requests[0]] for turn in record.all(ev.TurnStarted) if turn.requests
    }
    trace_of_turn |= {
        trace_id: trace_id for trace_id in items
    }  # A formation's calls carry their item's trace as their turn.
    for row, event in _bare_rows(record):
        trace_id = (
            getattr(event, "trace_id", None)
            or trace_of_request.get(getattr(event, "request", "") if isinstance(event, ev.Step) else "")
            or trace_of_turn.get(getattr(event, "turn", ""), own_trace)
        )
        item = items.get(trace_id)
        row["started_at"] = datetime.fromtimestamp(record.start.started_at + event.t, UTC)
        row |= {"trace_id": trace_id, "item_id": item and item.item_id, "item_outcome": item and item.outcome}
        yield row | _content(record, event) if include_content else row


def _spent(call: ev.CallAdmitted, end: ev.CallEnded | None) -> Json:
    """Return a call's time, tokens and cost. One that never ended keeps its whole reservation, as in the report."""
    usage = end.usage if end and end.usage else {}
    return {
        "model": call.model,
        "duration_s": end and round(end.t - call.t, 6),
        "input_tokens": usage.get("input_tokens"),
        "output_tokens": usage.get("output_tokens"),
        "cost_usd": (end.charged_nanousd if end else call.reserved_nanousd) / 1e9,
    }


def _bare_rows(record: Record) -> Iterator[tuple[Json, ev.Event]]:
    """Yield each step's row, without its time, trace and content, and the event that it is about.

    A model call leaves the world as it found it, so its row has the state that the last step left.
    """
    ends = {attempt.admitted.call: attempt.ended for attempt in record.attempts}
    first = record.first(ev.Step)
    episode = first.episode_id if first else record.start.run_id
    state = first.state_before if first else None
    time = 0
    mode = record.mode
    for event in record.events:
        before, spent = state, _INSTANT
        if isinstance(event, ev.Step):
            time, before, state = event.simulation_time, event.state_before, event.state_after
            actor, action, digest, result = event.actor, event.action_name, event.input_digest, event.result_code
        elif isinstance(event, ev.CallAdmitted):
            end = ends[event.call]
            actor, action, digest = event.caller, "model_call", event.request_digest
            result = end.outcome if end else "unfinished"
            spent = _spent(event, end)
        elif isinstance(event, ev.CallRefused):
            actor, action, digest, result = event.caller, "model_call", event.request_digest, "refused"
        elif isinstance(event, ev.ToolStarted) and (run := record.tool_runs.get(event.run)):
            # Its arguments have no digest here, since a short value could be guessed from one.
            actor, action, digest, result = run.agent, run.tool, "", run.outcome
            spent = _INSTANT | {"duration_s": round(run.ended.t - event.t, 6) if run.ended else None}
        else:
            continue
        row = {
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
        yield row, event


def _content(record: Record, event: ev.Event) -> Json:
    if isinstance(event, ev.Step):
        return {"input": event.input, "output": event.output}
    if isinstance(event, ev.CallAdmitted):
        call = record.transcript.call(event)
        return {"input": event.request, "output": call.reply.content() if call.ended else None}
    if isinstance(event, ev.ToolStarted):
        return {"input": event.arguments, "output": record.tool_runs[event.run].result}
    return {"input": None, "output": None}


STEPS = ExportTable("qualify.step.v1", "step", _COLUMNS, _rows)
