"""The gateway's server: who is asking, what for, and whether the request is relayed or refused."""

from collections.abc import Callable
from functools import partial
from random import Random

import anyio
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from qualify.base import jsonio
from qualify.base.clock import Clock, random_hex
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor
from qualify.base.text import one_line
from qualify.base.web import ClientWatch, authenticate, error_response, json_response, read_body, read_json
from qualify.evidence import Journal
from qualify.evidence.events.calls import STRANGER, WEBSOCKET, CallRefused
from qualify.gateway.accounting import CallAccounting, OpenCall
from qualify.gateway.budget_queue import BudgetQueue
from qualify.gateway.call_path import Answerer, CallPath, Exchange
from qualify.gateway.callers import Caller
from qualify.gateway.free import FreeCalls
from qualify.gateway.pacer import RatePacer
from qualify.gateway.relay import REHEARSAL_HEADER, Relay
from qualify.gateway.route import PreparedRequest
from qualify.gateway.side_doors import BypassReports, SideDoor
from qualify.observer.settings import BYPASS_PATH
from qualify.upstreams.protocol import Outgoing
from qualify.wire import DIALECTS, Address, ApiRequest, Dialect, FreeCall, locate

_LABEL_CHARS = 64
_LAST_WORD_S = 0.2  # How long it may take to tell a client that its call was cut off.
MOST_STRANGERS = 1000  # Requests with a wrong key that are recorded. Anyone on this machine can send them.


def _is_probe(address: Address, request: Request) -> bool:
    """Whether a request only asks what kind of server this is. Clients do without an answer to that."""
    is_outside = address.path == request.scope["path"] or address.path in ("", "/")
    return request.method in ("HEAD", "OPTIONS") or (request.method == "GET" and is_outside)


def _wanted_over_websocket(request: Request) -> Dialect | None:
    """Return the API that a WebSocket handshake asks for, if the gateway serves it over HTTP."""
    if request.method != "GET" or request.headers.get("upgrade", "").lower() != "websocket":
        return None
    return locate("POST", request.scope["path"], request.headers, {}).dialect


class Gateway:
    """The ASGI app that admits each model call, relays it, and records how it ended.

    It never retries and never falls back: one request in is at most one request out.
    """

    def __init__(
        self,
        journal: Journal,
        budget_queue: BudgetQueue,
        *,
        redactor: Redactor,
        clock: Clock,
        chance: Random,
        max_attempts: int | None,
        is_overdue: Callable[[], bool],
        rehearsal: bool,
        pacer: RatePacer | None = None,
    ) -> None:
        self.attempts = 0
        # Which open turn a caller's request belongs to, given the turn that the request claims.
        self.turn_of: Callable[[str, str | None], str | None] = lambda caller, claimed: None
        self.call_path = CallPath()
        self.side_doors: dict[str, SideDoor] = {BYPASS_PATH: BypassReports(self._refuse_outright)}  # By path.
        self._journal = journal
        self._budget_queue = budget_queue
        self._redactor = redactor
        self._clock = clock
        self._chance = chance
        self._max_attempts = max_attempts
        self._is_overdue = is_overdue
        self._headers = {REHEARSAL_HEADER: "1"} if rehearsal else {}
        self._callers: dict[str, Caller] = {}
        self.free_calls = FreeCalls(self._callers.values(), redactor, clock)
        journal.listeners.append(self.free_calls.on_event)
        # WebSocket handshakes that no HTTP request has followed yet, by the names of the caller and the API.
        self._awaiting_http: dict[tuple[str, str], HttpError] = {}
        self._pacer = pacer
        self._accounting = CallAccounting(
            journal,
            budget_queue,
            redactor=redactor,
            clock=clock,
            pacer=pacer,
            free_calls=self.free_calls,
            check_open=self._check_open,
        )
        self._calls = 0
        self._strangers = 0
        self._closed = False
        self._cut_off_by = "shutdown"
        self._open: dict[anyio.CancelScope, None] = {}  # Open calls, in order, so that one seed gives one run.
        self._idle: anyio.Event | None = None

    def issue_key(self, caller: Caller, key: str = "") -> str:
        """Return a key with which this caller can use the gateway. It is a new one, unless one is given."""
        key = key or f"qk-{random_hex(self._chance, 24)}"
        self._callers[key] = caller
        return key

    def stop_admitting(self) -> None:
        """Refuse every call that is not yet admitted. Open calls go on."""
        self._closed = True
        self._budget_queue.wake()
        for (caller_name, _), error in self._awaiting_http.items():
            self._refuse_outright(caller_name, error)
        self._awaiting_http.clear()

    async def drained(self) -> None:
        """Wait until no call is open."""
        while self._open:
            self._idle = self._idle or anyio.Event()
            await self._idle.wait()

    def cancel_calls(self, reason: str) -> None:
        """Cut off every open call. `reason` becomes the code of its error."""
        self._cut_off_by = reason
        for scope in self._open:
            scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        address = locate(request.method, scope["path"], request.headers, request.query_params)
        try:
            caller, label = self._authenticate(address, request)
            if (door := self.side_doors.get(scope["path"])) and request.method == "POST":
                await (await self._serve_side_door(door, caller, request))(scope, receive, send)
            elif free := address.wire.free_call(request.method, address.path):
                response = await self._serve_free_call(caller, free, address, request)
                await response(scope, receive, send)
            elif dialect := _wanted_over_websocket(request):
                raise self._offer_http(caller, dialect)
            elif _is_probe(address, request):
                raise HttpError(404, "not_found", "there is nothing here")
            else:
                await self._serve_model_call(caller, label[:_LABEL_CHARS] or None, address, request, send)
        except HttpError as error:
            await error_response(error, address.wire.error_body(error), self._headers)(scope, receive, send)

    def _authenticate(self, address: Address, request: Request) -> tuple[Caller, str]:
        """Return who sent a request, and the label on its key. Raises HttpError for a wrong key.

        A client that can set no header may claim a turn by sending KEY.TURN as its key.
        """
        try:
            key, _, label = address.wire.client_key(request.headers, request.query_params).partition(".")
            return authenticate(key, self._callers), label
        except HttpError as error:
            if not _is_probe(address, request) and self._strangers < MOST_STRANGERS:
                self._strangers += 1
                self._refuse_outright(STRANGER, error)
            raise

    async def _serve_side_door(self, door: SideDoor, caller: Caller, request: Request) -> Response:
        """Answer a post that is no model call. One that can't be read is recorded, since what it said is lost."""
        try:
            return json_response(await door(caller, await read_body(request)))
        except HttpError as error:
            if error.status in (400, 415):
                self._refuse_outright(caller.name, error)
            raise

    async def _serve_free_call(self, caller: Caller, free: FreeCall, address: Address, request: Request) -> Response:
        """Admit and relay a call that costs nothing.

        Clients do without a lookup that is refused. Any other refusal changes what a program does, so it is recorded.
        """
        try:
            outgoing = await self.free_calls.admit(caller, free, address, request)
        except HttpError as error:
            if free.kind != "lookup":
                self._refuse_outright(caller.name, error)
            raise
        return await self.free_calls.relay(caller, free, outgoing, request)

    def _offer_http(self, caller: Caller, dialect: Dialect) -> HttpError:
        """Return the 426 that answers a WebSocket handshake.

        Some clients try WebSocket first, and turn to HTTP on a 426. It is recorded as a refusal only if they never do.
        """
        error = HttpError(426, WEBSOCKET, f"the gateway does not speak WebSocket; it takes POST {dialect.path}")
        if self._closed:
            self._refuse_outright(caller.name, error)
        else:
            self._awaiting_http[caller.name, dialect.name] = error
        return error

    def _refuse_outright(self, caller_name: str, error: HttpError) -> None:
        """Record the refusal of a request that never became a model call."""
        self._calls += 1
        self._journal.append(
            CallRefused(call=self._calls, caller=caller_name, turn=None, code=error.code, error=error.message)
        )

    async def _serve_model_call(
        self, caller: Caller, label: str | None, address: Address, request: Request, send: Send
    ) -> None:
        """Take a request through the call path and attempt it, or record why it was refused."""
        self._calls += 1
        turn = self.turn_of(caller.name, request.headers.get("x-qualify-turn") or label)
        call = OpenCall(self._calls, caller, caller.route, turn, address, label, Answerer(caller.route.upstream))
        dialect = address.dialect
        try:
            if dialect is None:
                what = one_line(f"{request.method} {request.scope['path']}", 80)
                spoken = ", ".join(each.path for each in DIALECTS.values() if each.wire is address.wire)
                raise HttpError(400, "unsupported_api", f"the gateway does not speak {what}; it takes POST {spoken}")
            self._awaiting_http.pop((caller.name, dialect.name), None)
            asked = ApiRequest(address.path, await read_json(request), address.query)
            call.model = one_line(str(dialect.model(asked)), 256)
            call.request_digest = jsonio.digest(asked.body if asked.path == dialect.path else asked[:2])
            if caller.refusal:
                raise caller.refusal
            port = request.client.port if request.client else 0
            exchange = Exchange(call.number, label, dialect, asked, caller=caller.name, client_port=port)
            routed = self.call_path.follow(caller, exchange, self._accounting.stored)
            call.route, call.answer = routed.route, routed.answerer
            call.address = address._replace(path=routed.request.path)
            await self._attempt(call, dialect, routed.request.body, routed.prepared, request, send)
        except HttpError as error:
            self._refuse(call, error)
            raise
        except anyio.get_cancelled_exc_class():  # A direct client takes its handler down with it.
            if not call.admitted:
                self._refuse(call, self._cut_off_error())
            raise

    def _refuse(self, call: OpenCall, error: HttpError) -> None:
        known: Json = {"request_digest": call.request_digest, "waited_s": call.waited_s, **call.identity}
        self._journal.append(CallRefused(code=error.code, error=error.message, model=call.model, **known))

    async def _attempt(
        self, call: OpenCall, dialect: Dialect, body: Json, prepared: PreparedRequest, request: Request, send: Send
    ) -> None:
        """Admit a call and relay its reply. Raises HttpError only if the call was not admitted."""
        watch = ClientWatch(request)
        relay = None
        self._open[watch.scope] = None
        try:
            with watch:
                hold = await self._accounting.admit(call, dialect, body, prepared)
                self.attempts += 1
                relay = Relay(
                    dialect,
                    prepared,
                    self._redactor,
                    send,
                    {**self._headers, "x-qualify-call": str(call.number)},
                    on_event=partial(self._accounting.check_so_far, call),
                    on_end=partial(self._accounting.settle, call, hold),
                    swaps=call.caller.swaps,
                )
                outgoing = Outgoing("POST", call.address, prepared.data, request.headers, self._clock.unix())
                await relay.run(call.answer.upstream, outgoing, after=self._accounting.reservation_on_disk(call))
                return
        finally:
            if relay:
                relay.end(self._cancellation_error(watch), cancelled=True)
            if self._pacer and call.paced:
                self._pacer.leave(
                    call.pacing_key,
                    relay.status if relay else None,
                    relay.asked_wait_s(self._clock.unix()) if relay else None,
                )
            del self._open[watch.scope]
            if self._idle and not self._open:
                self._idle.set()
                self._idle = None
        if relay is None:
            raise self._cancellation_error(watch)
        with anyio.move_on_after(_LAST_WORD_S):
            await relay.abort(self._cancellation_error(watch))

    def _cancellation_error(self, watch: ClientWatch) -> HttpError:
        if watch.gone:
            return HttpError(499, "client_gone", "the client hung up before the call ended")
        return self._cut_off_error()

    def _cut_off_error(self) -> HttpError:
        return HttpError(503, self._cut_off_by, f"the call was still open at the run's {self._cut_off_by}")

    def _check_open(self) -> None:
        """Raise HttpError if the run admits no more calls."""
        if self._is_overdue():
            raise HttpError(402, "deadline", "the run's deadline has passed")
        if self._closed:
            raise HttpError(402, "shutdown", "the run is ending")
        if self._max_attempts is not None and self.attempts >= self._max_attempts:
            raise HttpError(402, "attempts", f"the cap of {self._max_attempts} attempts is used up")
