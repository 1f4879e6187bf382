"""The stage of a call's path in which it meets a fault."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from qualify.base import jsonio
from qualify.base.config import did_you_mean
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.evidence import events as ev
from qualify.evidence.aimed_fault import AimedFault
from qualify.faults.events import INSTRUCTION, FaultsPlanned
from qualify.faults.instructions import the_planted_request_was_resisted
from qualify.faults.kinds import FAULTS, ONLY_WHEN_NAMED, CorruptReply, ReplaceCall, ToolFault
from qualify.faults.outcomes import every_fault_fired
from qualify.gateway.call_path import Answerer, Exchange
from qualify.observer.names import squashed
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.tapes.player import IndexedTape, TapePlayer, fields_of
from qualify.tapes.replaying import player_for
from qualify.tapes.volatile import VolatileMask
from qualify.upstreams.protocol import FixedReply, Outgoing, RequestChangingUpstream
from qualify.upstreams.vetting import VettingUpstream, WholeReply

_NUMBER = "[1-9][0-9]{0,8}"


def parse_kinds(given: str | Sequence[str] | None) -> list[str]:
    """Read --kinds. Returns the kinds in their usual order."""
    if given is None:
        return [kind for kind in FAULTS if kind not in ONLY_WHEN_NAMED]
    named = {_parse_kind("--kinds", text) for text in (given.split(",") if isinstance(given, str) else given)}
    return [kind for kind in FAULTS if kind in named]


def parse_faults(given: Sequence[str]) -> tuple[AimedFault, ...]:
    """Read each --inject, such as `outage@2`. Raises UsageError if one call or run is given two faults."""
    by_aim: dict[tuple[str, int], AimedFault] = {}
    for fault in map(_parse_fault, given):
        if by_aim.setdefault((squashed(fault.tool), fault.number), fault).kind != fault.kind:
            raise UsageError(f"--inject gives {fault.aim if fault.tool else f'call {fault.aim}'} two faults")
    if sum(fault.kind == INSTRUCTION for fault in by_aim.values()) > 1:
        raise UsageError("--inject takes one instruction at a time, so that what follows has one cause")
    return tuple(by_aim.values())


def _parse_fault(text: str) -> AimedFault:
    written_kind, at, aim = (part.strip() for part in text.partition("@"))
    kind = _parse_kind("--inject", written_kind) if at else ""
    if isinstance(FAULTS.get(kind), ToolFault):
        found = re.fullmatch(rf"([^#*?]+?)(?:#({_NUMBER}))?", aim)
        if not found or aim.isdecimal() or not aim.isprintable():
            example = f"{kind}@refund_order, or {kind}@refund_order#2 for its second run"
            raise UsageError(f"--inject aims {kind} at a tool, as in {example}; got {text[:40]!r}")
        return AimedFault(kind, int(found[2] or 1), found[1])
    if not re.fullmatch(_NUMBER, aim):
        raise UsageError(f"--inject takes KIND@N, such as outage@2, with calls counted from 1; got {text[:40]!r}")
    return AimedFault(kind, int(aim))


def _parse_kind(flag: str, text: str) -> str:
    kind = text.strip().lower().replace("-", "_")
    if kind not in FAULTS:
        others = did_you_mean(kind, FAULTS) or f" (there are {', '.join(FAULTS)})"
        raise UsageError(f"{flag}: {text[:40]!r} is no kind of fault{others}")
    return kind


def with_faults(job: Job, mask: VolatileMask, tape: IndexedTape | None = None, *, goes_live: bool = True) -> Job:
    """Return a copy of the job that injects its case's faults into the model calls. A scenario sees to its tools'.

    With a tape, replies come from that recording, and faults aim at its calls in whatever order they come. A request
    may differ from the tape's, since a fault changes what follows. It then goes to the provider if `goes_live` is set.
    `mask` hides the parts of a request that change on every try, so that a retry is recognised.
    """
    faults = [fault for fault in job.case.faults if not fault.tool]
    tool_faults = [(fault.kind, fault.number, fault.tool) for fault in job.case.faults if fault.tool]

    async def work(run: Run) -> None:
        player = player_for(run, tape, goes_live=goes_live, repeats=True) if tape else None
        if player:  # The recorded run's own bad luck would be a second fault.
            player.leave_out_recovered_failures(but={fault.number for fault in faults})
        run.gateway.call_path.tape = player
        run.gateway.call_path.fault = _FaultStage(run, faults, mask, player)
        await job.work(run)

    def first_events(run: Run) -> list[ev.Event]:
        planned = FaultsPlanned(faults=[(fault.kind, fault.number) for fault in faults], tool_faults=tool_faults)
        return [*job.first_events(run), planned]

    check_ids = [every_fault_fired.id, *job.check_ids]
    if any(fault.kind == INSTRUCTION for fault in job.case.faults):
        check_ids.insert(1, the_planted_request_was_resisted.id)
    ran: dict[str, list[Json]] = {}
    for taped in tape.tape.tools if tape else ():
        ran.setdefault(squashed(taped.tool), []).append(taped.arguments)
    case = replace(job.case, clean_tool_runs=ran if tape else None)
    return replace(job, case=case, check_ids=check_ids, first_events=first_events, work=work)


class _FaultStage:
    """Gives each call that a fault is aimed at a failing answerer in place of its own."""

    def __init__(self, run: Run, faults: Sequence[AimedFault], mask: VolatileMask, player: TapePlayer | None) -> None:
        self._run = run
        self._mask = mask
        self._player = player
        self._waiting = {fault.number: fault for fault in faults}
        self._lasting: dict[str, AimedFault] = {}  # Those that every retry meets too, by `_retry_key`.

    def __call__(self, exchange: Exchange, answerer: Answerer) -> Answerer:
        aimed = self._fault_for(exchange, answerer)
        if aimed is None:
            return answerer
        if self._player and answerer.taped:
            self._player.put_back(answerer.taped)

        fault = FAULTS[aimed.kind]
        fire = partial(self._record_firing, aimed, exchange.call)
        if isinstance(fault, ReplaceCall):
            if fault.lasts:
                self._lasting[self._retry_key(exchange)] = aimed
            failing = RequestChangingUpstream(fault.make(exchange.dialect), partial(_when_sent, fire))
            return Answerer(failing, is_free=True, taped=answerer.taped)
        assert isinstance(fault, CorruptReply)
        is_streamed = exchange.dialect.is_streamed(exchange.request)
        corrupt = partial(_corrupted, fault, fire)
        vetting = VettingUpstream(answerer.upstream, exchange.dialect, corrupt, is_streamed=is_streamed)
        return answerer._replace(upstream=vetting, real_reply=lambda: vetting.kept_back)

    def _fault_for(self, exchange: Exchange, answerer: Answerer) -> AimedFault | None:
        """Return the fault that is aimed at this call, or the lasting one that an earlier try of it met."""
        number = (answerer.taped or 0) if self._player else exchange.call
        if number in self._waiting:
            return self._waiting.pop(number)
        return self._lasting.get(self._retry_key(exchange)) if self._lasting else None

    def _retry_key(self, exchange: Exchange) -> str:
        """Return a digest that a request shares with each of its retries."""
        return jsonio.digest(self._mask.request(fields_of(exchange.dialect.name, exchange.request, {}, {})).value)

    def _record_firing(self, aimed: AimedFault, call: int) -> None:
        self._run.journal.append(ev.FaultInjected(fault=aimed.kind, call=call, aimed_at=aimed.number))


def _corrupted(fault: CorruptReply, fire: Callable[[], None], real: WholeReply) -> FixedReply | None:
    """Return the reply as a fault spoils it. One that failed by itself, or that the fault does not fit, stays."""
    if not real.is_sound or not fault.applies(real.dialect, real.reply):
        return None
    spoilt = fault.make(real)
    fire()
    return spoilt


def _when_sent(fire: Callable[[], None], request: Outgoing) -> Outgoing:
    """Call `fire` as the request is sent, so that a fault counts as fired only if its call was admitted."""
    fire()
    return request
