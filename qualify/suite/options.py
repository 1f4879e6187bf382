"""The flag for choosing a suite's cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class SuiteOptions:
    """Which of a suite's cases to run."""

    case: Sequence[str] = flag((), "Run only the cases whose ids fit this.", "GLOB")
