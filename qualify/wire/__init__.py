"""Every API that the gateway speaks. No provider's shape is known outside this package."""

import re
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
from qualify.wire.openai.embeddings import EMBEDDINGS
from qualify.wire.openai.embeddings_mock import EmbeddingsMock
from qualify.wire.openai.responses import RESPONSES
from qualify.wire.openai.responses_client import ResponsesClient
from qualify.wire.openai.responses_mock import ResponsesMock
from qualify.wire.openai.wire import OPENAI
from qualify.wire.roles import Client, Dialect, FreeCall, ImposedCap, Mock, RouteTerms, UnboundedCost, Wire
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
# Parameters that hold the caller's key, or that some servers take as an order, such as `_method`.
_KEY_OR_OVERRIDE = re.compile(r"(api[-_]?)?key|access_token|[^a-z].*", re.IGNORECASE | re.DOTALL)


class Address(NamedTuple):
    """Which wire and which API a request to the gateway is for."""

    wire: Wire
    path: str  # Below the wire's base URL.
    dialect: Dialect | None  # None if no API that the gateway speaks is there.
    query: str = ""  # The part that is forwarded.


def locate(method: str, full_path: str, headers: Mapping[str, str], query: Mapping[str, str]) -> Address:
    """Return the wire and the API that a request to the gateway is for.

    The home wire is tried last, since another wire's client may share its address.
    """
    for wire in sorted(WIRES, key=lambda wire: wire is HOME_WIRE):
        path = wire.below(full_path, headers)
        if path is not None:
            return Address(wire, path, _dialect_at(wire, method, path), _forwarded_query(wire, method, query))
    return Address(HOME_WIRE, full_path, None)


def _dialect_at(wire: Wire, method: str, path: str) -> Dialect | None:
    if method != "POST":
        return None
    return next((dialect for dialect in DIALECTS.values() if dialect.wire is wire and dialect.serves(path)), None)


def _forwarded_query(wire: Wire, method: str, query: Mapping[str, str]) -> str:
    """Return the part of a query that goes upstream.

    A GET is never billed, so it keeps every filter that it has. A POST keeps only what the wire lists.
    """
    if method != "GET":
        return urlencode({name: value for name, value in query.items() if name in wire.forwarded_query})
    pairs = query.multi_items() if hasattr(query, "multi_items") else query.items()  # A name may be repeated.
    return urlencode([(name, value) for name, value in pairs if not _KEY_OR_OVERRIDE.fullmatch(name)])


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
    "FreeCall",
    "ImposedCap",
    "Mock",
    "Reply",
    "RouteTerms",
    "Tool",
    "ToolCall",
    "UnboundedCost",
    "Usage",
    "Wire",
    "locate",
]
