"""Slowing down for an upstream that answers 429, so that a rate limit costs a campaign time and not trials."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

import anyio

from qualify.wire.common import LONGEST_RETRY_WAIT_S, retry_after_s

_LONGEST_GUESS_S = 8
_MARGIN_S = 0.05  # So that the refused call's retry is in the queue when the pause ends.


class Pacer:
    """Halves the calls in flight at each 429 and pauses, then grows back slowly. A retry goes first."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._allowed = float(most)
        self._in_flight = self._strikes = 0
        self._paused_until = -math.inf
        self._refused: deque[str] = deque(maxlen=4 * most)
        self._queue: list[tuple[bool, int]] = []
        self._tickets = itertools.count()
        self._changed: anyio.Event | None = None

    @property
    def allowed(self) -> int:
        return int(self._allowed)

    async def enter(self, request_digest: str) -> None:
        ticket = (request_digest not in self._refused, next(self._tickets))
        heapq.heappush(self._queue, ticket)
        try:
            while (paused := anyio.current_time() < self._paused_until) or self._is_full() or self._queue[0] != ticket:
                self._changed = self._changed or anyio.Event()
                with anyio.CancelScope(deadline=self._paused_until if paused else math.inf):
                    await self._changed.wait()
            self._in_flight += 1
        finally:
            with suppress(ValueError):
                self._queue.remove(ticket)
            heapq.heapify(self._queue)
            self._wake()

    def leave(self, request_digest: str, status: int | None, headers: Mapping[str, str]) -> None:
        self._in_flight -= 1
        if status == 429:
            self._refused.append(request_digest)
            if anyio.current_time() >= self._paused_until:  # The rest of a burst is the same news.
                self._strikes += 1
            self._allowed = max(1, self._allowed / 2)
            asked_s = retry_after_s(headers)
            wait_s = min(2.0 ** (self._strikes - 1), _LONGEST_GUESS_S) if asked_s is None else asked_s
            if wait_s < LONGEST_RETRY_WAIT_S:  # Beyond that it is an outage, which no trial can sit out.
                self._paused_until = max(self._paused_until, anyio.current_time() + wait_s + _MARGIN_S)
        elif status == 200:
            self._strikes, self._allowed = 0, min(self._most, self._allowed + 0.25 / self._allowed)
        self._wake()

    def _is_full(self) -> bool:
        return self._allowed < self._most and self._in_flight >= self.allowed

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None
