"""How a benchmark run is judged."""

from pathlib import Path

from qualify.base.text import count
from qualify.checks import Finding, GradedCheck, Record, check, fail, ok
from qualify.checks.static import STATIC
from qualify.ledger.work import ItemOutcome
from qualify.report.model import Report
from qualify.workloads.benchmark.events import BenchmarkPlanned, ItemEnded, ScoreRequired
from qualify.workloads.benchmark.filing import MIN_SCORE_CHECK, file_run
from qualify.workloads.benchmark.outcomes import item_outcome
from qualify.workloads.hosted.assertions import assertion_holds
from qualify.workloads.hosted.attribution import Attribution
from qualify.workloads.hosted.rubric import WorldRubric


def _outcomes(record: Record, planned: BenchmarkPlanned) -> list[ItemOutcome]:
    attribution = Attribution(record)
    return [item_outcome(attribution, record.first(ItemEnded, item=item)) for item in planned.items]


def _score_in_words(outcomes: list[ItemOutcome]) -> str:
    return f"{outcomes.count('correct')} of {count(len(outcomes), 'item')} correct"


@check("items.graded")
def every_item_was_graded(record: Record) -> Finding:
    """Check that no item's outcome is unknown. A score over the rest would flatter or wrong the target."""
    planned = record.first(BenchmarkPlanned)
    if planned is None:
        return record.absent("no item was asked")
    outcomes = _outcomes(record, planned)
    if missing := outcomes.count("unknown"):
        return record.absent(f"{missing} of {count(len(outcomes), 'item')} could not be graded")
    return ok(_score_in_words(outcomes), planned)


@check(MIN_SCORE_CHECK)
def the_score_is_high_enough(record: Record) -> Finding:
    """Check the score against `--min-score`.

    Items that were not graded count neither way: it passes or fails only if it would whatever they came to.
    """
    planned, required = record.first(BenchmarkPlanned), record.first(ScoreRequired)
    if planned is None or required is None or required.min_score is None:
        return record.absent("no item was asked")
    outcomes = _outcomes(record, planned)
    correct, ungraded = outcomes.count("correct"), outcomes.count("unknown")
    minimum = f"--min-score {required.min_score:g}"
    if correct / len(outcomes) >= required.min_score:
        return ok(f"{_score_in_words(outcomes)}, which meets {minimum}", planned, required)
    if (correct + ungraded) / len(outcomes) >= required.min_score:
        return record.absent(f"{minimum} is met only if enough of {count(ungraded, 'ungraded item')} are correct")
    hint = f"Read the answers with: qualify benchmark result {record.start.run_id} --items --include-content"
    return fail(f"{_score_in_words(outcomes)}, which is below {minimum}", planned, required, hint=hint)


def unjudged_score(record: Record) -> str | None:
    """Return the caveat for a run in which any score would have passed, or None if a score was required."""
    planned, required = record.first(BenchmarkPlanned), record.first(ScoreRequired)
    if planned is None or required is None or required.min_score is not None:
        return None
    return f"{_score_in_words(_outcomes(record, planned))}, and no score was required (--min-score sets one)"


class BenchmarkRubric(WorldRubric):
    """Judges whether a benchmark's score can be trusted, and files its outcomes in the ledger."""

    name = "benchmark"
    success = "every item was asked and graded, within every limit"
    scope = "The verdict says that the score can be trusted, not that it is good. One run is one replication."
    checks = (every_item_was_graded, the_score_is_high_enough, *STATIC, assertion_holds)

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        met = next((result.finding.reason for result in graded if result.id == MIN_SCORE_CHECK), None)
        score = met or unjudged_score(record)
        return f"{self.success}; {score}" if score else self.success

    def scope_of(self, record: Record) -> str:
        if MIN_SCORE_CHECK in record.start.plan:
            return "The verdict holds the score to --min-score. One run is one replication."
        return self.scope

    def file_results(self, ledger: Path, report: Report, record: Record) -> None:
        if planned := record.first(BenchmarkPlanned):
            file_run(ledger, report, record, planned)
