"""Grading a suite from what its cases came to."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from qualify.base.text import count
from qualify.checks import Finding, Record, check, ok, unknown, worst
from qualify.checks.finding import finding
from qualify.suite.coverage import Tested, never_tested
from qualify.suite.events import SuitePlanned
from qualify.suite.results import CaseResult, SuiteResults, runs_by_case

_RESUME = "Put that right, then add --resume --directory DIR to run the cases that are left."

_results: WeakKeyDictionary[Record, SuiteResults] = WeakKeyDictionary()


def suite_results(record: Record) -> SuiteResults | None:
    """Return what the cases came to, or None if none was planned. It is worked out once."""
    if record not in _results and (planned := record.first(SuitePlanned)):
        _results[record] = SuiteResults(record, planned, runs_by_case(record))
    return _results.get(record)


def _hint_for(gap: Tested) -> str:
    if gap.is_a_swap:
        return "Give --swap-model a model that the crew asks for. The table of models names those."
    return "Add a case that puts it to the test, or run the whole suite if --case left one out."


def tally(cases: Sequence[CaseResult]) -> str:
    seen = Counter(case.verdict for case in cases)
    return f"{seen['ok']:,} of {count(len(cases), 'case')} ok, {seen['fail']:,} fail, {seen['unknown']:,} unknown"


@check("cases.passed")
def every_case_passed(record: Record) -> Finding:
    """Check that each case passed. With --min-pass-rate, each one's own trials must clear it."""
    results = suite_results(record)
    return judge_cases(results) if results else unknown("no case was planned")


def judge_cases(results: SuiteResults) -> Finding:
    """Count the cases, and name the first of the worst."""
    verdict = worst(case.verdict for case in results.cases)
    if verdict == "ok":
        return ok(tally(results.cases), results.planned)
    first, planned = next(
        each for each in zip(results.cases, results.planned.cases, strict=True) if each[0].verdict == verdict
    )
    runs = results.runs[first.id]
    if "not_run" in planned:
        hint = "Add --live-after-drift and --record to pay only for what has no tape."
    elif verdict == "unknown" and (len(runs) < results.trials or runs[-1].is_spoilt):
        hint = _RESUME
    elif verdict == "unknown" and results.gaps:
        hint = _hint_for(results.gaps[0])
    else:
        hint = f"Look at it with: qualify report DIR/{first.directory} --timeline" if first.directory else ""
    cited = next((run for run in runs if run.folder == first.directory), results.planned)
    return finding(verdict, f"{tally(results.cases)}; {first.id}: {first.cause}", cited, hint=hint)


@check("rules.tested", routine=True)
def every_rule_was_tested(record: Record) -> Finding:
    """Check that some case put each rule, stub and swap to the test."""
    results = suite_results(record)
    if results is None or not any(results.runs.values()):
        return unknown("no case ran")
    if results.gaps:
        gap = results.gaps[0]
        return unknown(never_tested(gap, results.planned.rules), results.planned, hint=_hint_for(gap))
    judged = {rule for case in results.cases for rule, verdict in case.rules.items() if verdict in ("ok", "fail")}
    tested = {each.check for each in results.tested}
    if missed := next((rule for rule in results.planned.rules if rule not in judged | tested), None):
        return unknown(f"no case gave {missed} ({results.planned.rules[missed]}) a verdict", results.planned)
    return ok("some case put each rule to the test", results.planned)
