"""Reading and writing the OpenAI APIs, one module each."""

from qualify.wire.chat import Chat
from qualify.wire.common import Api, Entry, Reply, Tool, ToolCall, UnboundedCost, Usage
from qualify.wire.responses import Responses

APIS: dict[str, Api] = {"chat": Chat(), "responses": Responses()}
APIS_BY_PATH = {f"/v1{api.path}": api for api in APIS.values()}

__all__ = ["APIS", "APIS_BY_PATH", "Api", "Entry", "Reply", "Tool", "ToolCall", "UnboundedCost", "Usage"]
