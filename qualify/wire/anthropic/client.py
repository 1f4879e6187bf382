"""Writing requests in the Messages API."""

import re
from collections.abc import Sequence

from qualify.base.jsonio import Json, as_text
from qualify.wire.anthropic.messages import MESSAGES
from qualify.wire.anthropic.replies import tool_input
from qualify.wire.roles import Client
from qualify.wire.shapes import Reply, Tool, ToolCall

_LASTING_ERRORS = re.compile("billing|authentication|permission|insufficient_quota|spend_(limit|cap)")


class MessagesClient(Client):
    """Writes built-in residents' requests in Anthropic's Messages API."""

    dialect = MESSAGES

    def headers(self, key: str) -> dict[str, str]:
        """Ask for the 2023 version of the API.

        The later version refuses any temperature, and other servers know only this one.
        """
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool], sampling: Json) -> Json:
        """Return a request's body. It has no `max_tokens`, since the gateway adds the route's cap."""
        body: Json = {"model": model}
        if instructions:
            body["system"] = instructions
        body["messages"] = _with_results_joined(history)
        if tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools
            ]
            if choice := sampling.get("tool_choice"):
                body["tool_choice"] = {"type": "any" if choice == "required" else choice}
        return body | {name: value for name, value in sampling.items() if name != "tool_choice"}

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def echo(self, reply: Reply) -> list[Json]:
        """Return a reply as history, with its thinking unchanged and in place. The API refuses blank text."""
        calls = map(tool_use, reply.tool_calls)
        content = []
        for block in reply.items or [{"type": "text", "text": reply.text}]:
            if block.get("type") == "tool_use":
                content.append(block | next(calls))
            elif block.get("type") != "text" or as_text(block.get("text")).strip():
                content.append(block)
        return [{"role": "assistant", "content": [*content, *calls]}]

    def before_user(self, history: Sequence[Json]) -> list[Json]:
        """Add an assistant's message if the history ends without one. A local server's chat template may need it."""
        return [{"role": "assistant", "content": "OK."}] if history and history[-1].get("role") != "assistant" else []

    def tool_result(self, call: ToolCall, text: str) -> Json:
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": text}]}

    def is_final(self, error_body: bytes) -> bool:
        return bool(_LASTING_ERRORS.search(self.dialect.read(error_body).error_code or ""))


def tool_use(call: ToolCall) -> Json:
    """Return a tool call as a `tool_use` block."""
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": tool_input(call.arguments or "{}")}


def _with_results_joined(history: list[Json]) -> list[Json]:
    """Return the history with the results of each reply's tool calls in one message, as the API wants them."""
    messages: list[Json] = []
    for message in history:
        pair = [*messages[-1:], message]
        if messages and all(each["role"] == "user" and isinstance(each["content"], list) for each in pair):
            messages[-1] = {"role": "user", "content": [block for each in pair for block in each["content"]]}
        else:
            messages.append(message)
    return messages
