"""Writing requests in the Responses API."""

from qualify.base.jsonio import Json
from qualify.wire.openai.client import OpenAiClient, sampling_fields, system_message
from qualify.wire.openai.responses import RESPONSES, is_stored_reasoning
from qualify.wire.parts import content_text
from qualify.wire.shapes import Reply, Tool, ToolCall


class ResponsesClient(OpenAiClient):
    """Writes built-in residents' requests in the Responses API."""

    dialect = RESPONSES

    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool], sampling: Json) -> Json:
        # Nothing is stored at the provider, so reasoning has to travel in the request, where its bytes are counted.
        body: Json = {
            "model": model,
            "input": [*system_message(instructions), *history],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        if tools:
            body["tools"] = [{"type": "function", **tool._asdict(), "strict": False} for tool in tools]
        return body | sampling_fields(sampling, tools)

    def echo(self, reply: Reply) -> list[Json]:
        calls = iter(reply.tool_calls)
        echoed = []
        for item in reply.items:
            if item["type"] == "reasoning":
                echoed.append(item)
            elif item["type"] != "message":
                echoed.append(_echoed_call(item, next(calls)))
            elif content_text(item.get("content")).strip():
                echoed.append({**item, "role": "assistant"})
        if reply.text and not any(item["type"] == "message" for item in reply.items):
            echoed.append({"role": "assistant", "content": reply.text})
        echoed += map(responses_tool_call, calls)
        if any(map(is_stored_reasoning, echoed)):  # It can't be sent, and the ids of what follows it would call for it.
            echoed = [_without_id(item) for item in echoed if item.get("type") != "reasoning"]
        return echoed

    def tool_result(self, call: ToolCall, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call.id, "output": text}


def _echoed_call(item: Json, call: ToolCall) -> Json:
    """Return a reply's call item as it is sent back. It keeps its id only if the call's id is unchanged."""
    if item["type"] != "function_call":
        return responses_tool_call(call)
    return (item if item.get("call_id") == call.id else _without_id(item)) | responses_tool_call(call)


def _without_id(item: Json) -> Json:
    return {name: value for name, value in item.items() if name != "id"}


def responses_tool_call(call: ToolCall) -> Json:
    """Return a tool call as a `function_call` item."""
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
