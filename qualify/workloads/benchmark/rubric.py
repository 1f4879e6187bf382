"""How a benchmark run is judged."""

from pathlib import Path

from qualify.base.text import count
from qualify.checks import Finding, Record, check, ok
from qualify.checks.static import STATIC
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.workloads.benchmark.filing import file_run
from qualify.workloads.stage.assertions import assertion_holds
from qualify.workloads.stage.attribution import Attribution
from qualify.workloads.stage.rubric import WorldRubric


@check("items.graded")
def every_item_was_graded(run: Record) -> Finding:
    """A score over the items that happened to be served would flatter or wrong the target."""
    planned, attribution = run.first(ev.BenchmarkPlanned), Attribution(run)
    if planned is None:
        return run.absent("no item was asked")
    outcomes = [attribution.outcome(run.first(ev.ItemEnded, item=item)) for item in planned.items]
    if missing := outcomes.count("unknown"):
        return run.absent(f"{missing} of {count(len(outcomes), 'item')} could not be graded")
    return ok(f"{outcomes.count('correct')} of {count(len(outcomes), 'item')} correct", planned)


class BenchmarkRubric(WorldRubric):
    name = "benchmark"
    success = "every item was asked and graded, within every limit"
    scope = "The verdict says that the score can be trusted, not that it is good. One run is one replication."
    checks = (every_item_was_graded, *STATIC, assertion_holds)

    def file_results(self, ledger: Path, report: Report, run: Record) -> None:
        if planned := run.first(ev.BenchmarkPlanned):
            file_run(ledger, report, run, planned)
