"""A worker's budget, whose limit is its lease."""

from collections.abc import Callable

from qualify.base.errors import HttpError
from qualify.campaign.workers.messages import LeaseTerms, Renewal
from qualify.gateway.budget import Budget, Decision
from qualify.gateway.budget_queue import BudgetQueue, refusal


class LeasedBudgetQueue(BudgetQueue):
    """Admits a worker's calls within its lease.

    A call that the lease can't cover waits for more. It is refused only if the whole campaign can't cover it.
    """

    def __init__(self, campaign_limit_nanousd: int, on_want: Callable[[], None]) -> None:
        super().__init__(Budget(0))
        self.is_in_touch = True  # While a renewal is overdue, no call is admitted.
        self._campaign = Budget(campaign_limit_nanousd)  # As it was last heard of.
        self._on_want = on_want  # Told when a call needs more than the lease has.
        self._wants_nanousd = 0
        self._is_tight = False

    def declare(self, renewal: Renewal) -> None:
        """Fill in the renewal's money: what the worker has spent, keeps and wants.

        Spare money is given back if any call is waiting for some. It can't be spent from here on, whether or not the
        campaign hears of it.
        """
        budget = self.budget
        if self._wants_nanousd or self._is_tight:
            budget.limit_nanousd = min(budget.limit_nanousd, budget.committed_nanousd)
        renewal.keeps_nanousd = budget.limit_nanousd
        renewal.spent_nanousd = budget.committed_nanousd if renewal.is_last else budget.spent_nanousd
        renewal.wants_nanousd = self._wants_nanousd
        renewal.halted = self.halted

    def accept(self, terms: LeaseTerms) -> None:
        """Take the campaign's new terms, and let the waiting calls try again."""
        self.budget.limit_nanousd = terms.limit_nanousd
        self._campaign.spent_nanousd = terms.campaign_spent_nanousd
        self.is_in_touch = True
        self._is_tight = terms.is_tight
        self._wants_nanousd = 0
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
