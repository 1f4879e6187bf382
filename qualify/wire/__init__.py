"""Reading and writing the OpenAI APIs, one module each."""

from qualify.wire.chat import Chat
from qualify.wire.common import Api, Entry, Reply, Tool, ToolCall, UnboundedCost, Usage

APIS: dict[str, Api] = {"chat": Chat()}

__all__ = ["APIS", "Api", "Entry", "Reply", "Tool", "ToolCall", "UnboundedCost", "Usage"]
