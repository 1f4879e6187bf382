"""A world's HTTP face. Who acted is always taken from the caller's key."""

from collections.abc import Awaitable, Callable

import anyio
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from qualify.evidence import events as ev
from qualify.jsonio import as_text
from qualify.web import ClientWatch, HttpError, authenticate, json_response, read_json, sse
from qualify.wire import APIS, Reply
from qualify.world.host import Host
from qualify.world.rules import tool_action
from qualify.world.spec import CONTROL, OBSERVER, OPERATOR, PROBE
from qualify.world.state import Action

POLL_S = 10
MAX_BODY_BYTES = 2**20

Handler = Callable[[str, Request], Awaitable[Response]]


class WorldServer:
    """An ASGI app. Each route lists who may call it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.on_poll: Callable[[str], None] = lambda _: None
        residents, clients = tuple(host.setting.spec.residents), (PROBE, OPERATOR)
        self.routes: dict[str, tuple[tuple[str, ...], Handler]] = {
            "POST /v1/chat/completions": (clients, self._complete),
            "GET /v1/models": (clients, self._models),
            "POST /v1/commands": ((OBSERVER, OPERATOR), self._command),
            "POST /v1/join": (residents, self._join),
            "POST /v1/turns": (residents, self._start_turn),
            "POST /v1/actions": (residents, self._act),
            "POST /v1/turns/end": (residents, self._end_turn),
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            actor = authenticate(request, self._host.names_by_key)
            route = self.routes.get(f"{scope['method']} {scope['path']}")
            if route is None:
                raise HttpError(404, "not_found", f"the routes are: {', '.join(self.routes)}")
            if actor not in route[0]:
                raise HttpError(403, "forbidden", "this key may not use this route")
            response = await route[1](actor, request)
        except HttpError as error:
            response = error.response()
        await response(scope, receive, send)

    async def _models(self, actor: str, request: Request) -> Response:
        names = (self._host.setting.spec.name, CONTROL)
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "qualify"} for name in names]
        return json_response({"object": "list", "data": models})

    async def _complete(self, actor: str, request: Request) -> Response:
        body, chat = await read_json(request, MAX_BODY_BYTES), APIS["chat"]
        texts = [entry.text for entry in chat.entries(body) if entry.role == "user"]
        if not texts or not texts[-1].strip():
            raise HttpError(400, "no_question", "the request needs a user message with text", "messages")
        self._refuse_if_closing()
        model = CONTROL if body.get("model") == CONTROL else ""
        opened = self._accepted(self._host.apply(Action(actor, "request", {"model": model, "text": texts[-1]})))
        assert isinstance(opened, ev.RequestOpened | ev.ControlAnswered)
        headers, text = {"x-request-id": opened.trace_id}, opened.output.get("text")
        if text is None:
            ending = None
            with ClientWatch(request):
                ending = await self._host.ending(opened.request)
            if not isinstance(ending, ev.RequestAnswered):
                why = "the world is closing" if self._host.closing else "the residents stopped working on it"
                return HttpError(502, "unanswered", f"the request was not answered: {why}").response(headers)
            text = ending.text
        reply = Reply(id=f"chatcmpl-{opened.trace_id}", text=text, models=[model or self._host.setting.spec.name])
        if not body.get("stream"):
            return json_response(chat.write(reply), headers=headers)
        stream = b"".join(sse(*event) for event in chat.write_stream(reply, body))
        return Response(stream, headers=headers, media_type="text/event-stream")

    async def _command(self, actor: str, request: Request) -> Response:
        body = await read_json(request, MAX_BODY_BYTES)
        return self._output(self._host.apply(Action(actor, "command", {"command": body.get("command")})))

    async def _join(self, actor: str, request: Request) -> Response:
        return self._output(self._host.apply(Action(actor, "join", {})))

    async def _start_turn(self, actor: str, request: Request) -> Response:
        body = await read_json(request, MAX_BODY_BYTES)
        batch = body.get("batch", 1)
        if type(batch) is not int or batch < 1:
            raise HttpError(400, "bad_batch", "batch must be a whole number from 1", "batch")
        self._refuse_if_closing()
        if body.get("self") is True or actor not in self._host.state.joined:
            return self._output(self._host.apply(Action(actor, "start_turn", {"self": True})))
        self.on_poll(actor)
        with ClientWatch(request) as watch:
            watch.scope.deadline = anyio.current_time() + POLL_S
            if turn := await self._host.next_turn(actor, batch):
                return self._output(turn)
        self._refuse_if_closing()
        return Response(status_code=204)

    async def _act(self, actor: str, request: Request) -> Response:
        """A rejection is a result for the model to read, so it is 200 too."""
        body = await read_json(request)
        action = tool_action(actor, body.get("turn"), body.get("tool"), body.get("arguments"))
        return json_response(self._host.apply(action).output)

    async def _end_turn(self, actor: str, request: Request) -> Response:
        body = await read_json(request)
        ending = {"turn": body.get("turn"), "receipt": body.get("receipt"), "error": as_text(body.get("error"))}
        return self._output(self._host.apply(Action(actor, "end_turn", ending)))

    def _refuse_if_closing(self) -> None:
        if self._host.closing:
            raise HttpError(410, "closing", "the world is closing")

    def _accepted(self, event: ev.Step) -> ev.Step:
        if isinstance(event, ev.ActionRejected):
            raise HttpError(
                429 if event.result_code == "inbox_full" else 400, event.result_code, event.output["detail"]
            )
        return event

    def _output(self, event: ev.Step) -> Response:
        return json_response(self._accepted(event).output)
