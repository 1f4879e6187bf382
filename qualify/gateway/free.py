"""Relaying the calls that cost nothing. They are not attempts and no sign of life, so they are not evidence.

Since no check sees them, none may tell a program what its own model calls did not.
"""

from collections.abc import Iterable

import anyio
from starlette.requests import Request
from starlette.responses import Response

from qualify.base import jsonio
from qualify.base.clock import Clock
from qualify.base.errors import HttpError
from qualify.base.redaction import Redactor
from qualify.base.text import one_line
from qualify.base.web import ClientWatch, read_json
from qualify.evidence.events import Event, RunStarted, TapeLoaded
from qualify.gateway.callers import Caller
from qualify.gateway.relay import check_status, read_reply
from qualify.gateway.stored import MOST_STORED_IDS
from qualify.upstreams.protocol import Outgoing
from qualify.wire import DIALECTS, Address, FreeCall

TIMEOUT_S = 30
_FETCHES = ("fetch", "fetch input")


class FreeCalls:
    """Admits and relays requests that cost nothing, such as model lists, moderations and stored replies."""

    def __init__(self, callers: Iterable[Caller], redactor: Redactor, clock: Clock) -> None:
        """`callers` is a live view of all who hold a key."""
        self._callers = callers
        self._redactor = redactor
        self._clock = clock
        self._readers: dict[str, str | None] = {}  # The caller who may fetch each reply of this run, by its id.
        self._is_replay = False  # A strict one, which reaches no provider.
        self._tape_is_rehearsed = False
        self.unanswerable = 0  # Calls that a replay refused, since no tape holds their answers.

    def on_event(self, event: Event) -> None:
        """Learn whether the run is a replay. There the scripted model answers free calls, and it knows no tape."""
        if isinstance(event, RunStarted):
            self._is_replay = event.route.get("provider") == "replay"
        elif isinstance(event, TapeLoaded):
            self._tape_is_rehearsed = event.rehearsed

    def note_reply(self, reply_id: str, reader: str | None) -> None:
        """Note which caller may fetch a stored reply.

        Only the caller that asked for it may. `reader` is None, for nobody, until the evidence has the whole reply.
        """
        self._readers[reply_id] = reader
        if len(self._readers) > MOST_STORED_IDS:
            del self._readers[next(iter(self._readers))]

    async def admit(self, caller: Caller, call: FreeCall, address: Address, request: Request) -> Outgoing:
        """Return the request as it will be sent. Raises HttpError if it is refused."""
        if ".." in address.path or not all(char.isalnum() or char in "/-_.:@=" for char in address.path):
            raise HttpError(404, "not_found", "there is nothing of that name")
        if caller.refusal and call.kind != "lookup":
            raise caller.refusal
        caller.routes.source(address.wire)
        body = await read_json(request) if request.method == "POST" else None
        for name in address.wire.may_be_billed(call, body or {}):
            if name not in caller.route.allowed_fields:
                shown = one_line(name, 80)
                message = f"a {call.kind} with {shown} is refused, since it is not known to be free"
                raise HttpError(400, "field_refused", f"{message} (--allow-field {shown} allows it)", shown)
        self._check_replay(caller, call)
        if call.kind in _FETCHES and self._readers.get(call.reply_id, caller.name) != caller.name:
            message = "a stored reply is refused if its call did not complete, or was another caller's"
            raise HttpError(400, "unsupported_api", message)
        data = None if body is None else jsonio.dumps(body)
        return Outgoing(request.method, address, data, request.headers, self._clock.unix())

    def _check_replay(self, caller: Caller, call: FreeCall) -> None:
        """Refuse, in a strict replay, a call whose answer no tape holds.

        An answer that is made up, such as that nothing is flagged, could pass a program that would have failed.
        """
        if not self._is_replay:
            return
        if call.kind in _FETCHES:
            self.unanswerable += 1
            message = "a tape holds no fetch of a stored reply (--live-after-drift asks the provider for it)"
            raise HttpError(400, "unsupported_api", message)
        may_make_up = self._tape_is_rehearsed or "moderations" in caller.route.allowed_fields
        if call.kind == "moderation" and not may_make_up:
            self.unanswerable += 1
            message = "a tape holds no moderation, so its answer is not known"
            way_out = "--allow-field moderations answers that nothing is flagged"
            raise HttpError(400, "field_refused", f"{message} ({way_out})", "moderations")

    async def relay(self, caller: Caller, call: FreeCall, outgoing: Outgoing, request: Request) -> Response:
        """Send an admitted call upstream, and return the answer without keys or hidden values."""
        with ClientWatch(request), anyio.move_on_after(TIMEOUT_S):
            async with caller.routes.source(outgoing.address.wire).upstream.open(outgoing) as incoming:
                check_status(incoming.status)
                data = await read_reply(incoming, bytearray())
                if incoming.status >= 300:
                    data = self._redactor.error_body(data)
                if call.kind in _FETCHES:
                    data = self._without_secrets(data, outgoing.address)
                return Response(data, incoming.status, incoming.headers)
        raise HttpError(504, "timeout", "the upstream did not answer in time")

    def _without_secrets(self, data: bytes, address: Address) -> bytes:
        """Hide every caller's planted and swapped values in a fetched reply.

        A stored reply holds its prompt, and so may hold what a model was told and its program was not.
        """
        dialect = next(each for each in DIALECTS.values() if each.wire is address.wire and each.generates)
        for caller in self._callers:
            for swap in caller.swaps:
                data = swap.hide(data, dialect)
        return data
