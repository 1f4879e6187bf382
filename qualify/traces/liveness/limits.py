"""What is left of a run's limits, from its events."""

from qualify.base.text import dollars
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO


class LimitTracker:
    """Follows a run's events, to say how much of its budget and of its attempts is left."""

    def __init__(self, start: ev.RunStarted) -> None:
        self.limit_nanousd = start.limit_nanousd
        self._most_attempts = start.max_attempts
        self._never_finishes = start.job == "serve"  # Any other run may need exactly its last attempt.
        self._spent_nanousd = self._attempts = 0
        self._least_reserved: dict[str, int] = {}
        self._refused_by: set[str] = set()

    def feed(self, event: ev.Event) -> None:
        match event:
            case ev.CallAdmitted(caller=name, reserved_nanousd=reserved):
                self._attempts += 1
                self._least_reserved[name] = min(reserved, self._least_reserved.get(name, reserved))
                if self.nanousd_left > self._spent_nanousd:  # Most is left, so the refused call was only too large.
                    self._refused_by.discard("budget")
            case ev.CallEnded():
                self._spent_nanousd += event.charged_nanousd
            case ev.CallRefused() if event.by_limit:
                self._refused_by.add(event.code)
            case ev.DealBroken():
                self._refused_by.add("deal")

    @property
    def nanousd_left(self) -> int:
        return max(0, self.limit_nanousd - self._spent_nanousd)

    @property
    def attempts_left(self) -> int | None:
        return None if self._most_attempts is None else max(0, self._most_attempts - self._attempts)

    @property
    def used_up(self) -> str:
        """Why no more calls can be made, if that is so."""
        if "deal" in self._refused_by:
            return "spending is halted, since the upstream named another model or billed more than was reserved"
        if self.attempts_left == 0 and (self._never_finishes or "attempts" in self._refused_by):
            return f"the cap of {self._most_attempts} attempts is used up (--max-attempts)"
        is_all_spent = self._never_finishes and self._spent_nanousd >= self.limit_nanousd > 0
        return self._budget_is_gone if is_all_spent or "budget" in self._refused_by else ""

    def out_of_reach(self, name: str) -> str:
        """Say why even this caller's cheapest call so far would be refused, if it would be."""
        is_short = self._never_finishes and self._least_reserved.get(name, 0) > self.nanousd_left
        return self._budget_is_gone if is_short else ""

    @property
    def _budget_is_gone(self) -> str:
        return f"the budget of {dollars(self.limit_nanousd / NANO)} is used up (--budget-usd)"
