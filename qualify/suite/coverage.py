"""Whether some case put to the test what another did not."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from qualify.suite.events import PlannedCase
from qualify.workloads.scenario.graders import rule_id


class Tested(NamedTuple):
    """One thing that a check is about, in words that are the same for every case of a suite."""

    check: str  # For a rule, the suite's id.
    thing: str
    crew: int = 0  # A stub or a swap is known to work only in the crew that used it.

    @property
    def is_a_swap(self) -> bool:
        return self.check.startswith("model.")


def suite_ids(case: PlannedCase) -> dict[str, str]:
    """Return the suite's id for each of a case's rules, by the id that its own run gives it."""
    return {rule_id(number): rule for number, rule in enumerate(case["rules"], 1)}


def in_suite_terms(case: PlannedCase, by_check: Mapping[str, Iterable[str]]) -> Iterator[Tested]:
    """Yield the things that one run of a case tested, or left untested."""
    rules = suite_ids(case)
    for check_id, things in by_check.items():
        for thing in things:
            yield Tested(rules[check_id], thing) if check_id in rules else Tested(check_id, thing, case["crew"])


def never_tested(gap: Tested, titles: Mapping[str, str]) -> str:
    """Say that no case put something to the test."""
    if gap.check in titles:
        return f"no case put {gap.check} ({titles[gap.check]}) to the test" + (f" for {gap.thing}" if gap.thing else "")
    return f"no case used the {'swap' if gap.is_a_swap else 'stub'} for {gap.thing}"
