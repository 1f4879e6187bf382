"""A suite's cases as pytest's tests. Each runs alone, and tells the session what it put to the test."""

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from qualify.base.errors import UsageError
from qualify.base.jsonio import digest
from qualify.report.model import Report
from qualify.suite.coverage import Tested, in_suite_terms, never_tested
from qualify.suite.events import PlannedCase
from qualify.suite.finding import WrittenCase, find_cases
from qualify.suite.numbering import SuiteNumbering


class CaseTest(NamedTuple):
    """One case, with what its test must know of the whole suite."""

    written: WrittenCase
    planned: PlannedCase
    suite: str  # Tells its suite from the session's others.
    size: int  # The suite's number of cases.
    titles: dict[str, str]

    def coverage(self, report: Report) -> str:
        """Return what a run of it tested and left untested, as text that can pass between processes."""
        tested = list(in_suite_terms(self.planned, report.coverage.tested))
        gaps = [(gap, never_tested(gap, self.titles)) for gap in in_suite_terms(self.planned, report.coverage.untested)]
        return json.dumps([self.suite, self.size, self.planned["id"], tested, gaps])


def cases_as_tests(paths: Sequence[Path]) -> list[CaseTest]:
    """Read and check every case. Raises UsageError."""
    if not paths:
        raise UsageError("qualify_cases takes a scenario file or a folder")
    cases = find_cases(paths, warnings.warn)
    numbering = SuiteNumbering(cases)
    planned = [numbering.planned(case, case.scenario()) for case in cases]
    suite, titles = digest(list(map(str, paths)))[:12], numbering.titles
    return [CaseTest(case, each, suite, len(cases), titles) for case, each in zip(cases, planned, strict=True)]


def gaps_in(coverages: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield a sentence for each thing that no case put to the test, and whether all of its suite's cases ran."""
    ran: dict[str, set[str]] = {}
    tested: set[tuple[str, Tested]] = set()
    gaps: dict[tuple[str, Tested], tuple[str, int]] = {}
    for suite, size, case_id, own_tested, own_gaps in map(json.loads, coverages):
        ran.setdefault(suite, set()).add(case_id)
        tested |= {(suite, Tested(*each)) for each in own_tested}
        gaps |= {(suite, Tested(*gap)): (sentence, size) for gap, sentence in own_gaps}
    for (suite, gap), (sentence, size) in gaps.items():
        if (suite, gap) not in tested:
            yield sentence, len(ran[suite]) == size
