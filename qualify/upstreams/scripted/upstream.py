"""The scripted model as an upstream."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio.lowlevel

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.base.web import parse_json
from qualify.upstreams.protocol import Incoming, Outgoing
from qualify.upstreams.scripted.player import Player, Prompt, play
from qualify.wire import HOME_WIRE, MOCKS, ApiRequest, Dialect, FreeCall, Mock, Reply, Usage, Wire
from qualify.wire.stored_conversations import StoredConversations

MOST_STORED = 100
_CHARS_PER_TOKEN = 4


class ScriptedUpstream:
    """Answers each call with its player's reply, in the bytes of the API that was called.

    A player that raises HttpError makes it answer with that error.
    """

    def __init__(self, model: str, player: Player = play, home: Wire = HOME_WIRE) -> None:
        self._model = model
        self._player = player
        self._home = home
        self._threads = StoredConversations(most=1000)
        self._stored: dict[str, tuple[Mock, Json, Reply]] = {}  # The latest replies with their requests, by id.
        self._number = 0

    @asynccontextmanager
    async def open(self, request: Outgoing) -> AsyncIterator[Incoming]:
        try:
            incoming = self._respond(request)
        except HttpError as error:
            incoming = _json_reply(request.address.wire.error_body(error), {"retry-after": "0"}, error.status)
        yield incoming

    async def close(self) -> None:
        pass

    def _respond(self, request: Outgoing) -> Incoming:
        wire, path, dialect, query = request.address
        if free := wire.free_call(request.method, path):
            if free.reply_id:
                return _json_reply(self._stored_reply(wire, free), {})
            model = self._model if wire is self._home else wire.default_model
            return _json_reply(wire.free_reply(path, [model], parse_json(request.data or b"{}")), {})
        if dialect is None or dialect.name not in MOCKS:
            raise HttpError(404, "not_found", "the scripted model has no such route")
        mock = MOCKS[dialect.name]
        asked = ApiRequest(path, parse_json(request.data or b""), query)
        reply = replace(self.reply(mock, asked), created_at=int(request.sent_at))
        self._store(mock, asked.body, reply)
        headers = {wire.request_id_header: f"req-{reply.id}"}
        if not dialect.is_streamed(asked):
            return _json_reply(mock.write_for(reply, asked.body), headers)
        headers["content-type"] = "text/event-stream; charset=utf-8"
        return Incoming(200, headers, _in_turn(mock.write_stream(reply, asked.body)))

    def _store(self, mock: Mock, request: Json, reply: Reply) -> None:
        """Keep a reply so that it can be fetched, as a provider does."""
        if mock.dialect.generates and request.get("store") is not False:
            self._stored[reply.id] = mock, request, reply
        if len(self._stored) > MOST_STORED:
            del self._stored[next(iter(self._stored))]

    def _stored_reply(self, wire: Wire, call: FreeCall) -> Json:
        """Answer a request to fetch or delete a stored reply."""
        if call.reply_id not in self._stored and call.kind != "delete":
            raise HttpError(404, "not_found", "the scripted model has stored no reply with that id")
        if call.reply_id not in self._stored:  # A tape may have given it.
            return wire.stored_reply(call, {}, {})
        mock, request, reply = self._stored.pop(call.reply_id) if call.kind == "delete" else self._stored[call.reply_id]
        return wire.stored_reply(call, request, mock.write_for(reply, request))

    def recall(self, dialect: Dialect, body: Json, reply: Reply) -> None:
        """Remember a call that was answered in an earlier run, so that a request can continue it."""
        self._threads.remember(self._threads.expand(dialect, body), reply)
        self._store(MOCKS[dialect.name], body, reply)
        taken = re.fullmatch(r"rehearsal-(\d{1,9})", reply.id)
        self._number = max(self._number, int(taken[1]) if taken else 0)

    def reply(self, mock: Mock, request: ApiRequest) -> Reply:
        """Return the player's reply to a request, with ids, a model's name and usage filled in.

        Every reply and tool call gets a new id: some frameworks merge messages that share one.
        """
        dialect = mock.dialect
        body = request.body
        asked = self._threads.expand(dialect, body)
        reply = self._player(Prompt(*asked, mock.output_schema(body))) if dialect.generates else Reply()
        self._number += 1
        number = self._number
        read = len(mock.prompt_text(body)) // _CHARS_PER_TOKEN + 1
        written = len(reply.said) // _CHARS_PER_TOKEN + 1
        reply = replace(
            reply,
            id=f"rehearsal-{number}",
            tool_calls=[call._replace(id=f"call_{number}_{n}") for n, call in enumerate(reply.tool_calls)],
            models=reply.models or [str(dialect.model(request))],
            usage=reply.usage or Usage(read, min(mock.cap(body) or written, written)),
        )
        self._threads.remember(asked, replace(reply, stored=mock.stored(reply)))
        return reply


def _json_reply(body: Json, headers: dict[str, str], status: int = 200) -> Incoming:
    return Incoming(status, {"content-type": "application/json", **headers}, _in_turn([jsonio.dumps(body)]))


async def _in_turn(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    """Yield the chunks as a socket would: between them other calls get their turn, and this one can be cancelled."""
    for chunk in chunks:
        await anyio.lowlevel.checkpoint()
        yield chunk
