"""One module for each way of describing agents in spans. Each says what a span is, and whose."""

from qualify.traces.spans.conventions import genai, openinference, own, traceloop
from qualify.traces.spans.span import Interpretation, Object


def interpret(name: object, values: Object, is_root: bool) -> Interpretation:
    """Say what a span is, by the convention that its attributes follow."""
    if openinference.KIND in values:
        return openinference.read(name, values, is_root)
    if traceloop.KIND in values or traceloop.GRAPH_AGENT in values or traceloop.REQUEST in values:
        return traceloop.read(name, values)
    if own.COST in values:
        return own.read(name, values)
    return genai.read(name, values)
