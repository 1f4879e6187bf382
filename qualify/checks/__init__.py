"""Evidence in, verdicts with cited events out. No I/O and no clock, so any run can be graded again."""

from qualify.checks import command, exchange, parity, run, world
from qualify.checks.core import Finding, Graded, grade

__all__ = ["Finding", "Graded", "command", "exchange", "grade", "parity", "run", "world"]
