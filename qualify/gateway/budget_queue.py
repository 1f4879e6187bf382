"""A budget that concurrent calls queue for."""

from collections import deque
from collections.abc import Callable

import anyio

from qualify.base.errors import HttpError
from qualify.base.text import dollars
from qualify.gateway.budget import NANO, Budget, Decision


class BudgetQueue:
    """Makes calls wait for room in a budget, in order, so that many small ones can't starve a large one."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.halted: str | None = None
        self._queue: deque[object] = deque()
        self._changed: anyio.Event | None = None

    async def reserve(self, amount_nanousd: int, check: Callable[[], None]) -> int:
        """Wait for room and take a hold. `check` raises to give up; it has the last word before the hold is taken."""
        ticket = object()
        self._queue.append(ticket)
        try:
            while True:
                if self.halted:
                    raise HttpError(402, "halted", f"no further call is admitted: {self.halted}")
                check()
                decision = self._decide(amount_nanousd)
                if decision == "refuse":
                    raise self._refusal(amount_nanousd)
                if decision == "admit" and self._queue[0] is ticket:
                    return self.budget.reserve(amount_nanousd)
                self._changed = self._changed or anyio.Event()
                await self._changed.wait()
        finally:
            self._queue.remove(ticket)
            self.wake()

    def resolve(self, hold: int, charged_nanousd: int) -> None:
        """Release a hold, count the charge, and let waiting calls try again."""
        self.budget.resolve(hold, charged_nanousd)
        self.wake()

    def halt(self, reason: str) -> None:
        """Refuse every further call. It is for when reservations no longer bound the bill."""
        self.halted = self.halted or reason
        self.wake()

    def wake(self) -> None:
        """Make every waiting call check again whether it may go on."""
        if self._changed:
            self._changed.set()
            self._changed = None

    def _decide(self, amount_nanousd: int) -> Decision:
        return self.budget.decide(amount_nanousd)

    def _refusal(self, amount_nanousd: int) -> HttpError:
        return refusal(amount_nanousd, self.budget)


def refusal(amount_nanousd: int, budget: Budget) -> HttpError:
    """Return the error for a call that does not fit in what is left of the budget."""
    message = f"the call may cost {dollars(amount_nanousd / NANO)}, and {dollars(max(0, budget.left_nanousd) / NANO)}"
    return HttpError(402, "budget", f"{message} is left of the {dollars(budget.limit_nanousd / NANO)} budget")
