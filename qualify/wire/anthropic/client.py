"""Speaking the Messages API."""

import re
from collections.abc import Sequence

from qualify.base.jsonio import Json, as_text
from qualify.wire.anthropic.messages import MESSAGES
from qualify.wire.anthropic.replies import tool_input
from qualify.wire.roles import Client
from qualify.wire.shapes import Reply, Tool, ToolCall

_FINAL = re.compile("billing|authentication|permission|insufficient_quota|spend_(limit|cap)")


class MessagesClient(Client):
    dialect = MESSAGES

    def headers(self, key: str) -> dict[str, str]:
        """The later version refuses any temperature, and other servers know only this one."""
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool], sampling: Json) -> Json:
        """The gateway adds the route's cap."""
        body: Json = {
            "model": model,
            **({"system": instructions} if instructions else {}),
            "messages": _joined(history),
        }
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
        """Thinking goes back unchanged and in its place. The API refuses text that is blank."""
        calls, content = map(tool_use, reply.tool_calls), []
        for block in reply.items or [{"type": "text", "text": reply.text}]:
            if block.get("type") == "tool_use":
                content.append(block | next(calls))
            elif block.get("type") != "text" or as_text(block.get("text")).strip():
                content.append(block)
        return [{"role": "assistant", "content": [*content, *calls]}]

    def before_user(self, history: Sequence[Json]) -> list[Json]:
        """A local server hands the history to a chat template, which may want the assistant's words first."""
        return [{"role": "assistant", "content": "OK."}] if history and history[-1].get("role") != "assistant" else []

    def tool_result(self, call: ToolCall, text: str) -> Json:
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": text}]}

    def is_final(self, error_body: bytes) -> bool:
        return bool(_FINAL.search(self.dialect.read(error_body).error_code or ""))


def tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": tool_input(call.arguments or "{}")}


def _joined(history: list[Json]) -> list[Json]:
    """The results of one reply's tool calls belong in one message."""
    messages: list[Json] = []
    for message in history:
        pair = [*messages[-1:], message]
        if messages and all(each["role"] == "user" and isinstance(each["content"], list) for each in pair):
            messages[-1] = {"role": "user", "content": [block for each in pair for block in each["content"]]}
        else:
            messages.append(message)
    return messages
