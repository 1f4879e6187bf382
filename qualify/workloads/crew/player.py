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
from qualify.workloads.crew.links import is_final, names, words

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


@dataclass(frozen=True)
class CrewPlayer:
    agents: Collection[str]
    listed_tools: Collection[str] = ()

    def __call__(self, prompt: Prompt) -> Reply:
        token = prompt.token()
        is_holder = any(TOKEN.search(entry.text) for entry in prompt.entries if entry.role == "system")
        if token and not is_holder:
            return _final(prompt, token)
        # Without the token, head for the holder. With it, go back to the seeker if there is a way.
        others = [name for name in self.agents if name not in ("seeker", "holder")]
        text = f"The token is {token}." if token else "Please send me the token."
        used = {made.name for entry in prompt.entries for made in entry.tool_calls}
        tools = [tool for tool in prompt.tools if tool.name not in used]
        for agent in ["seeker"] if token else ["holder", *others]:
            for tool in tools:
                if _names(tool, agent):  # A transfer tool takes no arguments, so the token is said beside it.
                    return replace(_use(tool, text, agent), text=text if token else "")
        if not token and (listed := next((tool for tool in tools if tool.name in self.listed_tools), None)):
            return _use(listed, text, "holder")
        return _final(prompt, token or "I don't know.")


def _names(tool: Tool, agent: str) -> bool:
    """In its own name, or as a choice of one of its arguments. A description may mention anyone."""
    arguments = as_object(tool.parameters.get("properties")).values()
    choices = [choice for schema in arguments for choice in as_list(_resolved(schema, tool.parameters).get("enum"))]
    return not is_final(tool.name) and (names(tool.name, agent) or agent in choices)


def _use(tool: Tool, text: str, agent: str) -> Reply:
    return call(tool.name, **as_object(_fill(tool.parameters, tool.parameters, text, agent)))


def _final(prompt: Prompt, text: str) -> Reply:
    if tool := next((tool for tool in prompt.tools if is_final(tool.name)), None):
        return _use(tool, text, "")
    if (schema := prompt.output_schema) is not None:
        schema = schema or _prompted_schema(prompt)
        return Reply(text=json.dumps(_fill(schema, schema, text, "") if schema else {"answer": text}))
    return Reply(text=text)


def _prompted_schema(prompt: Prompt) -> Json:
    """JSON mode has no field for a schema, so frameworks put it on a line of the instructions."""
    for line in "\n".join(entry.text for entry in prompt.entries if entry.role == "system").splitlines():
        with suppress(ValueError):
            if "properties" in (schema := load_object(line)):
                return schema
    return {}


def _wants_an_agent(name: str, schema: Any) -> bool:
    """Such as `coworker` or `target_agent_name`, and not `message_for_agent`."""
    parts, about = set(words(name).split()), words(as_text(as_object(schema).get("description")))
    by_name = bool(parts & _AGENT_WORDS) and parts <= _AGENT_WORDS | {"name", "id", "type", "sub", "next", "co"}
    return by_name or bool(re.match(rf" (the )?(role |name |or )+of the (\w+ )?({'|'.join(_AGENT_WORDS)}) ", about))


def _resolved(schema: Any, root: Json) -> Json:
    schema = as_object(schema)
    options = [option for name in ("anyOf", "oneOf", "allOf") for option in as_list(schema.get(name))]
    schema = next((option for option in map(as_object, options) if option.get("type") != "null"), schema)
    if "$ref" not in schema:
        return as_object(schema)
    target = root
    for part in str(schema["$ref"]).split("/")[1:]:
        target = as_object(target.get(part))
    return target


def _fill(schema: Any, root: Json, text: str, agent: str, depth: int = 0) -> Any:
    """The least value that fits a JSON schema, with the text in every string."""
    schema = _resolved(schema, root)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = next((each for each in kind if each != "null"), "null") if isinstance(kind, list) else kind
    if choices := as_list(schema.get("enum")) or ([schema["const"]] if "const" in schema else []):
        return agent if agent in choices else choices[0]
    if kind == "object":
        properties = as_object(schema.get("properties")) if depth < 8 else {}
        wanted = [name for name in properties if name in as_list(schema.get("required"))] or list(properties)[:1]
        return {
            name: _fill(
                properties[name],
                root,
                agent if agent and _wants_an_agent(name, properties[name]) else text,
                agent,
                depth + 1,
            )
            for name in wanted
        }
    if kind == "array":
        return [_fill(schema.get("items"), root, text, agent, depth + 1)] if depth < 4 else []
    return {"integer": schema.get("minimum", 1), "number": 1, "boolean": True, "null": None}.get(str(kind), text)
