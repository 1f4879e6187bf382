"""Slowing down for an upstream that answers 429, so that a rate limit costs a campaign time and not trials."""

import itertools
import math
from collections.abc import Callable, Hashable

import anyio

from qualify.base.http import LONGEST_RETRY_WAIT_S

_LONGEST_GUESS_S = 8  # Of a pause whose length the upstream did not give.
_MOST_DOUBLINGS = 16  # Keeps the guess from overflowing.
_GROWTH = 0.25  # How much the allowance grows once as many calls as it allows have succeeded.
_PLACE_HELD_S = 1  # How long after a pause a refused request's place is kept for its retry.


class RatePacer:
    """Halves the calls in flight at each 429 and pauses, then grows back slowly.

    A client gives up after a few tries, so the request that was refused most often goes first.
    """

    def __init__(self, most: int) -> None:
        self.on_reply: Callable[[int, float | None], None] = lambda status, asked_s: None
        self._most = most
        self._allowed = float(most)
        self._in_flight = 0
        self._pauses = 0  # Since the last success.
        self._paused_until = -math.inf
        self._refusals: dict[Hashable, int] = {}  # How many 429s each request has had.
        self._expected_until: dict[Hashable, float] = {}  # Until when each one's place is kept.
        self._queue: set[tuple[int, int]] = set()
        self._tickets = itertools.count()
        self._changed: anyio.Event | None = None

    @property
    def allowed(self) -> int:
        """How many calls may be in flight at once."""
        return int(self._allowed)

    @property
    def paused_s(self) -> float:
        """How much of the present pause is left."""
        return max(0, self._paused_until - anyio.current_time())

    @property
    def is_slowed(self) -> bool:
        return self._allowed < self._most

    def resize(self, most: int) -> None:
        """Change the most calls that may be in flight. A pacer that has slowed down stays slow."""
        self._allowed = min(most, self._allowed) if self.is_slowed else most
        self._most = most

    def follow(self, allowed: int, paused_s: float) -> None:
        """Go no faster than another pacer, which hears more of the upstream's replies."""
        self._allowed = max(1, min(self._allowed, allowed))
        if paused_s:
            self._paused_until = max(self._paused_until, anyio.current_time() + paused_s)

    def hear(self, status: int, asked_s: float | None) -> bool:
        """Slow down after a 429, or speed up after a 200. Returns whether a retry is expected after the pause.

        `asked_s` is the wait that the upstream asked for.
        """
        self.on_reply(status, asked_s)
        if status == 429:
            now = anyio.current_time()
            if now >= self._paused_until:  # A burst of 429s counts as one.
                self._pauses += 1
            self._allowed = max(1, self._allowed / 2)
            guess_s = min(2.0 ** min(self._pauses - 1, _MOST_DOUBLINGS), _LONGEST_GUESS_S)
            wait_s = guess_s if asked_s is None else asked_s
            if wait_s < LONGEST_RETRY_WAIT_S:  # Beyond that it is an outage, which no trial can sit out.
                self._paused_until = max(self._paused_until, now + wait_s)
                return True
        elif status == 200:
            self._pauses = 0
            self._allowed = min(self._most, self._allowed + _GROWTH / self._allowed)
        return False

    async def enter(self, request: Hashable) -> None:
        """Wait until a call may be sent. `request` is the same for a call and its retries."""
        refusals = self._refusals.get(request, 0)
        ticket = (-refusals, next(self._tickets))
        self._expected_until.pop(request, None)
        self._queue.add(ticket)
        try:
            while (held_until := self._held_until(refusals)) or self._is_full() or min(self._queue) != ticket:
                self._changed = self._changed or anyio.Event()
                with anyio.CancelScope(deadline=held_until or math.inf):
                    await self._changed.wait()
            self._in_flight += 1
        finally:
            self._queue.remove(ticket)
            self._wake()

    def leave(self, request: Hashable, status: int | None, asked_s: float | None) -> None:
        """Note that a call has ended, and with which status. One that got a 429 keeps a place for its retry."""
        self._in_flight -= 1
        self._expected_until.pop(request, None)
        refusals = self._refusals.pop(request, 0)
        if status and self.hear(status, asked_s):
            self._refusals[request] = refusals + 1
            self._expected_until[request] = self._paused_until + _PLACE_HELD_S
        self._wake()

    def _held_until(self, refusals: int) -> float | None:
        """Return until when a request with so many refusals must wait, or None if it need not.

        It waits out the pause, and for the retries of requests that were refused more often.
        """
        now = anyio.current_time()
        for request in [request for request, until in self._expected_until.items() if until <= now]:
            del self._expected_until[request], self._refusals[request]
        ahead = (until for request, until in self._expected_until.items() if self._refusals[request] > refusals)
        until = max([self._paused_until, *ahead])
        return until if until > now else None

    def _is_full(self) -> bool:
        return self.is_slowed and self._in_flight >= self.allowed

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None
