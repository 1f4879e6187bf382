"""A worker's purse, whose limit is its lease."""

from collections.abc import Callable

from qualify.base.errors import HttpError
from qualify.campaign.workers.terms import LeaseTerms, Renewal
from qualify.gateway.budget import Budget, Decision
from qualify.gateway.budget_queue import BudgetQueue, refusal


class LeasedBudgetQueue(BudgetQueue):
    """A call that the lease can't cover waits for more. It is refused only if the whole campaign can't cover it."""

    def __init__(self, campaign_limit_nanousd: int, on_want: Callable[[], None]) -> None:
        super().__init__(Budget(0))
        self.is_in_touch = True
        self._campaign, self._on_want = Budget(campaign_limit_nanousd), on_want
        self._wants_nanousd = 0
        self._is_tight = False

    def declare(self, renewal: Renewal) -> None:
        """What is given back can't be spent from here on, whether or not the campaign hears of it."""
        budget = self.budget
        if self._wants_nanousd or self._is_tight:
            budget.limit_nanousd = min(budget.limit_nanousd, budget.committed_nanousd)
        renewal.keeps_nanousd, renewal.spent_nanousd = budget.limit_nanousd, budget.spent_nanousd
        renewal.wants_nanousd, renewal.halted = self._wants_nanousd, self.halted
        if renewal.is_last:
            renewal.spent_nanousd = budget.committed_nanousd

    def accept(self, terms: LeaseTerms) -> None:
        self.budget.limit_nanousd, self._campaign.spent_nanousd = terms.limit_nanousd, terms.campaign_spent_nanousd
        self.is_in_touch, self._is_tight, self._wants_nanousd = True, terms.is_tight, 0
        if terms.halted:
            self.halt(terms.halted)
        self.wake()

    def _decide(self, amount_nanousd: int) -> Decision:
        if self.budget.decide(amount_nanousd) == "admit":
            return "admit" if self.is_in_touch else "wait"
        if self._campaign.decide(amount_nanousd) == "refuse":
            return "refuse"
        self._wants_nanousd = self._wants_nanousd or amount_nanousd  # The first in the queue asks first.
        if not self._is_tight:
            self._on_want()
        return "wait"

    def _refusal(self, amount_nanousd: int) -> HttpError:
        return refusal(amount_nanousd, self._campaign)
