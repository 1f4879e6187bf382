"""Which test of a session made each call, and what each spent."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from qualify.base.jsonio import Json
from qualify.checks import GradedCheck, Record
from qualify.evidence import Attempt
from qualify.report.model import ModelSpending, Report, ReportModel
from qualify.report.parts import ReportPart, TextTable
from qualify.report.spending import by_model, model_totals
from qualify.report.wording import TOKEN_COLUMNS, token_cells
from qualify.workloads.meter.events import TestsRan

OUTSIDE = "(outside any test)"
_ROUNDING_S = 0.0005  # A call's wait is recorded to the millisecond.


class TestSpending(ReportModel):
    """One of `tests` in the report: what one test's calls cost."""

    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    committed_usd: float
    models: list[ModelSpending]


class TestsPart(ReportPart):
    """Shows what each test of a session spent."""

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        return {"tests": spending_by_test(record)}

    def spending_tables(self, report: Report, most: int) -> Iterator[TextTable]:
        if tests := sorted(report.tests or [], key=lambda test: -test.committed_usd):
            yield TextTable.of(("test", *TOKEN_COLUMNS, "models"), list(map(_row, tests)), most)


def _row(test: TestSpending) -> list[str]:
    amounts = token_cells(test.calls, test.input_tokens, test.output_tokens, test.committed_usd)
    return [test.name, *amounts, ", ".join(row.model for row in test.models)]


def attempts_by_test(record: Record) -> dict[str, list[Attempt]]:
    """Group a session's attempts by the id of their test.

    A call belongs to the test that its worker was running when it came, fixtures included.
    """
    spans = {tests.worker: sorted(tests.spans) for tests in record.all(TestsRan)}
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in record.attempts:
        call = attempt.admitted
        test = _test_at(spans.get(call.label or "", []), call.t - call.waited_s)
        attempts[test].append(attempt)
    return attempts


def _test_at(spans: list[tuple[float, float, str]], t: float) -> str:
    """Return the test that a worker was running at this time, given its tests' spans in order."""
    begun = bisect_right(spans, t + _ROUNDING_S, key=lambda span: span[0])
    if not begun:
        return OUTSIDE
    _, end, test = spans[begun - 1]
    return test if t <= end + _ROUNDING_S else OUTSIDE


def spending_by_test(record: Record) -> list[TestSpending]:
    return [_spending(record, test, made) for test, made in attempts_by_test(record).items()]


def _spending(record: Record, test: str, attempts: list[Attempt]) -> TestSpending:
    models = by_model(record, model_totals(attempts))
    return TestSpending(
        name=record.scrub(test),
        calls=len(attempts),
        input_tokens=sum(model.input_tokens for model in models),
        output_tokens=sum(model.output_tokens for model in models),
        committed_usd=sum(attempt.committed_nanousd for attempt in attempts) / 1e9,
        models=models,
    )
