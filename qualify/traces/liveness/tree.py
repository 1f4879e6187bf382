"""Finding one's way in a trace: what is above a span, and whose it is."""

from collections.abc import Iterator

from qualify.traces.liveness.tally import Owner
from qualify.traces.spans.span import FRAME, TURN, Span, Trace

MOST_ANCESTORS = 200  # Parents may form a cycle.


def ancestors(trace: Trace, span: Span) -> Iterator[tuple[str, Span]]:
    """Yield the id and the span of each ancestor that the trace holds, the nearest first."""
    for _ in range(MOST_ANCESTORS):
        if (above := trace.get(span.parent)) is None:
            return
        yield span.parent, above
        span = above


def agent_of(trace: Trace, span: Span) -> str:
    """Return the agent that a span or its nearest ancestor names, or nothing."""
    return span.agent or next((above.agent for _, above in ancestors(trace, span) if above.agent), "")


def owner_of(trace: Trace, span: Span) -> Owner:
    """Return whose work a span is: its agent's, or else its service's."""
    return (agent, True) if (agent := agent_of(trace, span)) else (span.service, False)


def place_of(trace: Trace, key: str, span: Span) -> tuple[str, bool]:
    """Return the id of a span's turn, or else of the top of its tree, and whether that span is missing."""
    is_framed = False
    for key, span in ancestors(trace, span):  # noqa: B020
        if span.kind == TURN:
            return key, False
        is_framed |= span.kind == FRAME
    return span.parent or key, bool(span.parent) and span.parent not in trace and not is_framed
