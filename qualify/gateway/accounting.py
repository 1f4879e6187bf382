"""The life of one admitted call: its reservation, the checks on its reply, its charge, and the events for each."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Literal

from qualify.base.clock import Clock
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor
from qualify.base.text import one_line
from qualify.evidence import Journal, JournalError
from qualify.evidence.events.calls import CallAdmitted, CallEnded, DealBroken
from qualify.gateway.budget import charge
from qualify.gateway.budget_queue import BudgetQueue
from qualify.gateway.call_path import Answerer
from qualify.gateway.callers import Caller
from qualify.gateway.free import FreeCalls
from qualify.gateway.pacer import RatePacer
from qualify.gateway.relay import REHEARSAL_HEADER, Relay
from qualify.gateway.route import PreparedRequest, Route
from qualify.gateway.stored import StoredCost, remember
from qualify.upstreams.protocol import KEPT_HEADERS
from qualify.wire import Address, Dialect, Reply

_ERROR_CHARS = 2000
_NOT_BILLED = (401, 403, 404, 407, 429)  # If they come with no output. A 407 is a proxy's.


@dataclass
class OpenCall:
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


def _outcome(relay: Relay) -> Literal["cancelled", "completed", "failed"]:
    if relay.cancelled:
        return "cancelled"
    return "completed" if relay.reply.error is None else "failed"


def _disk_refusal(error: JournalError) -> HttpError:
    return HttpError(402, "disk", f"the reservation could not be written, so nothing was sent: {error}")


class CallAccounting:
    """Reserves each model call's cost before it is sent, and charges it when it ends.

    `check_open` raises HttpError once the run admits no more calls.
    """

    def __init__(
        self,
        journal: Journal,
        budget_queue: BudgetQueue,
        *,
        redactor: Redactor,
        clock: Clock,
        pacer: RatePacer | None,
        free_calls: FreeCalls,
        check_open: Callable[[], None],
    ) -> None:
        self.stored: dict[str, StoredCost] = {}  # What it may cost to refer to each thing that a provider has stored.
        self._journal = journal
        self._budget_queue = budget_queue
        self._redactor = redactor
        self._clock = clock
        self._pacer = pacer
        self._free_calls = free_calls
        self._check_open = check_open

    async def admit(self, call: OpenCall, dialect: Dialect, body: Json, prepared: PreparedRequest) -> int:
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
        call.admitted = True
        return hold

    async def reservation_on_disk(self, call: OpenCall) -> None:
        """Wait until a paid call's admission is on disk, so that no crash can hide its cost."""
        try:
            if not call.answer.is_free:
                await self._journal.sync()
        except JournalError as error:
            raise _disk_refusal(error) from None

    def check_so_far(self, call: OpenCall, reply: Reply) -> None:
        """Check a stream's reply after each event, before the client gets that event."""
        self._free_calls.note_reply(reply.id, None)
        self._check_deal(call, reply.models)

    def _check_deal(self, call: OpenCall, models: list[str], overbilled_nanousd: int = 0) -> None:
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

    def settle(self, call: OpenCall, hold: int, relay: Relay) -> None:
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
        self._free_calls.note_reply(real.id, call.caller.name if real is reply and reply.error is None else None)
        reply.note_bill(real)
        self._check_deal(call, reply.models, charged if charged > reserved else 0)
        self._budget_queue.resolve(hold, charged)
        self._record_end(call, relay, charged)

    def _remember_stored(self, relay: Relay, reply: Reply) -> None:
        """Note what it may cost if a later request refers to this reply."""
        prepared = relay.prepared
        continuations = [relay.dialect.continuation_id(prepared.body, token) for token in reply.continuations]
        remember(self.stored, reply, prepared.most_stored, prepared.input_factor, continuations)

    def _record_end(self, call: OpenCall, relay: Relay, charged_nanousd: int) -> None:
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
