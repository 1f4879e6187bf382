"""How a run inside a rehearsal gets the replies that it would get alone.

Its calls must cross the outer run's gateway, to be counted, capped and recorded there. But only the inner run knows its
own agents and facts, or how to play its crew. So it works out each reply itself and dictates it, in a header of
the request, to the outer run's scripted model.
"""

import base64
import json
import zlib
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from dataclasses import replace

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.base.web import parse_json
from qualify.upstreams.http import HttpUpstream
from qualify.upstreams.protocol import Incoming, Outgoing, Upstream
from qualify.upstreams.scripted.player import Player, Prompt
from qualify.upstreams.scripted.upstream import ScriptedUpstream
from qualify.wire import MOCKS, Reply, ToolCall, Wire
from qualify.wire.stored_conversations import StoredConversations

_HEADER = "x-qualify-dictated-reply"
_dictated: ContextVar[str | None] = ContextVar("dictated")  # The header of the request that is being answered.


class OuterGateway(HttpUpstream):
    """The gateway of the run that this one is inside. Unlike a provider, it is passed a dictated reply."""

    def _headers(self, request: Outgoing) -> dict[str, str]:
        headers = super()._headers(request)
        if dictated := request.client_headers.get(_HEADER):
            headers[_HEADER] = dictated
        return headers


class DictatingUpstream:
    """Sends each call on to the outer run, together with the reply that this run's own player gives to it."""

    def __init__(self, outer: Upstream, player: Player) -> None:
        self._outer: Upstream = outer._outer if isinstance(outer, DictatingUpstream) else outer
        self._player = player
        self._threads = StoredConversations(most=1000)

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[Incoming]:
        dialect = request.address.dialect
        is_dictated_already = _HEADER in request.client_headers  # By a run inside this one.
        if dialect is None or not dialect.generates or dialect.name not in MOCKS or is_dictated_already:
            async with self._outer.open(request) as incoming:
                yield incoming
            return

        mock = MOCKS[dialect.name]
        body = parse_json(request.data or b"")
        conversation = self._threads.expand(dialect, body)
        dictated = _write_dictation(self._player, Prompt(*conversation, mock.output_schema(body)))
        headers = {**request.client_headers, _HEADER: dictated}
        async with self._outer.open(replace(request, client_headers=headers)) as incoming:
            if incoming.status == 200:  # A later request may continue this reply, by the id that the outer run gave it.
                reply_id = incoming.headers.get(dialect.wire.request_id_header, "").removeprefix("req-")
                reply = replace(_read_dictation(dictated), id=reply_id)
                self._threads.remember(conversation, replace(reply, stored=mock.stored(reply)))
            yield incoming

    async def close(self) -> None:
        await self._outer.close()


class ObedientUpstream(ScriptedUpstream):
    """The scripted model. It says what a run inside this one dictates, and otherwise what its own player says."""

    def __init__(self, model: str, player: Player, home: Wire) -> None:
        def play(prompt: Prompt) -> Reply:
            dictated = _dictated.get(None)
            return _read_dictation(dictated) if dictated else player(prompt)

        super().__init__(model, play, home)

    def open(self, request: Outgoing) -> AbstractAsyncContextManager[Incoming]:  # type: ignore[override]
        _dictated.set(request.client_headers.get(_HEADER))
        return super().open(request)


def _write_dictation(player: Player, prompt: Prompt) -> str:
    """Return the player's reply, or its error, as a header's value. It is compressed, since headers get only 64 KiB."""
    said: Json
    try:
        reply = player(prompt)
        said = {"text": reply.text, "tools": [[call.name, call.arguments] for call in reply.tool_calls]}
    except HttpError as error:
        said = {"error": [error.status, error.code, error.message]}
    return base64.b64encode(zlib.compress(json.dumps(said).encode())).decode()


def _read_dictation(dictated: str) -> Reply:
    """Return the reply that `_write_dictation` wrote down. If that was an error, raise it."""
    try:
        said = jsonio.load_object(zlib.decompress(base64.b64decode(dictated)))
        if "error" in said:
            raise HttpError(*said["error"])
        return Reply(text=said["text"], tool_calls=[ToolCall("", name, arguments) for name, arguments in said["tools"]])
    except (ValueError, KeyError, TypeError, zlib.error):
        raise HttpError(400, "invalid_json", f"{_HEADER} was not set by this version of qualify") from None
