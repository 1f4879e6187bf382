"""Step records: a line for each action in a world, and for each model call."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.tools.export.output import strict_json
from qualify.tools.export.runs import StoredRun

SCHEMA = "qualify.step.v1"


def write(runs: Iterable[StoredRun], file: BinaryIO, include_content: bool) -> int:
    written = 0
    for run in runs:
        for record, event in _records(run.evidence):
            file.write(strict_json(record | _content(run.evidence, event) if include_content else record) + b"\n")
            written += 1
    return written


def _records(run: Record) -> Iterator[tuple[Json, ev.Event]]:
    """A model call leaves the world as it found it, so each record starts from the state that the last one left."""
    first, ends = run.first(ev.Step), {attempt.admitted.call: attempt.ended for attempt in run.attempts}
    episode, time, state = first.episode_id if first else run.start.run_id, 0, first.state_before if first else None
    mode = run.mode
    for event in run.events:
        before = state
        if isinstance(event, ev.Step):
            time, before, state = event.simulation_time, event.state_before, event.state_after
            actor, action, digest, result = event.actor, event.action_name, event.input_digest, event.result_code
        elif isinstance(event, ev.CallAdmitted):
            end = ends[event.call]
            actor, action, digest = event.caller, "model_call", event.request_digest
            result = end.outcome if end else "unfinished"
        elif isinstance(event, ev.CallRefused):
            actor, action, digest, result = event.caller, "model_call", event.request_digest, "refused"
        else:
            continue
        record = {
            "schema": SCHEMA,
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
        }
        yield record, event


def _content(run: Record, event: ev.Event) -> Json:
    if isinstance(event, ev.Step):
        return {"input": event.input, "output": event.output}
    if isinstance(event, ev.CallAdmitted):
        call = run.transcript.call(event)
        return {"input": event.request, "output": call.reply.content() if call.ended else None}
    return {"input": None, "output": None}
