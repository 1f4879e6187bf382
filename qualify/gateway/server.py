"""Admission, and each call's life from request to terminal event."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Literal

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
from qualify.base.web import ClientWatch, authenticate, error_response, read_json
from qualify.evidence import Journal, JournalError
from qualify.evidence.events.calls import STRANGER, WEBSOCKET, CallAdmitted, CallEnded, CallRefused, DealBroken
from qualify.gateway.budget import charge
from qualify.gateway.budget_queue import BudgetQueue
from qualify.gateway.call_path import Answerer, CallPath
from qualify.gateway.callers import Caller
from qualify.gateway.free import FreeCalls
from qualify.gateway.pacer import RatePacer
from qualify.gateway.relay import REHEARSAL_HEADER, Relay
from qualify.gateway.route import PreparedRequest, Route
from qualify.gateway.stored import StoredCost, remember
from qualify.upstreams.protocol import KEPT_HEADERS, Outgoing
from qualify.wire import DIALECTS, Address, ApiRequest, Dialect, FreeCall, Reply, locate

_LABEL_CHARS = 64
_ERROR_CHARS = 2000
_LAST_WORD_S = 0.2  # How long it may take to tell a client that its call was cut off.
MOST_STRANGERS = 1000  # Requests with a wrong key that are recorded. Anyone on this machine can send them.
_NOT_BILLED = (401, 403, 404, 407, 429)  # If they come with no output. A 407 is a proxy's.


@dataclass
class _Call:
    """What the gateway knows of one model call while it is open."""

    number: int
    caller: Caller
    route: Route
    turn: str | None
    address: Address
    label: str | None  # What the client added to its key, as KEY.LABEL.
    answer: Answerer
    model: str | None = None  # As requested.
    request_digest: str = ""
    waited_s: float = 0
    paced: bool = False
    admitted: bool = False
    broke_the_deal: bool = False  # Another model answered, or it was billed more than was reserved.

    @property
    def identity(self) -> Json:
        """The fields that each of this call's events has."""
        return {"call": self.number, "caller": self.caller.name, "turn": self.turn}

    @property
    def pacing_key(self) -> Hashable:
        """A key that a call shares with its retries, and with no other caller's calls."""
        return id(self.caller), self.request_digest


def _is_probe(address: Address, request: Request) -> bool:
    """Whether a request only asks what kind of server this is. Clients do without an answer to that."""
    is_outside = address.path == request.scope["path"] or address.path in ("", "/")
    return request.method in ("HEAD", "OPTIONS") or (request.method == "GET" and is_outside)


def _wanted_over_websocket(request: Request) -> Dialect | None:
    """Return the API that a WebSocket handshake asks for, if the gateway serves it over HTTP."""
    if request.method != "GET" or request.headers.get("upgrade", "").lower() != "websocket":
        return None
    return locate("POST", request.scope["path"], request.headers, {}).dialect


def _outcome(relay: Relay) -> Literal["cancelled", "completed", "failed"]:
    if relay.cancelled:
        return "cancelled"
    return "completed" if relay.reply.error is None else "failed"


def _disk_refusal(error: JournalError) -> HttpError:
    return HttpError(402, "disk", f"the reservation could not be written, so nothing was sent: {error}")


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
        self._journal = journal
        self._budget_queue = budget_queue
        self._redactor = redactor
        self._clock = clock
        self._chance = chance
        self._max_attempts = max_attempts
        self._is_overdue = is_overdue
        self._headers = {REHEARSAL_HEADER: "1"} if rehearsal else {}
        self._callers: dict[str, Caller] = {}
        self._stored: dict[str, StoredCost] = {}
        self.free_calls = FreeCalls(self._callers.values(), redactor, clock)
        journal.listeners.append(self.free_calls.on_event)
        # WebSocket handshakes that no HTTP request has followed yet, by the names of the caller and the API.
        self._awaiting_http: dict[tuple[str, str], HttpError] = {}
        self._pacer = pacer
        self._calls = 0
        self._strangers = 0
        self._closed = False
        self._cut_off_by = "shutdown"
        self._open: dict[anyio.CancelScope, None] = {}  # Open calls, in order, so that one seed gives one run.
        self._idle: anyio.Event | None = None

    def issue_key(self, caller: Caller) -> str:
        """Make a key with which this caller can use the gateway."""
        key = f"qk-{random_hex(self._chance, 24)}"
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
            if free := address.wire.free_call(request.method, address.path):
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
        call = _Call(self._calls, caller, caller.route, turn, address, label, Answerer(caller.route.upstream))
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
            routed = self.call_path.follow(call.number, caller, label, dialect, asked, self._stored)
            call.route, call.answer = routed.route, routed.answerer
            await self._attempt(call, dialect, asked.body, routed.prepared, request, send)
        except HttpError as error:
            self._refuse(call, error)
            raise
        except anyio.get_cancelled_exc_class():  # A direct client takes its handler down with it.
            if not call.admitted:
                self._refuse(call, self._cut_off_error())
            raise

    def _refuse(self, call: _Call, error: HttpError) -> None:
        known: Json = {"request_digest": call.request_digest, "waited_s": call.waited_s, **call.identity}
        self._journal.append(CallRefused(code=error.code, error=error.message, model=call.model, **known))

    async def _attempt(
        self, call: _Call, dialect: Dialect, body: Json, prepared: PreparedRequest, request: Request, send: Send
    ) -> None:
        """Admit a call and relay its reply. Raises HttpError only if the call was not admitted."""
        watch = ClientWatch(request)
        relay = None
        self._open[watch.scope] = None
        try:
            with watch:
                hold = await self._admit(call, dialect, body, prepared)
                relay = Relay(
                    dialect,
                    prepared,
                    self._redactor,
                    send,
                    {**self._headers, "x-qualify-call": str(call.number)},
                    on_event=partial(self._check_so_far, call),
                    on_end=partial(self._settle, call, hold),
                    swaps=call.caller.swaps,
                )
                outgoing = Outgoing("POST", call.address, prepared.data, request.headers, self._clock.unix())
                await relay.run(call.answer.upstream, outgoing, after=self._reservation_on_disk(call))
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

    async def _admit(self, call: _Call, dialect: Dialect, body: Json, prepared: PreparedRequest) -> int:
        """Wait for the pacer and the budget, and record the admission. Returns the budget's hold."""
        queued_at = self._clock.monotonic()
        try:
            if self._pacer and not call.answer.is_free:
                await self._pacer.enter(call.pacing_key)
                call.paced = True
            hold = await self._budget_queue.reserve(prepared.reserve_nanousd, self._check_open)
        finally:
            call.waited_s = round(self._clock.monotonic() - queued_at, 3)
        admitted = CallAdmitted(
            **call.identity,
            api=dialect.name,
            path=call.address.path,
            label=call.label,
            taped=call.answer.taped,
            recorded_nanousd=call.answer.recorded_nanousd,
            provider=call.route.provider,
            model=call.route.model,
            aliases=list(call.route.aliases),
            price_assumed=bool(call.route.listing and call.route.listing.assumed),
            reserved_nanousd=prepared.reserve_nanousd,
            request_digest=call.request_digest,
            rewrites=prepared.rewrites,
            waited_s=call.waited_s,
            request=body,
        )
        try:
            self._journal.append(admitted, or_raise=True)
        except JournalError as error:
            self._budget_queue.resolve(hold, 0)
            raise _disk_refusal(error) from None
        self.attempts += 1
        call.admitted = True
        return hold

    async def _reservation_on_disk(self, call: _Call) -> None:
        """Wait until a paid call's admission is on disk, so that no crash can hide its cost."""
        try:
            if not call.answer.is_free:
                await self._journal.sync()
        except JournalError as error:
            raise _disk_refusal(error) from None

    def _check_so_far(self, call: _Call, reply: Reply) -> None:
        """Check a stream's reply after each event, before the client gets that event."""
        self.free_calls.note_reply(reply.id, None)
        self._check_deal(call, reply.models)

    def _check_deal(self, call: _Call, models: list[str], overbilled_nanousd: int = 0) -> None:
        """Halt the run's calls if another model answered, or if more was billed than was reserved.

        Reservations then no longer bound the bill. That is written to disk at once, so that no crash or full disk can
        let a later sitting forget it.
        """
        is_wrong = not call.broke_the_deal and not all(map(call.route.names, models))
        if is_wrong or overbilled_nanousd:
            call.broke_the_deal = True
            self._budget_queue.halt(
                "the upstream " + ("answered with another model" if is_wrong else "billed more than was reserved")
            )
            self._journal.append(
                DealBroken(call=call.number, reported_models=list(models), billed_nanousd=overbilled_nanousd)
            )
            self._journal.sync_now()

    def _settle(self, call: _Call, hold: int, relay: Relay) -> None:
        """Charge a call that has ended, release its hold, and record its end."""
        reply = relay.reply
        reserved = relay.prepared.reserve_nanousd
        real = call.answer.real_reply() or reply  # They differ if a fault corrupted the reply.
        billed = call.route.bill_nanousd(relay.dialect, real, self._clock.unix(), relay.prepared.input_factor)
        billable = (
            relay.was_sent
            and not call.answer.is_free
            and (relay.status not in _NOT_BILLED or bool(billed or reply.said.strip()))
        )
        charged = charge(reserved, billed, settled=real.error is None and real.usage is not None, billable=billable)
        self._remember_stored(relay, reply)
        if real is not reply:
            self._remember_stored(relay, real)
        self.free_calls.note_reply(real.id, call.caller.name if real is reply and reply.error is None else None)
        reply.note_bill(real)
        self._check_deal(call, reply.models, charged if charged > reserved else 0)
        self._budget_queue.resolve(hold, charged)
        self._record_end(call, relay, charged)

    def _remember_stored(self, relay: Relay, reply: Reply) -> None:
        """Note what it may cost if a later request refers to this reply."""
        prepared = relay.prepared
        continuations = [relay.dialect.continuation_id(prepared.body, token) for token in reply.continuations]
        remember(self._stored, reply, prepared.most_stored, prepared.input_factor, continuations)

    def _record_end(self, call: _Call, relay: Relay, charged_nanousd: int) -> None:
        reply = relay.reply
        headers = relay.received_headers
        # A key that came in pieces would stay in the bytes, so then only what was said is kept, and redacted.
        has_key = self._redactor.text(reply.said) != reply.said
        is_kept = not has_key and len(relay.received) <= relay.dialect.most_kept_bytes
        said = replace(reply, items=[]) if has_key else reply
        self._journal.append(
            CallEnded(
                **call.identity,
                outcome=_outcome(relay),
                charged_nanousd=charged_nanousd,
                status=relay.status,
                code=reply.error_code,
                error=None if reply.error is None else self._redactor.error(reply.error)[:_ERROR_CHARS],
                reported_models=reply.models,
                usage=reply.usage._asdict() if reply.usage else None,
                reply_id=reply.id,
                upstream_request_id=headers.get(call.address.wire.request_id_header),
                rehearsed=REHEARSAL_HEADER in headers,
                cut_off=reply.cut_off,
                tier=one_line(" ".join(reply.price_context.values()), 40) or None,
                streamed=relay.stream is not None,
                headers={name: headers[name] for name in KEPT_HEADERS if name in headers},
                body=bytes(relay.received) if is_kept else None,
                reply={} if is_kept else said.content(),
            )
        )
        if reply.error is not None:  # A failure does not wait to share a commit.
            self._journal.flush()
