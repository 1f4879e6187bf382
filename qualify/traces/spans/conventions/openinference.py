"""OpenInference, as Arize Phoenix's instrumentations write it."""

from qualify.traces.spans.conventions.genai import WANTS_TOOLS
from qualify.traces.spans.finish_reasons import abort_reason, finish_reasons
from qualify.traces.spans.prices import Tokens, list_price
from qualify.traces.spans.span import (
    CALL,
    FRAME,
    MOST_TOOLS,
    OTHER,
    TOOL,
    TURN,
    Interpretation,
    Object,
    ToolUse,
    TracedCall,
    number,
    structured,
    text,
    tokens,
    tool,
)

KIND = "openinference.span.kind"


def read(name: object, values: Object, is_root: bool) -> Interpretation:
    """Say what a span is, from its name and its attributes."""
    kind = text(values[KIND]).upper()
    in_graph = _graph_agent(values)
    agent = text(values.get("agent.name") or values.get("gen_ai.agent.name")) or in_graph
    if kind == "LLM":
        return _read_call(agent, values)
    if kind == "TOOL":
        return Interpretation(
            TOOL, agent, (tool(values.get("tool.name") or name, structured(values.get("input.value"))),)
        )
    # LangGraph has no span for an agent but the chain that bears its name.
    if in_graph and kind in ("CHAIN", "AGENT"):
        return Interpretation(TURN if text(name) == in_graph else OTHER, in_graph)
    if kind == "AGENT" and (agent := agent or text(values.get("graph.node.id"))):
        return Interpretation(TURN, agent)
    return Interpretation(FRAME if kind == "AGENT" or (kind == "CHAIN" and is_root) else OTHER, agent)


def _graph_agent(values: Object) -> str:
    """Return the LangGraph agent that a span belongs to, or nothing."""
    metadata = structured(values.get("metadata"))
    return text(metadata.get("lc_agent_name")) if isinstance(metadata, dict) else ""


def _read_call(agent: str, values: Object) -> Interpretation:
    """Read the tokens, the cost and the requests for tools from the span of a model call."""
    get = values.get
    sent, received = tokens(get("llm.token_count.prompt")), tokens(get("llm.token_count.completion"))
    reasons = finish_reasons(values)
    # The model's name is no sign of a reply: it is set from the request.
    if not (sent or received or reasons or get("llm.output_messages.0.message.role")):
        return Interpretation(CALL, agent)
    if (cost := number(get("llm.cost.total"))) is None:
        cache_read = tokens(get("llm.token_count.prompt_details.cache_read"))
        cache_write = tokens(get("llm.token_count.prompt_details.cache_write"))
        provider = text(get("llm.provider") or get("llm.system"))
        cost = list_price(text(get("llm.model_name")), provider, Tokens(sent, received, cache_read, cache_write))
    asked = _asked_for(values)
    wants_tools = bool(asked) or any(reason in WANTS_TOOLS for reason in reasons)
    call = TracedCall(sent, received, cost, "", wants_tools, "openinference", abort_reason(reasons))
    return Interpretation(CALL, agent, asked, call)


def _asked_for(values: Object) -> tuple[ToolUse, ...]:
    """Return the tools that a reply asks for."""
    asked = []
    for message in range(MOST_TOOLS):  # In the Responses API each request for a tool is a message.
        if f"llm.output_messages.{message}.message.role" not in values and message:
            break
        for index in range(MOST_TOOLS):
            function = f"llm.output_messages.{message}.message.tool_calls.{index}.tool_call.function"
            if f"{function}.name" not in values:
                break
            asked.append(tool(values[f"{function}.name"], structured(values.get(f"{function}.arguments"))))
    return tuple(asked[:MOST_TOOLS])
