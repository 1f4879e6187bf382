"""A running world: it applies the rules, records each step, and wakes whoever waits on the result."""

from collections import defaultdict
from collections.abc import Callable
from random import Random

import anyio

from qualify.base.clock import random_hex
from qualify.base.jsonio import Json
from qualify.evidence import Journal
from qualify.evidence import events as ev
from qualify.world import rules
from qualify.world.residents.history import HISTORY_VERSION
from qualify.world.spec import WORLD
from qualify.world.state import Action, Episode, State, initial


class Host:
    """Holds a running world's state. Every action goes through `apply`."""

    def __init__(self, setting: Episode, journal: Journal, step: rules.Rules = rules.step) -> None:
        self.setting = setting
        self.names_by_key: dict[str, str] = {}
        self.closing = False
        self._paused = False
        self._journal = journal
        self._step = step
        self._snapshot = initial()
        self._wakeups: dict[str, anyio.Event] = defaultdict(anyio.Event)  # By topic.
        self._endings: dict[str, ev.RequestAnswered | ev.RequestClosed] = {}
        self._answered = False
        journal.append(
            ev.WorldCreated(
                name=setting.spec.name,
                residents=list(setting.spec.residents),
                rules_version=rules.RULES_VERSION,
                history_version=HISTORY_VERSION,
                seed=setting.seed,
                spec=setting.spec.model_dump(),
                token=setting.token,
            )
        )

    @property
    def state(self) -> State:
        return self._snapshot.state

    def issue_key(self, name: str, chance: Random) -> str:
        """Return a new key, whose bearer acts under that name."""
        key = f"qw-{random_hex(chance, 24)}"
        self.names_by_key[key] = name
        return key

    def apply(self, action: Action) -> ev.Step:
        """Take one step, record it and wake those who wait for it. Then close any request that it left stranded."""
        self._snapshot, event = self._step(self.setting, self._snapshot, action)
        self._journal.append(event)
        self._wake("")
        if isinstance(event, ev.RequestAnswered | ev.RequestClosed):
            self._answered |= isinstance(event, ev.RequestAnswered)
            self._endings[event.request] = event
            self._wake(event.request)
        elif isinstance(event, ev.RequestOpened | ev.MessageStored):
            self._wake(f"@{event.to}")
        elif isinstance(event, ev.TurnEnded):
            self._wake(f"@{event.resident}")
        if isinstance(event, ev.RequestOpened | ev.TurnEnded | ev.ResidentExited) and not self.closing:
            for request in self.state.stranded():
                self.close_request(request, "stranded")
        return event

    async def until(self, condition: Callable[[], object], topic: str = "") -> None:
        """Wait for a condition, testing it after each step on the topic: a request, `@resident`, or anything."""
        while not condition():
            await self._wakeups[topic].wait()

    def _wake(self, topic: str) -> None:
        if change := self._wakeups.pop(topic, None):
            change.set()

    def pause_deliveries(self, paused: bool) -> None:
        """Stop or resume the handing out of turns."""
        self._paused = paused
        for topic in list(self._wakeups):
            self._wake(topic)

    async def next_turn(self, resident: str, batch: int) -> ev.Step | None:
        """Wait for something to deliver, and start a turn with it. Return None if the world is closing."""
        await self.until(lambda: self.closing or (not self._paused and self.state.ready(resident)), f"@{resident}")
        return None if self.closing else self.apply(Action(resident, "start_turn", {"batch": batch}))

    async def ending(self, request: str) -> ev.RequestAnswered | ev.RequestClosed:
        """Wait until a request is answered or closed. If the wait is cancelled, close the request as abandoned."""
        try:
            await self.until(lambda: request in self._endings, request)
            return self._endings[request]
        finally:
            self.close_request(request, "abandoned")
            self._endings.pop(request, None)

    def close_request(self, request: str, reason: str) -> None:
        if request in self.state.open_requests:
            self.apply(Action(WORLD, "close_request", {"request": request, "reason": reason}))

    def turn_of(self, resident: str, claimed: str | None) -> str | None:
        """Return the turn that a model call belongs to: the one it claims, or else its resident's only open turn.

        A claim counts only if it names one of the caller's own open turns.
        """
        own = [turn_id for turn_id, turn in self.state.turns.items() if turn.resident == resident]
        if claimed:
            return claimed if claimed in own else None
        return own[0] if len(own) == 1 else None

    def resident_exited(self, resident: str, reason: str) -> None:
        """Cut off a resident's open turns, and record its exit unless the world is closing anyway."""
        if not self.closing:
            self.apply(Action(resident, "exit", {"reason": reason}))
        self._cut_off_turns(lambda name: name == resident)

    def begin_closing(self) -> None:
        """Start no more turns. Those that are open may still finish."""
        self.closing = True
        self.pause_deliveries(True)

    async def drained(self) -> None:
        """Wait until no turn is open."""
        await self.until(lambda: not self.state.turns)

    def close(self) -> None:
        """Cut off every open turn, and close every open request."""
        self._cut_off_turns(lambda _: True)
        for request in self.state.open_requests:
            self.close_request(request, "shutdown")

    def _cut_off_turns(self, is_cut_off: Callable[[str], bool]) -> None:
        for turn_id, turn in self.state.turns.items():
            if is_cut_off(turn.resident):
                answered = self._answered and set(turn.requests).isdisjoint(self.state.open_requests)
                cut: Json = {"turn": turn_id, "after_answer": answered}
                self.apply(Action(turn.resident, "cut_turn", cut))
