"""The scripted model's HTTP face."""

import itertools
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from qualify import jsonio
from qualify.jsonio import Json
from qualify.scripted.player import Player, Prompt, play
from qualify.web import HttpError, json_response, read_json, sse
from qualify.wire import APIS_BY_PATH, Api, Reply, Usage


class ScriptedModel:
    """An ASGI app. A player that raises HttpError makes it answer with that error."""

    def __init__(self, model: str, player: Player = play) -> None:
        self._model, self._player = model, player
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self.respond(Request(scope, receive))
        except HttpError as error:
            response = json_response(error.body, error.status, {"retry-after": "0"})
        await response(scope, receive, send)

    async def respond(self, request: Request) -> Response:
        path = request.scope["path"]
        if path.startswith("/v1/models"):
            model = {"id": self._model, "object": "model", "created": 0, "owned_by": "qualify"}
            return json_response({"object": "list", "data": [model]} if path == "/v1/models" else model)
        if path not in APIS_BY_PATH:
            raise HttpError(404, "not_found", "the scripted model has no such route")
        api, body = APIS_BY_PATH[path], await read_json(request, 2**25)
        reply = self.reply(api, body)
        headers = {"x-request-id": f"req-{reply.id}"}
        if not body.get("stream"):
            return json_response(api.write(reply), headers=headers)
        stream = b"".join(sse(*event) for event in api.write_stream(reply, body))
        return Response(stream, headers=headers, media_type="text/event-stream")

    def reply(self, api: Api, body: Json) -> Reply:
        """Every reply and tool call gets a new id: some frameworks merge messages that share one."""
        reply = self._player(Prompt(api.entries(body), api.tools(body), api.output_schema(body)))
        number = next(self._numbers)
        cap = min((body[name] for name in api.cap_fields if type(body.get(name)) is int), default=10**6)
        read = len(jsonio.strings(body.get("messages") or body.get("input"))) // 4 + 1
        return replace(
            reply,
            id=f"rehearsal-{number}",
            tool_calls=[call._replace(id=f"call_{number}_{n}") for n, call in enumerate(reply.tool_calls)],
            models=reply.models or [str(body.get("model"))],
            usage=reply.usage or Usage(read, min(cap, len(reply.said) // 4 + 1)),
        )
