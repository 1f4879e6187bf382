"""Evidence in, verdicts with cited events out. No I/O and no clock, so any run can be graded again."""

from qualify.checks import (  # noqa: F401 (each registers its checks)
    assertions,
    attribution,
    campaign,
    command,
    control,
    crew,
    exchange,
    gate,
    parity,
    run,
    serving,
    world,
)
from qualify.checks.core import Finding, Graded, grade

__all__ = ["Finding", "Graded", "grade"]
