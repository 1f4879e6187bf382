"""What a check is, and how one is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from qualify.checks.finding import Finding
from qualify.evidence import Evidence


@dataclass(frozen=True)
class Check:
    """One question about a run, with the function that answers it.

    An id that ends in `*` names a family of checks, whose function is also given the rest of the id.
    """

    id: str
    function: Callable[..., Finding]
    static: bool = False  # Its failure can't be excused by a system that moved.
    needs_sealed_log: bool = False  # It says that something never happened, which only a sealed log can show.
    variant: str = ""  # Tells it from another workload's check of the same id.
    is_routine: bool = False  # It says little when it passes, so the terminal then only counts it.

    def __call__(self, record: Evidence, *member: str) -> Finding:
        return self.function(record, *member)

    @property
    def label(self) -> str:
        """Its id, with its variant if it has one."""
        return f"{self.variant}:{self.id}" if self.variant else self.id

    def covers(self, check_id: str) -> bool:
        """Whether that id is this check's, or belongs to its family."""
        return check_id.startswith(self.id[:-1]) if self.id.endswith("*") else check_id == self.id


def check(
    check_id: str, *, static: bool = False, needs_sealed_log: bool = False, variant: str = "", routine: bool = False
) -> Callable[[Callable[..., Finding]], Check]:
    """Return a decorator that makes a `Check` of a function."""
    return lambda function: Check(check_id, function, static, needs_sealed_log or static, variant, routine or static)


def ids_of(*checks: Check) -> list[str]:
    return [each.id for each in checks]


class GradedCheck(NamedTuple):
    """A planned check with what it found."""

    id: str
    finding: Finding
    static: bool = False
    graded: bool = True  # False if the check is missing or crashed.
    is_routine: bool = False
