"""What a check is, and the rules that hold for all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from qualify.evidence import Evidence
from qualify.evidence.events import Event, Verdict


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    reason: str
    events: tuple[int, ...] = ()
    hint: str = ""
    inferred: bool = False  # Nothing was seen to be wrong; something is missing, and blame gave the verdict.
    static: bool = False  # For a check that is static in some runs only.
    standalone: bool = True  # The reason makes sense without saying what is missing.


def finding(verdict: Verdict, reason: str, *events: Event | None, hint: str = "") -> Finding:
    return Finding(verdict, reason, tuple(sorted({event.seq for event in events if event})), hint)


def ok(reason: str, *events: Event | None) -> Finding:
    return finding("ok", reason, *events)


def fail(reason: str, *events: Event | None, hint: str = "") -> Finding:
    return finding("fail", reason, *events, hint=hint)


def unknown(reason: str, *events: Event | None, hint: str = "") -> Finding:
    return finding("unknown", reason, *events, hint=hint)


CheckFunction = Callable[..., Finding]


class Check(NamedTuple):
    function: CheckFunction
    static: bool
    whole: bool


CHECKS: dict[str, Check] = {}


def check(
    check_id: str, *, job: str = "", static: bool = False, whole: bool = False
) -> Callable[[CheckFunction], CheckFunction]:
    """Register a check. An id that ends in `.*` is a family, whose function is also given the rest of the id.

    A `static` failure can't be excused by a system that moved. A `whole` check says that something never happened,
    which only a sealed log can show. With `job`, it stands in for the check of that id in runs of that job.
    """

    def register(function: CheckFunction) -> CheckFunction:
        CHECKS[f"{job}:{check_id}" if job else check_id] = Check(function, static, whole or static)
        return function

    return register


class Graded(NamedTuple):
    id: str
    finding: Finding
    static: bool = False
    graded: bool = True  # False if the check is missing or crashed.


def grade(run: Evidence) -> list[Graded]:
    """Grade the checks that the run planned, and only those."""
    return [_grade(check_id, run) for check_id in run.start.plan]


def _grade(check_id: str, run: Evidence) -> Graded:
    family, _, member = check_id.partition(".")
    exact: Check | None
    if found := CHECKS.get(f"{run.start.job}:*"):
        exact, member = None, check_id
    else:
        exact = CHECKS.get(f"{run.start.job}:{check_id}") or CHECKS.get(check_id)
        found = exact or CHECKS.get(f"{family}.*")
    if found is None:
        return Graded(check_id, unknown("this version of qualify has no such check"), graded=False)
    try:
        result = found.function(run) if exact else found.function(run, member)
    except Exception as error:
        return Graded(check_id, unknown(f"the check crashed: {type(error).__name__}"), graded=False)
    if result.verdict == "ok" and not result.events:
        result = unknown("the check passed without citing any event")
    elif result.verdict == "ok" and found.whole and not run.sealed:
        result = replace(result, verdict="unknown", reason=f"the evidence is not whole; until then, {result.reason}")
    return Graded(check_id, result, found.static or result.static)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """No verdicts at all is no evidence."""
    seen = set(verdicts)
    return "fail" if "fail" in seen else "ok" if seen == {"ok"} else "unknown"
