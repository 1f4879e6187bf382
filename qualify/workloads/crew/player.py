"""How the scripted model plays an agent in a user's own crew.

It calls only tools that name another agent or that the user lists. Any other tool might refund an order.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from qualify.base.jsonio import Json, as_list, as_object, as_text, load_object
from qualify.upstreams.scripted.player import TOKEN, Prompt, call
from qualify.wire import Reply, Tool
from qualify.workloads.crew.links import is_answer_tool, names, spaced_words

# Words that frameworks use for the argument which says who gets a task.
_AGENT_WORDS = {
    "agent",
    "subagent",
    "coworker",
    "worker",
    "colleague",
    "teammate",
    "member",
    "specialist",
    "expert",
    "recipient",
    "assignee",
    "delegate",
    "role",
    "target",
    "to",
    "who",
}
_FILLER_WORDS = {"name", "id", "type", "sub", "next", "co"}  # As in `next_agent_id`.
# Such as " the role or name of the target coworker ".
_DESCRIBES_AN_AGENT = re.compile(rf" (the )?(role |name |or )+of the (\w+ )?({'|'.join(_AGENT_WORDS)}) ")
_DEEPEST_OBJECT = 8  # A schema may refer to itself, so values nested deeper than these are left empty.
_DEEPEST_ARRAY = 4


@dataclass(frozen=True)
class CrewPlayer:
    """A scripted model for every agent of a crew. It heads for the holder, and then brings the token back."""

    agents: Collection[str]
    listed_tools: Collection[str] = ()  # Those that --rehearse-tool names.

    def __call__(self, prompt: Prompt) -> Reply:
        token = prompt.token()
        is_holder = any(TOKEN.search(entry.text) for entry in prompt.entries if entry.role == "system")
        if token and not is_holder:
            return _answer(prompt, token)
        # Without the token, head for the holder. With it, go back to the seeker if there is a way.
        others = [name for name in self.agents if name not in ("seeker", "holder")]
        text = f"The token is {token}." if token else "Please send me the token."
        used = {made.name for entry in prompt.entries for made in entry.tool_calls}
        tools = [tool for tool in prompt.tools if tool.name not in used]
        destinations = ["seeker"] if token else ["holder", *others]
        for agent in destinations:
            for tool in tools:
                if _leads_to(tool, agent):  # A transfer tool takes no arguments, so the token is said beside it.
                    return replace(_call_tool(tool, text, agent), text=text if token else "")
        if not token and (listed := next((tool for tool in tools if tool.name in self.listed_tools), None)):
            return _call_tool(listed, text, "holder")
        return _answer(prompt, token or "I don't know.")


def _leads_to(tool: Tool, agent: str) -> bool:
    """Return whether a tool has the agent in its name, or as a choice of one of its arguments.

    Its description does not count, since that may mention anyone.
    """
    arguments = as_object(tool.parameters.get("properties")).values()
    choices = [
        choice for schema in arguments for choice in as_list(_concrete_schema(schema, tool.parameters).get("enum"))
    ]
    return not is_answer_tool(tool.name) and (names(tool.name, agent) or agent in choices)


def _call_tool(tool: Tool, text: str, agent: str) -> Reply:
    """Return a reply that calls the tool, to send the text to the agent."""
    return call(tool.name, **as_object(_smallest_value(tool.parameters, tool.parameters, text, agent)))


def _answer(prompt: Prompt, text: str) -> Reply:
    """Return the text as a final answer, in the form that the request wants: a tool call, JSON or plain text."""
    if tool := next((tool for tool in prompt.tools if is_answer_tool(tool.name)), None):
        return _call_tool(tool, text, "")
    if (schema := prompt.output_schema) is not None:
        schema = schema or _prompted_schema(prompt)
        return Reply(text=json.dumps(_smallest_value(schema, schema, text, "") if schema else {"answer": text}))
    return Reply(text=text)


def _prompted_schema(prompt: Prompt) -> Json:
    """Find the output schema in the instructions. JSON mode has no field for one, so frameworks put it there."""
    for line in "\n".join(entry.text for entry in prompt.entries if entry.role == "system").splitlines():
        with suppress(ValueError):
            if "properties" in (schema := load_object(line)):
                return schema
    return {}


def _wants_an_agent(name: str, schema: Any) -> bool:
    """Return whether an argument takes an agent's name, as `coworker` does and `message_for_agent` does not."""
    name_words = set(spaced_words(name).split())
    if name_words & _AGENT_WORDS and name_words <= _AGENT_WORDS | _FILLER_WORDS:
        return True
    description = as_text(as_object(schema).get("description"))
    return bool(_DESCRIBES_AN_AGENT.match(spaced_words(description)))


def _concrete_schema(schema: Any, root: Json) -> Json:
    """Return the schema's first alternative that is not null, and follow its `$ref`."""
    schema = as_object(schema)
    options = [option for name in ("anyOf", "oneOf", "allOf") for option in as_list(schema.get(name))]
    schema = next((option for option in map(as_object, options) if option.get("type") != "null"), schema)
    if "$ref" not in schema:
        return as_object(schema)
    target = root
    for part in str(schema["$ref"]).split("/")[1:]:
        target = as_object(target.get(part))
    return target


def _smallest_value(schema: Any, root: Json, text: str, agent: str, depth: int = 0) -> Any:
    """Return the smallest value that fits a JSON schema. Each string is the text, or the agent where one is wanted."""
    schema = _concrete_schema(schema, root)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    if isinstance(kind, list):
        kind = next((each for each in kind if each != "null"), "null")
    if choices := as_list(schema.get("enum")):
        return agent if agent in choices else choices[0]
    if "const" in schema:
        return schema["const"]
    if kind == "object":
        properties = as_object(schema.get("properties")) if depth < _DEEPEST_OBJECT else {}
        wanted = [name for name in properties if name in as_list(schema.get("required"))] or list(properties)[:1]
        value = {}
        for name in wanted:
            string = agent if agent and _wants_an_agent(name, properties[name]) else text
            value[name] = _smallest_value(properties[name], root, string, agent, depth + 1)
        return value
    if kind == "array":
        return [_smallest_value(schema.get("items"), root, text, agent, depth + 1)] if depth < _DEEPEST_ARRAY else []
    return {"integer": schema.get("minimum", 1), "number": 1, "boolean": True, "null": None}.get(str(kind), text)
