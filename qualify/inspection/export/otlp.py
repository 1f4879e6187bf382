"""Traces as OTLP/JSON, with the names of OpenTelemetry's GenAI conventions."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from qualify.base.jsonio import Json
from qualify.base.text import printable
from qualify.base.version import __version__
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.inspection.export.items import items_by_trace, score_columns
from qualify.inspection.export.loading import StoredRun, derived_id, own_trace_id
from qualify.inspection.export.otlp_calls import (
    operation_name,
    provider_name,
    safe_labels,
    server_attributes,
    tool_call_ids,
)
from qualify.inspection.export.output import strict_json
from qualify.report.build import build_report

SCHEMA = "qualify.trace.v1"
INTERNAL, SERVER, CLIENT = 1, 2, 3  # OTLP's kinds of span.
STATUS_ERROR = 2


def write(runs: Iterable[StoredRun], file: BinaryIO, include_content: bool) -> int:
    """Write the runs as one OTLP export request on one line, a span at a time, and return the number of spans.

    Each run is a resource.
    """
    written = 0
    scope = strict_json({"name": "qualify", "version": __version__})
    file.write(b'{"resourceSpans":[')
    for run in runs:
        traces = _Traces(run.record, include_content)
        resource = strict_json({"attributes": _attributes(traces.resource)})
        file.write(b"," if written else b"")
        file.write(b'{"resource":%b,"scopeSpans":[{"scope":%b,"spans":[' % (resource, scope))
        for number, span in enumerate(traces.spans):
            file.write((b"," if number else b"") + strict_json(traces.encode(span)))
        file.write(b"]}]}")
        written += len(traces.spans)
    file.write(b"]}\n")
    return written


@dataclass(slots=True)
class _Span:
    """A request, a turn, a model call or a tool's use, while the run's events are being read."""

    name: str
    kind: int
    trace_id: str
    parent: "_Span | None"
    events: tuple[ev.Event, ...]  # Its attributes are read from these as it is written, and never held.
    end: float | None = None  # None if the evidence stops first.
    error: str = ""
    message: str = ""
    links: tuple[tuple["_Span", str], ...] = ()

    @property
    def seq(self) -> int:
        """The number of the event that began it, which identifies it within the run."""
        return self.events[0].seq

    def close(self, event: ev.Event) -> None:
        self.end = event.t
        self.events = (*self.events, event)


class _Traces:
    """A run's spans, from one pass over its events."""

    def __init__(self, record: Record, include_content: bool) -> None:
        self._start = record.start
        self._include_content = include_content
        self._scrub = record.scrub
        self._record = record
        report = build_report(record)
        self._duration_s = report.duration_s
        self._outcome = {"qualify.mode": report.mode, "qualify.verdict": report.verdict}
        self.resource: Json = {
            "service.name": "qualify",
            "service.version": report.version,
            "qualify.schema": SCHEMA,
            "qualify.run.id": report.run_id,
            "qualify.job": report.job,
            "qualify.subject": report.subject,
            **self._outcome,
            "qualify.cause": report.cause,
            "qualify.contaminated": bool(report.contaminated),
            **{f"qualify.{name}": value for name, value in score_columns(record).items()},
        }
        self._items = items_by_trace(record)
        self._tool_call_ids = dict(tool_call_ids(record))
        self.spans: list[_Span] = []
        self._run: _Span | None = None
        self._requests: dict[str, _Span] = {}
        self._turns: dict[str | None, _Span] = {}
        self._messages: dict[str, _Span] = {}
        self._calls: dict[int, _Span] = {}
        self._failures: dict[int, list[ev.CallRefused | ev.ActionRejected]] = defaultdict(list)  # By a span's `seq`.
        del report  # Its calls would outweigh the spans.
        for event in record.events:
            self._add(event)
        if not self.spans:
            self._run_span()

    def _add(self, event: ev.Event) -> None:
        match event:
            case ev.WorldCreated(residents=names) | ev.CrewPlanned(agents=names):
                self.resource["qualify.agents"] = list(names)
            case ev.RequestOpened() | ev.CalculatorAnswered():
                self._open_request(event)
            case ev.RequestClosed():
                request = self._requests[event.request]
                request.end = event.t
                request.error = event.reason
            case ev.TurnStarted():
                self._open_turn(event)
            case ev.TurnEnded():
                self._end_turn(event)
            case ev.CallAdmitted():
                self._open_call(event)
            case ev.CallEnded():
                self._end_call(event)
            case ev.CallRefused():
                self._failures[self._parent(event.turn).seq].append(event)
            case ev.ActionRejected() if "tool" not in event.input:
                self._failures[self._parent(event.turn).seq].append(event)
            case ev.ToolUsed():
                self._use_tool(event)
            case ev.ToolStarted(run=number) if run := self._record.tool_runs.get(number):
                span = self._open(event, f"execute_tool {run.tool}", INTERNAL, self._run_span())
                span.end = run.ended.t if run.ended else None
                span.error = "tool_failed" if run.outcome == "failed" else ""

    def _open(self, event: ev.Event, name: str, kind: int, parent: _Span | str) -> _Span:
        """Begin a span below another, or at the root of the trace with the given id."""
        trace_id, above = (parent, None) if isinstance(parent, str) else (parent.trace_id, parent)
        self.spans.append(_Span(sys.intern(name), kind, trace_id, above, (event,)))
        return self.spans[-1]

    def _run_span(self) -> _Span:
        """Return the root of whatever serves no request, which is begun when it is first needed."""
        if self._run is None:
            self._run = self._open(ev.Event(), f"qualify {self._start.job}", INTERNAL, own_trace_id(self._record))
            self._run.end = self._duration_s
        return self._run

    def _parent(self, turn: str | None) -> _Span:
        return self._turns.get(turn) or self._run_span()

    def _content(self, name: str, value: object) -> Json:
        """Return an attribute that holds content, or nothing unless content was asked for."""
        if not self._include_content or value is None:
            return {}
        return {name: value if isinstance(value, str) else strict_json(value).decode()}

    def _open_request(self, event: ev.RequestOpened | ev.CalculatorAnswered) -> None:
        span = self._requests[event.request] = self._open(event, "request", SERVER, event.trace_id)
        if isinstance(event, ev.CalculatorAnswered):
            span.name, span.end = "control request", event.t

    def _open_turn(self, event: ev.TurnStarted) -> None:
        parent, *others = [self._requests[request] for request in event.requests] or [self._run_span()]
        span = self._turns[event.turn] = self._open(event, f"invoke_agent {event.actor}", INTERNAL, parent)
        span.links += tuple((request, "request") for request in others)
        span.links += tuple((self._messages[item], "message") for item in event.delivered if item in self._messages)

    def _end_turn(self, event: ev.TurnEnded) -> None:
        span = self._turns[event.turn]
        span.close(event)
        span.message = event.error
        if event.failed:
            span.error = "turn_failed"
        elif event.cut_off and event.owes_receipt:  # One that is cut off after the answer has done nothing wrong.
            span.error = "cut_off"

    def _open_call(self, event: ev.CallAdmitted) -> None:
        self._calls[event.call] = self._open(
            event, f"{operation_name(event)} {event.model}", CLIENT, self._parent(event.turn)
        )

    def _end_call(self, event: ev.CallEnded) -> None:
        span = self._calls[event.call]
        span.close(event)
        span.message = event.error or ""
        if event.outcome != "completed":  # Not the upstream's own code: that is free text, and may echo a prompt.
            by_status = event.outcome == "failed" and (event.status or 0) >= 300
            span.error = str(event.status) if by_status else event.outcome

    def _use_tool(self, event: ev.ToolUsed) -> None:
        span = self._open(event, f"execute_tool {event.action_name}", INTERNAL, self._parent(event.turn))
        span.end = event.t
        if isinstance(event, ev.MessageStored):
            self._messages[event.message] = span
        elif isinstance(event, ev.RequestAnswered):
            self._requests[event.request].close(event)
        elif isinstance(event, ev.ActionRejected):
            span.error = event.result_code

    def _opening_attributes(self, event: ev.Event) -> Json:
        """The attributes that the event which begins a span gives it."""
        match event:
            case ev.RequestOpened() | ev.CalculatorAnswered():
                return {"qualify.request.id": event.request} | self._content("qualify.input", event.input.get("text"))
            case ev.TurnStarted():
                return {
                    "gen_ai.operation.name": "invoke_agent",
                    "gen_ai.provider.name": provider_name(self._start.route.get("api")),
                    "gen_ai.agent.name": event.actor,
                    "qualify.turn.id": event.turn,
                    "qualify.turn.trigger": event.trigger,
                }
            case ev.CallAdmitted():
                return {
                    "gen_ai.operation.name": operation_name(event),
                    "gen_ai.provider.name": provider_name(event.api),
                    **server_attributes(event, self._start),
                    "gen_ai.agent.name": event.caller,
                    "gen_ai.request.model": event.model,
                    "qualify.call.committed_usd": event.reserved_nanousd / 1e9,
                    **self._content("qualify.input", self._include_content and event.request),
                }
            case ev.ToolUsed():
                return {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.agent.name": event.actor,
                    "gen_ai.tool.name": event.action_name,
                    "gen_ai.tool.call.id": self._tool_call_ids.get(event.seq),
                    "gen_ai.tool.type": "function",
                    **self._content("gen_ai.tool.call.arguments", event.input.get("arguments")),
                    **self._content("gen_ai.tool.call.result", event.output),
                }
            case ev.ToolStarted():
                run = self._record.tool_runs[event.run]
                return {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.agent.name": ev.TARGET,  # As its calls have it.
                    "qualify.tool.asked_by": run.agent,
                    "gen_ai.tool.name": run.tool,
                    "gen_ai.tool.call.id": next(iter(safe_labels(self._record, run.call_id) or ()), None),
                    "gen_ai.tool.type": "function",
                    "qualify.tool.outcome": run.outcome,
                    "qualify.tool.stubbed": event.stub is not None,
                    **self._content("gen_ai.tool.call.arguments", event.arguments),
                    **self._content("gen_ai.tool.call.result", run.result),
                }
        return {}

    def _closing_attributes(self, span: _Span) -> Json:
        """The attributes that its last event gives a span."""
        match event := span.events[-1]:
            case ev.CalculatorAnswered():
                return self._content("qualify.output", event.output.get("text"))
            case ev.RequestAnswered() if span.kind == SERVER:
                return self._content("qualify.output", event.text)
            case ev.MessageStored():
                return {"qualify.message.id": event.message, "qualify.message.to": event.to}
            case ev.TurnEnded():
                return {"qualify.turn.cut_off": event.cut_off}
            case ev.CallEnded():
                usage = event.usage or {}
                said = self._record.transcript.call(event).reply
                return {
                    "gen_ai.response.model": self._scrub(event.reported_models[-1]) if event.reported_models else None,
                    "gen_ai.response.id": self._scrub(event.reply_id) or None,
                    "gen_ai.response.finish_reasons": safe_labels(self._record, said.finish_reason),
                    "qualify.call.tool_call_ids": safe_labels(self._record, *(call.id for call in said.tool_calls)),
                    "gen_ai.usage.input_tokens": usage.get("input_tokens"),
                    "gen_ai.usage.output_tokens": usage.get("output_tokens"),
                    "qualify.call.outcome": event.outcome,
                    "qualify.call.committed_usd": event.charged_nanousd / 1e9,
                    **self._content("qualify.output", self._include_content and said.content()),
                }
        return {}

    def _span_id(self, span: _Span) -> str:
        return derived_id(self._record, span.seq)[:16]

    def encode(self, span: _Span) -> Json:
        """Return a span as OTLP/JSON has it."""
        error = "unfinished" if span.end is None else span.error
        message = printable(span.message) if self._include_content and span.message else error
        attributes = self._opening_attributes(span.events[0]) | {"qualify.event": span.seq or None}
        if item := self._items.get(getattr(span.events[0], "turn", "")) or self._items.get(span.trace_id):
            attributes |= {"qualify.item.id": item.item_id, "qualify.item.outcome": item.outcome}
        if not span.parent:
            attributes |= self._outcome
        attributes |= self._closing_attributes(span)
        encoded = {
            "traceId": span.trace_id,
            "spanId": self._span_id(span),
            "parentSpanId": span.parent and self._span_id(span.parent),
            "name": printable(span.name),
            "kind": span.kind,
            "startTimeUnixNano": self._nanoseconds(span.events[0].t),
            "endTimeUnixNano": self._nanoseconds(self._duration_s if span.end is None else span.end),
            "attributes": _attributes(attributes | {"error.type": error or None}),
            "events": [
                {
                    "timeUnixNano": self._nanoseconds(event.t),
                    "name": event.kind,
                    "attributes": _failure_attributes(event),
                }
                for event in self._failures.get(span.seq, [])
            ],
            "links": [
                {"traceId": to.trace_id, "spanId": self._span_id(to), "attributes": _attributes({"qualify.link": why})}
                for to, why in span.links
            ],
            "status": {"code": STATUS_ERROR, "message": message} if error else None,
        }
        return {name: value for name, value in encoded.items() if value}

    def _nanoseconds(self, t: float) -> str:
        return str((round(self._start.started_at * 1e6) + round(t * 1e6)) * 1000)


def _failure_attributes(event: ev.CallRefused | ev.ActionRejected) -> list[Json]:
    if isinstance(event, ev.CallRefused):
        return _attributes({"gen_ai.agent.name": event.caller, "error.type": event.code})
    return _attributes(
        {"gen_ai.agent.name": event.actor, "error.type": event.result_code, "qualify.action": event.action_name}
    )


def _attributes(values: Json) -> list[Json]:
    """Encode values as OTLP attributes, leaving out those that are None."""
    return [{"key": key, "value": _any_value(value)} for key, value in values.items() if value is not None]


def _any_value(value: bool | int | float | str | list[str]) -> Json:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_any_value(each) for each in value]}}
    if isinstance(value, str):
        return {"stringValue": value.encode(errors="backslashreplace").decode()}  # Protobuf takes no lone surrogate.
    if isinstance(value, bool):
        return {"boolValue": value}
    return {"intValue": str(value)} if isinstance(value, int) else {"doubleValue": value}
