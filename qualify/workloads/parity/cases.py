"""An arm's results, in one shape whichever test runner wrote them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from qualify.base.jsonio import Json
from qualify.base.junit import read_junit

# Marks the JUnit copy of a case that eve's JSON also has. There a soft miss looks like a failed gate.
JUNIT_COPY_PREFIX = "junit:"


@dataclass(frozen=True)
class CaseAssertion:
    """One thing that a suite's case asserted: a hard gate, or a soft score."""

    name: str
    severity: Literal["gate", "soft"]
    passed: bool
    reason: str = ""
    score: float | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class ParityCase:
    """The result of one of the suite's cases. All but `details` must be the same in both arms."""

    id: str
    verdict: str
    assertions: list[CaseAssertion]
    details: Json = field(default_factory=dict)  # Session ids, tool names, timing and tokens; never content.


def read_junit_cases(path: Path) -> list[ParityCase]:
    """Read the cases of a JUnit file. It has no soft scores, so each failure or error is a hard gate."""
    return [
        ParityCase(
            id=case.id,
            verdict=case.outcome,
            assertions=[
                CaseAssertion(case.outcome, "gate", case.outcome == "skipped", reason) for reason in case.reasons
            ],
            details={"duration_s": case.seconds},
        )
        for case in read_junit(path).cases
    ]
