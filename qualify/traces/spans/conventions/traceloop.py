"""Traceloop's OpenLLMetry: its decorators, and its instrumentations of LangGraph and the Agents SDK."""

from qualify.traces.spans.conventions import genai
from qualify.traces.spans.span import FRAME, OTHER, TOOL, TURN, Interpretation, Object, structured, text, tool

KIND = "traceloop.span.kind"
GRAPH_AGENT = "traceloop.association.properties.lc_agent_name"
REQUEST = "llm.request.type"  # Its older versions have no operation's name.


def read(name: object, values: Object) -> Interpretation:
    """Say what a span is: as the GenAI conventions do, unless Traceloop's own attributes say otherwise."""
    found = genai.read(name, values)
    kind = values.get(KIND)
    in_graph = text(values.get(GRAPH_AGENT))
    entity = text(values.get("traceloop.entity.name"))
    agent = in_graph or found.agent
    if kind == "agent":
        return Interpretation(TURN, found.agent or entity)
    if kind == "tool":
        return Interpretation(
            TOOL, agent, (tool(values.get("gen_ai.tool.name") or entity or name, _arguments(values)),)
        )
    if in_graph and entity == in_graph:
        return Interpretation(TURN, in_graph)
    if found.kind == TURN:
        # A delegate's `invoke_agent` has no children: it stands beside the task that is the delegate's turn.
        return Interpretation(OTHER) if in_graph and kind is None else found
    if found.kind == OTHER and values.get(REQUEST) in ("chat", "completion"):
        return genai.read_call(agent, values)
    return found._replace(kind=FRAME if kind == "workflow" else found.kind, agent=agent)


def _arguments(values: Object) -> object:
    """Return the arguments that a tool was run with, parsed."""
    given = structured(values.get("gen_ai.tool.call.arguments") or values.get("traceloop.entity.input"))
    if isinstance(given, dict) and "input_str" in given:  # LangChain's wrapping, which differs at every step.
        return given.get("inputs") or given["input_str"]
    return given
