"""A world's HTTP face. Who acted is always taken from the caller's key."""

from collections.abc import Awaitable, Callable, Iterable

import anyio
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from qualify.base.clock import Clock
from qualify.base.errors import HttpError
from qualify.base.jsonio import as_text
from qualify.base.web import ClientWatch, authenticate, error_response, json_response, read_json
from qualify.evidence import events as ev
from qualify.wire import HOME_API, HOME_WIRE, MOCKS, ApiRequest, Reply
from qualify.world.host import Host
from qualify.world.questions import read_question
from qualify.world.rules import tool_action
from qualify.world.spec import CALCULATOR, OBSERVER, OPERATOR, PROBE
from qualify.world.state import Action

POLL_S = 10
MAX_BODY_BYTES = 2**20

Handler = Callable[[str, Request], Awaitable[Response]]  # It is given the name of the actor whose key was sent.


class WorldServer:
    """The ASGI app through which clients, observers and residents reach a world. Each route lists who may call it."""

    def __init__(self, host: Host, clock: Clock) -> None:
        self._host, self._clock = host, clock
        self.on_poll: Callable[[str], None] = lambda _: None
        self.why_unanswered: Callable[[str], str] = lambda trace_id: ""
        self.public: dict[str, Callable[[Request], Awaitable[Response]]] = {}  # Routes that see to their own keys.
        self._polls: set[anyio.CancelScope] = set()
        self._roll_calls: list[tuple[set[str], anyio.Event]] = []  # Who has yet to be heard from.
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
        name = f"{scope['method']} {scope['path']}"
        try:
            response = await (self.public[name](request) if name in self.public else self._route(name, request))
        except HttpError as error:
            response = error_response(error, HOME_WIRE.error_body(error))
        await response(scope, receive, send)

    async def _route(self, name: str, request: Request) -> Response:
        """Check the caller's key and its right to the route, mark it present in any roll call, and serve it."""
        actor = authenticate(HOME_WIRE.client_key(request.headers, {}), self._host.names_by_key)
        route = self.routes.get(name)
        if route is None:
            raise HttpError(404, "not_found", f"the routes are: {', '.join([*self.routes, *self.public])}")
        allowed, handler = route
        if actor not in allowed:
            raise HttpError(403, "forbidden", "this key may not use this route")
        for silent, complete in self._roll_calls:
            silent.discard(actor)
            if not silent:
                complete.set()
        return await handler(actor, request)

    async def roll_call(self, names: Iterable[str], wait_s: float) -> set[str]:
        """Return those of the residents that send no request within the wait.

        Every wait for a turn is ended early, so a resident that is running asks again at once.
        """
        silent = set(names)
        complete = anyio.Event()
        call = (silent, complete)
        self._roll_calls.append(call)
        try:
            for poll in self._polls:
                poll.cancel()
            with anyio.move_on_after(wait_s if silent else 0):
                await complete.wait()
        finally:
            self._roll_calls.remove(call)
        return silent

    async def _models(self, actor: str, request: Request) -> Response:
        return json_response(HOME_WIRE.free_reply("/models", [self._host.setting.spec.name, CALCULATOR]))

    async def _complete(self, actor: str, request: Request) -> Response:
        """Serve a chat completion: open a request in the world, and wait for its answer."""
        body = await read_json(request, MAX_BODY_BYTES)
        mock = MOCKS[HOME_API]
        asked = ApiRequest(mock.dialect.path, body)
        question = read_question(mock.dialect, body)
        self._refuse_if_closing()
        model = CALCULATOR if mock.dialect.model(asked) == CALCULATOR else ""
        opened = self._accepted(self._host.apply(Action(actor, "request", {"model": model, "text": question})))
        assert isinstance(opened, ev.RequestOpened | ev.CalculatorAnswered)
        headers = {"x-request-id": opened.trace_id}
        text = opened.output.get("text")  # Only the calculator answers at once.
        if text is None:
            ending = None
            with ClientWatch(request):
                ending = await self._host.ending(opened.request)
            if not isinstance(ending, ev.RequestAnswered):
                why = "the world is closing" if self._host.closing else self.why_unanswered(opened.trace_id)
                why = why or "the residents stopped working on it"
                error = HttpError(502, "unanswered", f"the request was not answered: {why}")
                return error_response(error, HOME_WIRE.error_body(error), headers)
            text = ending.text
        reply = Reply(
            id=f"chatcmpl-{opened.trace_id}",
            text=text,
            models=[model or self._host.setting.spec.name],
            created_at=int(self._clock.unix()),
        )
        if not mock.dialect.is_streamed(asked):
            return json_response(mock.write(reply), headers=headers)
        stream = b"".join(mock.write_stream(reply, body))
        return Response(stream, headers=headers, media_type="text/event-stream")

    async def _command(self, actor: str, request: Request) -> Response:
        body = await read_json(request, MAX_BODY_BYTES)
        return self._output(self._host.apply(Action(actor, "command", {"command": body.get("command")})))

    async def _join(self, actor: str, request: Request) -> Response:
        return self._output(self._host.apply(Action(actor, "join", {})))

    async def _start_turn(self, actor: str, request: Request) -> Response:
        """Give a resident its next turn, or 204 if nothing comes for it within POLL_S."""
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
            self._polls.add(watch.scope)
            try:
                if turn := await self._host.next_turn(actor, batch):
                    return self._output(turn)
            finally:
                self._polls.discard(watch.scope)
        self._refuse_if_closing()
        return Response(status_code=204)

    async def _act(self, actor: str, request: Request) -> Response:
        """Apply a resident's use of a tool. A rejection is a result for the model to read, so it is 200 too."""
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
        """Return the step, or raise its HTTP error if the action was rejected."""
        if isinstance(event, ev.ActionRejected):
            raise HttpError(
                429 if event.result_code == "inbox_full" else 400, event.result_code, event.output["detail"]
            )
        return event

    def _output(self, event: ev.Step) -> Response:
        return json_response(self._accepted(event).output)
