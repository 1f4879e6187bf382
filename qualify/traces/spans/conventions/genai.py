"""OpenTelemetry's GenAI conventions, as Pydantic AI and the official instrumentations write them."""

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
    new_tuple,
    number,
    objects,
    structured,
    text,
    tokens,
    tool,
)

_KINDS = {
    "invoke_agent": TURN,
    "invoke_workflow": FRAME,
    "chat": CALL,
    "text_completion": CALL,
    "generate_content": CALL,
    "execute_tool": TOOL,
}
WANTS_TOOLS = ("tool_calls", "tool_call", "tool_use", "function_call")
# The names that the conventions' versions, and Pydantic AI, give these counts.
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
)


def read(name: object, values: Object) -> Interpretation:
    """Say what a span is, from its name and its attributes."""
    operation = values.get("gen_ai.operation.name")
    named = values.get("gen_ai.agent.name")
    agent = text(named) if named else ""
    if not (operation and isinstance(operation, str)):
        is_genai = any(str(key).startswith("gen_ai.") for key in values)
        operation = text(name).partition(" ")[0] if is_genai else ""
    kind = _KINDS.get(operation, OTHER)
    if kind == CALL:
        return read_call(agent, values)
    if kind == TOOL:
        arguments = values.get("gen_ai.tool.call.arguments") or values.get("tool_arguments")
        called = values.get("gen_ai.tool.name") or text(name).removeprefix("execute_tool ")
        return new_tuple(Interpretation, (TOOL, agent, (tool(called, arguments and structured(arguments)),), None))
    if kind == TURN and not agent:
        prefix, _, rest = text(name).partition(" ")
        agent = rest if prefix == operation and rest else text(values.get("gen_ai.agent.id"))
    return new_tuple(Interpretation, (kind, agent, (), None))


def read_call(agent: str, values: Object) -> Interpretation:
    """Read the tokens, the cost and the requests for tools from the span of a model call."""
    get = values.get
    model = get("gen_ai.response.model")
    reasons = finish_reasons(values)
    sent = get("gen_ai.usage.input_tokens") or get("gen_ai.usage.prompt_tokens") or 0
    received = get("gen_ai.usage.output_tokens") or get("gen_ai.usage.completion_tokens") or 0
    sent = tokens(sent) if sent else 0
    received = tokens(received) if received else 0
    cost = get("operation.cost", get("gen_ai.usage.cost"))
    cost = None if cost is None else number(cost)
    if not (model or reasons or sent or received):
        return Interpretation(CALL, agent)
    if cost is None and (sent or received):
        used = Tokens(sent, received, _first_count(values, _CACHE_READ), _first_count(values, _CACHE_WRITE))
        provider = text(get("gen_ai.provider.name") or get("gen_ai.system")).lower()
        cost = list_price(text(model or get("gen_ai.request.model")), provider, used)
    said = get("gen_ai.output.messages")
    asked = _asked_for(said) if said else ()
    wants_tools = bool(asked) or any(reason in WANTS_TOOLS for reason in reasons)
    reply = get("gen_ai.response.id")
    reply_id = reply[:100] if isinstance(reply, str) else ""
    call = new_tuple(TracedCall, (sent, received, cost, reply_id, wants_tools, "genai", abort_reason(reasons)))
    return new_tuple(Interpretation, (CALL, agent, asked, call))


def _first_count(values: Object, names: tuple[str, ...]) -> int:
    """Return the count of tokens under the first of these names that the span has."""
    return next((tokens(values[name]) for name in names if name in values), 0)


def _asked_for(said: object) -> tuple[ToolUse, ...]:
    """Return the tools that the first of a reply's recorded messages asks for."""
    if isinstance(said, str) and "tool_call" not in said:
        return ()
    parts = (part for message in objects({"": structured(said)}, "")[:1] for part in objects(message, "parts"))
    asked = [part for part in parts if part.get("type") == "tool_call"][:MOST_TOOLS]
    return tuple(map(_tool_of_part, asked))


def _tool_of_part(part: Object) -> ToolUse:
    arguments = part.get("arguments")
    return tool(part.get("name"), structured(arguments) if isinstance(arguments, str) else arguments)
