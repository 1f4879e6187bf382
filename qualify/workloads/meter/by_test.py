"""Which test of a session made each call, and what each spent."""

from bisect import bisect_right
from collections import defaultdict

from qualify.checks import Record
from qualify.evidence import Attempt
from qualify.report.model import TestSpending
from qualify.report.spending import by_model, model_totals
from qualify.workloads.meter.events import TestsRan

OUTSIDE = "(outside any test)"
_ROUNDING_S = 0.0005  # Of a call's wait.


def attempts_by_test(record: Record) -> dict[str, list[Attempt]]:
    """A call belongs to the test that its worker was running when it came, fixtures included."""
    spans = {tests.worker: sorted(tests.spans) for tests in record.all(TestsRan)}
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in record.attempts:
        call = attempt.admitted
        own, came_t = spans.get(call.label or "", []), call.t - call.waited_s
        index = bisect_right(own, came_t + _ROUNDING_S, key=lambda span: span[0]) - 1
        attempts[own[index][2] if index >= 0 and came_t <= own[index][1] + _ROUNDING_S else OUTSIDE].append(attempt)
    return attempts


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
