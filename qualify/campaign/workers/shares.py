"""The budget, shared out among workers: a pure state machine over whole nanodollars.

A lease's limit is all that its worker can commit, and the limits together never pass what the campaign has left.
"""

from dataclasses import dataclass

from qualify.gateway.budget import Budget


@dataclass
class _Share:
    """One lease's money."""

    limit_nanousd: int = 0
    spent_nanousd: int = 0

    @property
    def unspent_nanousd(self) -> int:
        return max(0, self.limit_nanousd - self.spent_nanousd)


class Shares:
    """Divides the campaign's budget among leases. What a lease has not yet spent counts as held in that budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._shares: dict[int, _Share] = {}
        self._waiting: dict[int, None] = {}  # In order, so that small wants can't starve a large one.

    @property
    def is_tight(self) -> bool:
        """Whether any lease is waiting for money."""
        return bool(self._waiting)

    def renew(self, lease: int, *, keeps: int, spent: int, wants: int, spare: int, workers: int) -> int:
        """Book what a lease has spent and keeps, grant it what can be granted, and return its new limit.

        `wants` is for a call that is waiting, and is met whole or not yet. `spare` is for later calls, and is met as
        far as that leaves room for the other workers.
        """
        is_new = lease not in self._shares
        share = self._book(lease, keeps, spent)
        free = self._budget.limit_nanousd - self._budget.committed_nanousd
        if wants:
            self._waiting[lease] = None
        is_next = next(iter(self._waiting), lease) == lease
        granted = wants if is_next and wants <= free else 0
        if granted == wants:
            self._waiting.pop(lease, None)
            if (wants or is_new) and not self._waiting:
                granted += max(0, min(spare, (free - wants) // (2 * workers)))
        share.limit_nanousd += granted
        self._update_held()
        return share.limit_nanousd

    def close(self, lease: int, spent: int) -> None:
        """End a lease that spent this much in all, and free the rest."""
        self._book(lease, 0, spent)
        del self._shares[lease]
        self._waiting.pop(lease, None)

    def _book(self, lease: int, keeps: int, spent: int) -> _Share:
        """Add a lease's new spending to the budget, and lower its limit to what it keeps."""
        share = self._shares.setdefault(lease, _Share())
        self._budget.spent_nanousd += max(0, spent - share.spent_nanousd)
        share.limit_nanousd = min(keeps, share.limit_nanousd)
        share.spent_nanousd = max(spent, share.spent_nanousd)
        self._update_held()
        return share

    def _update_held(self) -> None:
        self._budget.held_nanousd = sum(share.unspent_nanousd for share in self._shares.values())
