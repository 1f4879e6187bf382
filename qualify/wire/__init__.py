"""Every API that the gateway speaks. No provider's shape is known outside this package."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from qualify.wire.anthropic.client import MessagesClient
from qualify.wire.anthropic.messages import MESSAGES
from qualify.wire.anthropic.mock import MessagesMock
from qualify.wire.azure import AZURE_DIALECTS, AZURE_MOCKS
from qualify.wire.gemini.client import GeminiClient
from qualify.wire.gemini.generate import GEMINI
from qualify.wire.gemini.mock import GeminiMock
from qualify.wire.openai.chat import CHAT
from qualify.wire.openai.chat_client import ChatClient
from qualify.wire.openai.chat_mock import ChatMock
from qualify.wire.openai.common import OPENAI
from qualify.wire.openai.embeddings import EMBEDDINGS
from qualify.wire.openai.embeddings_mock import EmbeddingsMock
from qualify.wire.openai.responses import RESPONSES
from qualify.wire.openai.responses_client import ResponsesClient
from qualify.wire.openai.responses_mock import ResponsesMock
from qualify.wire.roles import Client, Dialect, ImposedCap, Mock, Terms, UnboundedCost, Wire
from qualify.wire.shapes import ApiRequest, Entry, Reply, Tool, ToolCall, Usage

_MOCKS = (ChatMock(), ResponsesMock(), EmbeddingsMock(), MessagesMock(), GeminiMock(), *AZURE_MOCKS)
MOCKS: dict[str, Mock] = {mock.dialect.name: mock for mock in _MOCKS}
DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect for dialect in (CHAT, RESPONSES, EMBEDDINGS, MESSAGES, GEMINI, *AZURE_DIALECTS)
}
CLIENTS: dict[str, Client] = {
    client.dialect.name: client for client in (ChatClient(), ResponsesClient(), MessagesClient(), GeminiClient())
}
WIRES: list[Wire] = list(dict.fromkeys(dialect.wire for dialect in DIALECTS.values()))

HOME_API = CHAT.name  # What a world's Model API speaks, and a route unless it says otherwise.
HOME_WIRE: Wire = OPENAI
URL_VARIABLES = " or ".join(wire.url_variable for wire in WIRES)  # For hints.


class Address(NamedTuple):
    wire: Wire
    path: str  # Below the wire's base URL.
    dialect: Dialect | None  # None if no API that the gateway speaks is there.
    query: str = ""  # The part that is forwarded.


def locate(method: str, full_path: str, headers: Mapping[str, str], query: Mapping[str, str]) -> Address:
    """What a request to the gateway is for. The home wire comes last, since another's client may share its address."""
    for wire in sorted(WIRES, key=lambda wire: wire is HOME_WIRE):
        if (path := wire.below(full_path, headers)) is not None:
            served = (
                each for each in DIALECTS.values() if method == "POST" and each.wire is wire and each.serves(path)
            )
            kept = urlencode({name: value for name, value in query.items() if name in wire.forwarded_query})
            return Address(wire, path, next(served, None), kept)
    return Address(HOME_WIRE, full_path, None)


__all__ = [
    "CLIENTS",
    "DIALECTS",
    "HOME_API",
    "HOME_WIRE",
    "MOCKS",
    "URL_VARIABLES",
    "WIRES",
    "Address",
    "ApiRequest",
    "Client",
    "Dialect",
    "Entry",
    "ImposedCap",
    "Mock",
    "Reply",
    "Terms",
    "Tool",
    "ToolCall",
    "UnboundedCost",
    "Usage",
    "Wire",
    "locate",
]
