"""Speaking the Responses API."""

from qualify.base.jsonio import Json
from qualify.wire.openai.common import OpenAiClient, sampling_fields, system_message
from qualify.wire.openai.responses import RESPONSES
from qualify.wire.shapes import Reply, Tool, ToolCall


class ResponsesClient(OpenAiClient):
    dialect = RESPONSES

    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool], sampling: Json) -> Json:
        # Nothing is stored at the provider, so reasoning has to travel in the request, where its bytes are counted.
        body: Json = {
            "model": model,
            "input": [*system_message(instructions), *history],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        functions = [{"type": "function", **tool._asdict(), "strict": False} for tool in tools]
        return body | ({"tools": functions} if tools else {}) | sampling_fields(sampling, tools)

    def echo(self, reply: Reply) -> list[Json]:
        said = [{"role": "assistant", "content": reply.text}] if reply.text else []
        return [*reply.items, *said, *map(responses_tool_call, reply.tool_calls)]

    def tool_result(self, call: ToolCall, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call.id, "output": text}


def responses_tool_call(call: ToolCall) -> Json:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
