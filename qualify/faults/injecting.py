"""Giving any job faults to meet."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from qualify.base import jsonio
from qualify.base.config import did_you_mean
from qualify.base.errors import UsageError
from qualify.evidence import events as ev
from qualify.faults.events import FaultsPlanned
from qualify.faults.kinds import FAULTS, CorruptingUpstream, ReplaceCall
from qualify.faults.outcomes import every_fault_fired
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.tapes.player import IndexedTape, TapePlayer, fields_of
from qualify.tapes.volatile import VolatileMask
from qualify.upstreams.protocol import Answerer, Asked, Outgoing, RequestChanger


def parse_kind(flag: str, text: str) -> str:
    if (kind := text.strip().lower().replace("-", "_")) not in FAULTS:
        others = did_you_mean(kind, FAULTS) or f" (there are {', '.join(FAULTS)})"
        raise UsageError(f"{flag}: {text[:40]!r} is no kind of fault{others}")
    return kind


def parse_faults(given: Sequence[str]) -> dict[int, str]:
    faults: dict[int, str] = {}
    for text in given:
        if not (found := re.fullmatch(r"(.*)@\s*([1-9][0-9]{0,8})\s*", text)):
            raise UsageError(f"--inject takes KIND@N, such as outage@2, with calls counted from 1; got {text[:40]!r}")
        if faults.setdefault(int(found[2]), kind := parse_kind("--inject", found[1])) != kind:
            raise UsageError(f"--inject gives call {found[2]} two faults")
    return faults


def injecting(
    job: Job, faults: dict[int, str], mask: VolatileMask, tape: IndexedTape | None = None, *, goes_live: bool = True
) -> Job:
    """With a tape, faults aim at its calls, in whatever order they come. A fault is expected to make a run drift."""

    async def work(run: Run) -> None:
        player = None
        if tape:
            extra_body, began = run.setup.route.extra_body, run.started.started_at
            player = TapePlayer(tape, extra_body, goes_live=goes_live, repeats=True, clock=run.clock, began=began)
            # The recorded run's own bad luck would be a second fault.
            for index in player.indexed.made_good - {call - 1 for call in faults}:
                del player.unplayed[index]
        run.gateway.interceptors.append(_Injector(run, faults, mask, player))
        await job.work(run)

    planned = FaultsPlanned(faults=[(kind, call) for call, kind in faults.items()])
    return replace(
        job,
        check_ids=[every_fault_fired.id, *job.check_ids],
        opening=lambda run: [*job.opening(run), replace(planned)],
        work=work,
    )


class _Injector:
    def __init__(self, run: Run, faults: dict[int, str], mask: VolatileMask, player: TapePlayer | None) -> None:
        self._run, self._waiting, self._mask, self._deck = run, dict(faults), mask, player
        self._lasting: dict[str, tuple[str, int]] = {}  # By what its request has in common with each retry.

    def __call__(self, asked: Asked, live: Answerer) -> Answerer:
        answerer = self._deck(asked, live) if self._deck else live
        number = (answerer.taped or 0) if self._deck else asked.call
        if number in self._waiting:
            kind = self._waiting.pop(number)
        elif lasting := self._lasting and self._lasting.get(self._likeness(asked)):
            kind, number = lasting
        else:
            return answerer
        if self._deck and answerer.taped:  # It was not delivered, so a retry is to get it.
            self._deck.unplayed[answerer.taped - 1] = None
        fault, fire = FAULTS[kind], partial(self._fire, kind, asked.call, number)
        if isinstance(fault, ReplaceCall):
            self._lasting |= {self._likeness(asked): (kind, number)} if fault.lasts else {}
            return Answerer(
                RequestChanger(fault.make(asked.dialect), partial(_after, fire)), is_free=True, taped=answerer.taped
            )
        is_streamed = asked.dialect.is_streamed(asked.request)
        spoiler = CorruptingUpstream(answerer.upstream, fault, asked.dialect, is_streamed=is_streamed, on_fire=fire)
        return answerer._replace(upstream=spoiler, real_reply=lambda: spoiler.real)

    def _likeness(self, asked: Asked) -> str:
        return jsonio.digest(self._mask.request(fields_of(asked.dialect.name, asked.request, {}, {})).value)

    def _fire(self, kind: str, call: int, aimed_at: int) -> None:
        self._run.journal.append(ev.FaultInjected(fault=kind, call=call, aimed_at=aimed_at))


def _after(fire: Callable[[], None], request: Outgoing) -> Outgoing:
    """A fault fires only if its call is admitted."""
    fire()
    return request
