"""The budget, shared out among workers: a pure state machine over whole nanodollars.

A lease's limit is all that its worker can commit, and the limits together never pass what the campaign has left.
"""

from dataclasses import dataclass

from qualify.gateway.budget import Budget


@dataclass
class _Share:
    limit_nanousd: int = 0
    spent_nanousd: int = 0

    @property
    def unspent_nanousd(self) -> int:
        return max(0, self.limit_nanousd - self.spent_nanousd)


class Shares:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._shares: dict[int, _Share] = {}
        self._waiting: dict[int, None] = {}  # In order, so that small wants can't starve a large one.

    @property
    def is_tight(self) -> bool:
        return bool(self._waiting)

    def renew(self, lease: int, *, keeps: int, spent: int, wants: int, spare: int, workers: int) -> int:
        """Returns the new limit. A want is met whole or not yet, and `spare` as far as the other workers leave room."""
        is_new = lease not in self._shares
        share = self._book(lease, keeps, spent)
        free = self._budget.limit_nanousd - self._budget.committed_nanousd
        if wants:
            self._waiting[lease] = None
        granted = wants if wants <= free and next(iter(self._waiting), lease) == lease else 0
        if granted == wants:
            self._waiting.pop(lease, None)
            if (wants or is_new) and not self._waiting:
                granted += max(0, min(spare, (free - wants) // (2 * workers)))
        share.limit_nanousd += granted
        self._count()
        return share.limit_nanousd

    def close(self, lease: int, spent: int) -> None:
        self._book(lease, 0, spent)
        del self._shares[lease]
        self._waiting.pop(lease, None)

    def _book(self, lease: int, keeps: int, spent: int) -> _Share:
        share = self._shares.setdefault(lease, _Share())
        self._budget.spent_nanousd += max(0, spent - share.spent_nanousd)
        share.limit_nanousd, share.spent_nanousd = min(keeps, share.limit_nanousd), max(spent, share.spent_nanousd)
        self._count()
        return share

    def _count(self) -> None:
        self._budget.held_nanousd = sum(share.unspent_nanousd for share in self._shares.values())
