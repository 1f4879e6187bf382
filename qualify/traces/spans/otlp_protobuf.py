"""The spans of OTLP's binary form, in the shape that its JSON has."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from qualify.traces.spans.span import Object, RawSpan

LARGEST_PART = 2**28


def request_spans(body: bytes) -> Iterator[RawSpan]:
    """Return the spans of an export request. Raises ValueError, before any is given, if it is not one."""
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise ValueError("not an OTLP trace request in protobuf") from None
    if body and not request.resource_spans:  # Protobuf passes over the fields of any other message.
        raise ValueError("not an OTLP trace request in protobuf: it has no resource_spans")
    return (
        (_span(span), resource)
        for group in request.resource_spans
        for resource in [{"attributes": _values(group.resource)}]
        for scope in group.scope_spans
        for span in scope.spans
    )


def _values(holder: Any) -> Object:
    """Return the attributes of a span, an event or a resource by name."""
    values = {}
    for item in holder.attributes:
        value = item.value
        if string := value.string_value:
            values[item.key] = string
        elif which := value.WhichOneof("value"):
            inner = getattr(value, which)
            values[item.key] = MessageToDict(inner) if which in ("array_value", "kvlist_value") else inner
    return values


def _span(span: Any) -> Object:
    """Return a span in the shape that OTLP/JSON gives it."""
    status = span.status
    return {
        "traceId": _hex(span.trace_id, 16),
        "spanId": _hex(span.span_id, 8),
        "parentSpanId": _hex(span.parent_span_id, 8),
        "name": span.name,
        "startTimeUnixNano": span.start_time_unix_nano,
        "endTimeUnixNano": span.end_time_unix_nano,
        "attributes": _values(span),
        "status": {"code": status.code, "message": status.message} if status.code else None,
        "links": [{"traceId": link.trace_id.hex(), "spanId": link.span_id.hex()} for link in span.links],
        "events": [
            {"name": event.name, "timeUnixNano": event.time_unix_nano, "attributes": _values(event)}
            for event in span.events
        ],
    }


def _hex(given: bytes, size: int) -> str:
    """Return an id in hex. One of the wrong size becomes a text that will be rejected as unreadable."""
    return given.hex() if len(given) in (0, size) else "?"


class ProtobufSpans:
    """The spans in one binary file.

    Iterate for them, then read `notes` and `instead`. Its requests stand end to end, or each after its length as the
    Collector writes them.
    """

    def __init__(self, data: IO[bytes]) -> None:
        self._data = data
        self.notes: list[str] = []
        self.instead = ""  # What it is, if it is not traces.

    def __iter__(self) -> Iterator[RawSpan]:
        has_spans, first_part = False, b""
        try:
            while part := self._next_part():
                first_part = first_part or part
                for span, resource in request_spans(part):
                    has_spans = has_spans or bool(span["startTimeUnixNano"] and len(span["spanId"]) == 16)
                    yield span, resource
        except ValueError:
            self.notes = ["The file is cut short or damaged; the spans before that were read."]
        if not has_spans:
            self.instead = _other_signal(first_part)

    def _next_part(self) -> bytes:
        """Return the next request, or nothing at the end. Raises ValueError if it is cut short."""
        if not (head := self._data.read(1)):
            return b""
        if head != b"\n":
            head, size = b"", int.from_bytes(head + self._data.read(3))
        else:  # One resource, which is a request by itself.
            size = 0
            for shift in range(0, 35, 7):  # Its length is a varint, of at most five bytes.
                head += self._data.read(1)
                size |= (head[-1] & 127) << shift
                if head[-1] < 128:
                    break
        if size > LARGEST_PART or len(body := self._data.read(size)) < size:
            raise ValueError("cut short")
        return (head + body) or b"\n\0"  # An empty request becomes one empty resource, so it is not taken for the end.


def _other_signal(part: bytes) -> str:
    """Say what binary data with no spans is instead. The three signals differ only in their innermost records."""
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

    with suppress(DecodeError):
        logs = LogsData.FromString(part).resource_logs
        records = (record for group in logs for scope in group.scope_logs for record in scope.log_records)
        if any(record.time_unix_nano or record.observed_time_unix_nano for record in records):
            return "OTLP logs"
    with suppress(DecodeError):
        groups = MetricsData.FromString(part).resource_metrics
        if any(each.WhichOneof("data") for group in groups for scope in group.scope_metrics for each in scope.metrics):
            return "OTLP metrics"
    return "binary data with no whole span"
