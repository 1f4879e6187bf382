"""From the checks to the run's one verdict, its cause and its exit code."""

from dataclasses import replace

from qualify.base.errors import EXIT_BUG, EXIT_CODES, EXIT_CONTAMINATED
from qualify.checks.blame import cut_short, stopping_signal
from qualify.checks.core import GradedCheck
from qualify.checks.finding import Finding, ok, unknown, worst
from qualify.checks.rubric import Record
from qualify.evidence import events as ev


def decide(record: Record, graded: list[GradedCheck]) -> tuple[Finding, int]:
    """Return the finding that decides the run, and its exit code."""
    decision, exit_code = _decide_by_checks(record, graded)
    decision, exit_code = _doubt_stale_build(record, decision, exit_code)
    return _void_if_moved(record, decision, exit_code, graded)


def _decide_by_checks(record: Record, graded: list[GradedCheck]) -> tuple[Finding, int]:
    """Return the decision and exit code that hold if the build was fresh and nothing changed during the run."""
    failures = [result for result in graded if result.finding.verdict == "fail"]
    if cut := cut_short(record):
        seen = f"; it had already failed: {_cause(record, failures).reason}" if failures else ""
        return replace(cut, reason=cut.reason + seen), _exit_code_if_cut_short(record)
    verdict = worst(result.finding.verdict for result in graded)
    if verdict == "ok":
        return ok(record.rubric.passed(record, graded)), 0
    culprits = [result for result in graded if result.finding.verdict == verdict]
    cause = _cause(record, culprits) if culprits else unknown("nothing ran, so nothing was checked")
    return cause, EXIT_CODES[verdict]


def _exit_code_if_cut_short(record: Record) -> int:
    if record.first(ev.Crashed):
        return EXIT_BUG
    if signal := stopping_signal(record):
        return 128 + signal  # As a shell reports it.
    return EXIT_CODES["unknown"]


def _doubt_stale_build(record: Record, decision: Finding, exit_code: int) -> tuple[Finding, int]:
    """Turn a pass on an old build into `unknown`. Any other result stands, and names the build too."""
    if not record.start.stale_builds:
        return decision, exit_code
    notice = f"a stale build was tested: {record.scrub(record.start.stale_builds[0])}"
    if decision.verdict != "ok":
        return replace(decision, reason=f"{decision.reason}; {notice}"), exit_code
    return unknown(notice, record.start, hint="Restart that process, and start a new run."), EXIT_CODES["unknown"]


def _void_if_moved(record: Record, decision: Finding, exit_code: int, graded: list[GradedCheck]) -> tuple[Finding, int]:
    """Void the result if the system changed during the run.

    A static failure stands, since the change could not have caused it. So does a run that was cut short.
    """
    if not (moved := list(map(record.scrub, record.moved))):
        return decision, exit_code
    more = f" and {len(moved) - 3} more" if len(moved) > 3 else ""
    notice = f"CONTAMINATED: {', '.join(moved[:3])}{more} changed during the run"
    if cut_short(record) or any(result.static and result.finding.verdict == "fail" for result in graded):
        return replace(decision, reason=f"{decision.reason}; {notice}"), exit_code
    hint = "Run it again while nothing is being built, edited or restarted."
    return unknown(notice, record.first(ev.RunEnded), hint=hint), EXIT_CONTAMINATED


def _cause(record: Record, culprits: list[GradedCheck]) -> Finding:
    """Return the finding that best explains the verdict of these checks.

    What was seen to be wrong explains more than what is missing. Among the rest, blame tells the story.
    """
    seen = [result for result in culprits if result.finding.verdict == "fail" and not result.finding.inferred]
    if seen:
        return min(seen, key=lambda result: (not result.static, result.finding.events[-1:])).finding
    inferred = [result.finding for result in culprits if result.finding.inferred]
    if inferred and record.blame.standalone:
        return record.blame
    return (inferred or [culprits[0].finding])[0]
