"""The budget: a pure state machine over whole nanodollars. A hold is taken once and resolved once."""

from dataclasses import dataclass, field
from typing import Literal

NANO = 10**9
Decision = Literal["admit", "wait", "refuse"]


@dataclass(frozen=True)
class Price:
    """What a model charges: a rate for each million tokens in and out, and a fee."""

    input_nanousd_per_mtok: int
    output_nanousd_per_mtok: int
    fee_nanousd: int = 0  # For each request.

    def cost_nanousd(self, input_tokens: int, output_tokens: int) -> int:
        """Return the cost of one request. It is rounded up, so that rounding never hides spend."""
        total = input_tokens * self.input_nanousd_per_mtok + output_tokens * self.output_nanousd_per_mtok
        return -(-total // 10**6) + self.fee_nanousd


@dataclass
class Budget:
    """A limit on spending, with what is spent so far and what is held for calls that are still open.

    `committed_nanousd` passes the limit only if a hold is resolved for more than was held.
    """

    limit_nanousd: int
    spent_nanousd: int = 0
    held_nanousd: int = 0
    _holds: dict[int, int] = field(default_factory=dict)
    _last_hold: int = 0

    @property
    def committed_nanousd(self) -> int:
        return self.spent_nanousd + self.held_nanousd

    @property
    def left_nanousd(self) -> int:
        """What would be left if no open call were charged anything."""
        return self.limit_nanousd - self.spent_nanousd

    def decide(self, amount_nanousd: int) -> Decision:
        """Say whether an amount fits now, may fit once other holds are resolved, or can never fit."""
        if self.committed_nanousd + amount_nanousd <= self.limit_nanousd:
            return "admit"
        return "wait" if self.spent_nanousd + amount_nanousd <= self.limit_nanousd else "refuse"

    def reserve(self, amount_nanousd: int) -> int:
        """Hold an amount, and return the hold's number. Raises ValueError unless it fits now."""
        if amount_nanousd < 0 or self.decide(amount_nanousd) != "admit":
            raise ValueError("this reservation does not fit")
        self._last_hold += 1
        self._holds[self._last_hold] = amount_nanousd
        self.held_nanousd += amount_nanousd
        return self._last_hold

    def resolve(self, hold: int, charged_nanousd: int) -> None:
        """Release a hold, and count what its call was charged as spent."""
        self.held_nanousd -= self._holds.pop(hold)
        self.spent_nanousd += charged_nanousd


def charge(reserved_nanousd: int, billed_nanousd: int, *, settled: bool, billable: bool) -> int:
    """Return what an ended attempt is charged.

    It is `settled` if its reply was whole and reported its usage. Any other, such as one that timed out, may still be
    billed, so it is charged at least its reservation.
    """
    if not billable:
        return 0
    return billed_nanousd if settled else max(reserved_nanousd, billed_nanousd)
