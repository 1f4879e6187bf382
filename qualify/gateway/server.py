"""Admission, and each call's life from request to terminal event."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import anyio
import httpx2
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from qualify import jsonio
from qualify.evidence import Journal, JournalError
from qualify.evidence.events import CallAdmitted, CallEnded, CallRefused
from qualify.gateway.budget import charge
from qualify.gateway.pacer import Pacer
from qualify.gateway.purse import Purse
from qualify.gateway.relay import REHEARSAL_HEADER, Relay, broken, check_status, read_reply
from qualify.gateway.route import Prepared, Route, prepare
from qualify.gateway.standin import Swap
from qualify.gateway.upstream import Upstream
from qualify.jsonio import Json
from qualify.text import one_line
from qualify.web import ClientWatch, HttpError, authenticate, read_json
from qualify.wire import APIS_BY_PATH, Api


@dataclass(frozen=True)
class Caller:
    name: str
    route: Route
    others: tuple[Route, ...] = ()  # More models that it may name, each at its own price.
    swap: Swap | None = None
    refusal: HttpError | None = None  # For a key that exists only to tell its user to use another.


@dataclass
class _Call:
    number: int
    caller: Caller
    turn: str | None
    request_digest: str = ""
    waited_s: float = 0
    paced: bool = False
    admitted: bool = False

    @property
    def identity(self) -> Json:
        return {"call": self.number, "caller": self.caller.name, "turn": self.turn}


def _disk_refusal(error: JournalError) -> HttpError:
    return HttpError(402, "disk", f"the reservation could not be written, so nothing was sent: {error}")


class Gateway:
    """An ASGI app. It never retries and never falls back: one request in is at most one request out."""

    def __init__(
        self,
        journal: Journal,
        purse: Purse,
        upstream: Upstream,
        *,
        max_attempts: int | None,
        is_overdue: Callable[[], bool],
        rehearsal: bool,
        pacer: Pacer | None = None,
    ) -> None:
        self.attempts = 0
        # Which open turn a caller's request belongs to, given the turn that the request claims.
        self.turn_of: Callable[[str, str | None], str | None] = lambda caller, claimed: None
        self._journal, self._purse, self._upstream = journal, purse, upstream
        self._max_attempts, self._is_overdue = max_attempts, is_overdue
        self._headers = {REHEARSAL_HEADER: "1"} if rehearsal else {}
        self._callers: dict[str, Caller] = {}
        self._pacer = pacer
        self._calls = 0
        self._closed = False
        self._cut_off_by = "shutdown"
        self._open: set[anyio.CancelScope] = set()
        self._idle: anyio.Event | None = None

    def issue_key(self, caller: Caller) -> str:
        key = f"qk-{secrets.token_urlsafe(24)}"
        self._callers[key] = caller
        return key

    def stop_admitting(self) -> None:
        self._closed = True
        self._purse.wake()

    async def drained(self) -> None:
        while self._open:
            self._idle = self._idle or anyio.Event()
            await self._idle.wait()

    def cancel_calls(self, reason: str) -> None:
        self._cut_off_by = reason
        for scope in self._open:
            scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            caller = authenticate(request, self._callers)
            if request.method == "GET" and f"{scope['path']}/".startswith("/v1/models/"):
                await (await self._models(request))(scope, receive, send)
            else:
                await self._call(caller, request, send)
        except HttpError as error:
            await error.response(self._headers)(scope, receive, send)

    async def _models(self, request: Request) -> Response:
        """Free, so not an attempt; and no sign of life, so not evidence."""
        path = request.scope["path"].removeprefix("/v1")
        if ".." in path or not all(char.isalnum() or char in "/-_.:@" for char in path):
            raise HttpError(404, "not_found", "there is no such model")
        with ClientWatch(request), anyio.move_on_after(30):
            try:
                async with self._upstream.open("GET", path, None, request.headers) as response:
                    check_status(response)
                    relayed = Response(self._upstream.redactor.data(await read_reply(response)), response.status_code)
                    relayed.raw_headers += self._upstream.relayed_headers(response)
                    return relayed
            except httpx2.HTTPError as error:
                raise broken(error) from None
        raise HttpError(504, "timeout", "the upstream did not list its models in time")

    async def _call(self, caller: Caller, request: Request, send: Send) -> None:
        self._calls += 1
        call = _Call(self._calls, caller, self.turn_of(caller.name, request.headers.get("x-qualify-turn")))
        try:
            api = APIS_BY_PATH.get(request.scope["path"]) if request.method == "POST" else None
            if api is None:
                asked = one_line(f"{request.method} {request.scope['path']}", 80)
                message = f"the gateway does not speak {asked}; it takes POST {' and '.join(APIS_BY_PATH)}"
                raise HttpError(400, "unsupported_api", message)
            body = await read_json(request)
            if caller.refusal:
                raise caller.refusal
            if other := next((route for route in caller.others if route.model == body.get("model")), None):
                caller = call.caller = replace(caller, route=other)
            call.request_digest = jsonio.digest(body)
            await self._attempt(call, api, body, self.prepare(caller, api, body), request, send)
        except HttpError as error:
            self._refuse(call, error)
            raise
        except anyio.get_cancelled_exc_class():  # A direct client takes its handler down with it.
            if not call.admitted:
                self._refuse(call, self._cut_off())
            raise

    def _refuse(self, call: _Call, error: HttpError) -> None:
        known: Json = {"request_digest": call.request_digest, "waited_s": call.waited_s, **call.identity}
        self._journal.append(CallRefused(code=error.code, error=error.message, **known))

    def prepare(self, caller: Caller, api: Api, body: Json) -> Prepared:
        prepared = prepare(caller.route, api, body)
        if caller.swap and caller.swap.stand_in in prepared.data:
            data = prepared.data.replace(*caller.swap)
            return replace(
                prepared, data=data, rewrites=[*prepared.rewrites, {"field": "(stand-in token)", "to": None}]
            )
        return prepared

    async def _attempt(
        self, call: _Call, api: Api, body: Json, prepared: Prepared, request: Request, send: Send
    ) -> None:
        """Raises HttpError only if the call was not admitted."""
        watch, relay = ClientWatch(request), None
        self._open.add(watch.scope)
        try:
            with watch:
                hold = await self._admit(call, api, body, prepared)
                relay = Relay(
                    self._upstream,
                    api,
                    prepared,
                    request,
                    send,
                    {**self._headers, "x-qualify-call": str(call.number)},
                    on_model=partial(self._check_models, call.caller.route),
                    on_end=partial(self._end, call, hold),
                    swap=call.caller.swap,
                )
                await relay.run(after=self._reservation_on_disk())
                return
        finally:
            if relay:
                relay.end(self._cancellation(watch), cancelled=True)
            if self._pacer and call.paced:
                self._pacer.leave(
                    (id(self), call.request_digest),
                    relay.status if relay else None,
                    relay.received_headers if relay else {},
                )
            self._open.discard(watch.scope)
            if self._idle and not self._open:
                self._idle.set()
                self._idle = None
        if relay is None:
            raise self._cancellation(watch)
        with anyio.move_on_after(0.2):
            await relay.abort(self._cancellation(watch))

    def _cancellation(self, watch: ClientWatch) -> HttpError:
        if watch.gone:
            return HttpError(499, "client_gone", "the client hung up before the call ended")
        return self._cut_off()

    def _cut_off(self) -> HttpError:
        return HttpError(503, self._cut_off_by, f"the call was still open at the run's {self._cut_off_by}")

    def _check_open(self) -> None:
        if self._is_overdue():
            raise HttpError(402, "deadline", "the run's deadline has passed")
        if self._closed:
            raise HttpError(402, "shutdown", "the run is ending")
        if self._max_attempts is not None and self.attempts >= self._max_attempts:
            raise HttpError(402, "attempts", f"the cap of {self._max_attempts} attempts is used up")

    async def _admit(self, call: _Call, api: Api, body: Json, prepared: Prepared) -> int:
        queued_at = time.monotonic()
        try:
            if self._pacer:
                await self._pacer.enter((id(self), call.request_digest))
                call.paced = True
            hold = await self._purse.reserve(prepared.reserve_nanousd, self._check_open)
        finally:
            call.waited_s = round(time.monotonic() - queued_at, 3)
        admitted = CallAdmitted(
            **call.identity,
            api=api.name,
            provider=call.caller.route.provider,
            model=call.caller.route.model,
            reserved_nanousd=prepared.reserve_nanousd,
            request_digest=call.request_digest,
            rewrites=prepared.rewrites,
            waited_s=call.waited_s,
            request=body,
        )
        try:
            self._journal.append(admitted, or_raise=True)
        except JournalError as error:
            self._purse.resolve(hold, 0)
            raise _disk_refusal(error) from None
        self.attempts += 1
        call.admitted = True
        return hold

    async def _reservation_on_disk(self) -> None:
        try:
            await self._journal.sync()
        except JournalError as error:
            raise _disk_refusal(error) from None

    def _check_models(self, route: Route, models: list[str]) -> None:
        if not all(map(route.names, models)):
            self._purse.halt("the upstream answered with another model")

    def _end(self, call: _Call, hold: int, relay: Relay) -> None:
        reply, route, reserved = relay.reply, call.caller.route, relay.prepared.reserve_nanousd
        billed = route.price.cost_nanousd(*reply.least_usage) if reply.least_usage else 0
        charged = charge(reserved, billed, settled=reply.error is None and reply.usage is not None, left=relay.left)
        self._check_models(route, reply.models)
        if charged > reserved:
            self._purse.halt("the upstream billed more than was reserved")
        self._purse.resolve(hold, charged)
        self.record_end(
            CallEnded(
                **call.identity,
                outcome="cancelled" if relay.cancelled else "completed" if reply.error is None else "failed",
                charged_nanousd=charged,
                status=relay.status,
                code=reply.error_code,
                error=None if reply.error is None else self._upstream.redactor.error(reply.error)[:2000],
                reported_models=reply.models,
                usage=reply.usage._asdict() if reply.usage else None,
                reply_id=reply.id,
                upstream_request_id=relay.received_headers.get("x-request-id"),
                rehearsed=REHEARSAL_HEADER in relay.received_headers,
                reply=reply.content(),
            )
        )

    def record_end(self, ended: CallEnded) -> None:
        self._journal.append(ended)
