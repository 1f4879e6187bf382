"""Writing requests in Chat Completions."""

from qualify.base.jsonio import Json
from qualify.wire.openai.chat import CHAT
from qualify.wire.openai.client import OpenAiClient, sampling_fields, system_message
from qualify.wire.shapes import Reply, Tool, ToolCall


class ChatClient(OpenAiClient):
    """Writes built-in residents' requests in Chat Completions."""

    dialect = CHAT

    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool], sampling: Json) -> Json:
        body: Json = {"model": model, "messages": [*system_message(instructions), *history]}
        if tools:
            body["tools"] = [{"type": "function", "function": tool._asdict()} for tool in tools]
        return body | sampling_fields(sampling, tools)

    def echo(self, reply: Reply) -> list[Json]:
        message = assistant_message(reply)
        state = dict(reply.items[0] if reply.items else {})
        for call, added in zip(message.get("tool_calls", []), state.pop("tool_calls", []), strict=False):
            call.update(added)
        return [message | state]

    def tool_result(self, call: ToolCall, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": text}


def chat_tool_call(call: ToolCall) -> Json:
    """Return a tool call as an item of a message's `tool_calls`."""
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def assistant_message(reply: Reply) -> Json:
    """Return a reply's text and tool calls as a message."""
    if not reply.tool_calls:
        return {"role": "assistant", "content": reply.text}
    return {
        "role": "assistant",
        "content": reply.text or None,
        "tool_calls": list(map(chat_tool_call, reply.tool_calls)),
    }
