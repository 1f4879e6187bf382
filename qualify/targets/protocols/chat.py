"""A service that speaks OpenAI's Chat Completions. The client sends the whole history with each turn."""

from qualify.base.jsonio import Json, as_object
from qualify.targets.protocols.endpoint import Endpoint, parsed, reported_error
from qualify.targets.target import TurnFailed
from qualify.wire import CLIENTS, HOME_API

_CLIENT = CLIENTS[HOME_API]


class ChatProtocol:
    """Posts to the URL, or to /chat/completions below one that ends in /v1."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._messages: list[Json] = []

    async def turn(self, message: str) -> str:
        self._messages.append(_CLIENT.user_message(message))
        path = self._endpoint.url.path.rstrip("/")
        path = f"{path}/chat/completions" if path.endswith("/v1") else ""
        body = await self._endpoint.fetch({"model": self._model, "messages": self._messages}, path=path)
        if error := as_object(parsed(body)).get("error"):
            raise reported_error(error)
        reply = _CLIENT.dialect.read(body)
        self._endpoint.said_before_failing = reply.text
        if reply.error is not None or reply.finish_reason == "error":
            raise reported_error(reply.error or "its finish_reason is error")
        if reply.tool_calls:
            raise TurnFailed("it asked its client to run a tool")
        self._messages += _CLIENT.echo(reply)
        return reply.text
