"""Comparing two runs of a suite, case by case."""

from statistics import fmean
from typing import NamedTuple

from qualify.base import stats
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count, one_line
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.suite.events import SuitePlanned
from qualify.suite.results import CaseResult


class _Pair(NamedTuple):
    """What one case came to in A and in B."""

    a: CaseResult
    b: CaseResult

    @property
    def least_gain(self) -> float:
        """B's pass rate less A's, if every unknown run went against B."""
        return self.b.pass_rate - _best_rate(self.a)

    @property
    def most_gain(self) -> float:
        return _best_rate(self.b) - self.a.pass_rate

    def described(self) -> Json:
        worse = self.b if self.b.pass_rate < self.a.pass_rate or not self.a.reasons else self.a
        return {"id": self.a.id, "a": self.a.pass_rate, "b": self.b.pass_rate, "cause": worse.cause}


def _runs(case: CaseResult) -> int:
    return case.ok + case.fail + case.unknown


def _best_rate(case: CaseResult) -> float:
    return (case.ok + case.unknown) / _runs(case)


def compare_suites(a: Report, b: Report, record_a: Record, record_b: Record) -> Json:
    """Name the cases that got worse or better, and test whether that is more than chance."""
    for flag in ("--inject", "--ignore"):
        if len({record.all(ev.CampaignPlanned)[0].settings.get(flag) for record in (record_a, record_b)}) > 1:
            raise UsageError(f"these are not comparable: they differ in {flag}")
    tasks_a, tasks_b = (
        {case["id"]: case["definition"] for case in each.all(SuitePlanned)[0].cases} for each in (record_a, record_b)
    )
    of_b = {case.id: case for case in b.cases}
    pairs = [_Pair(case, of_b[case.id]) for case in a.cases if tasks_a[case.id] == tasks_b.get(case.id)]
    if not pairs:
        raise UsageError("these are not comparable: no case has the same id, task and rules in both")
    unpaired = [case_id for case_id in tasks_a | tasks_b if tasks_a.get(case_id) != tasks_b.get(case_id)]

    better = [pair for pair in pairs if pair.least_gain > 0]
    worse = [pair for pair in pairs if pair.most_gain < 0]
    undecided = [pair for pair in pairs if pair.least_gain <= 0 <= pair.most_gain and pair.least_gain < pair.most_gain]
    difference = fmean(pair.b.pass_rate - pair.a.pass_rate for pair in pairs)
    # A difference is shown only if it stands when every unknown run goes against it.
    if difference > 0:
        wins, losses = len(better), sum(pair.least_gain < 0 for pair in pairs)
    else:
        wins, losses = len(worse), sum(pair.most_gain > 0 for pair in pairs)
    p_value = stats.sign_test(wins, losses) if wins > losses else 1.0
    leader = "B" if difference > 0 else "A"
    low = stats.paired_interval([pair.least_gain for pair in pairs])[0]
    high = stats.paired_interval([pair.most_gain for pair in pairs])[1]

    sides = [_side([pair.a for pair in pairs]), _side([pair.b for pair in pairs])]
    notes = ["Unknown runs are counted against the difference."] if undecided else []
    if unpaired:
        notes.append(f"Left out, as new, gone or changed: {count(len(unpaired), 'case')}, such as {unpaired[0]}.")
    changed = [(case, of_b[case.id]) for case in a.cases if case.id in of_b and tasks_a[case.id] != tasks_b[case.id]]
    moves = [f"{old.id} went from {old.verdict} to {new.verdict}" for old, new in changed if old.verdict != new.verdict]
    if moves:
        notes.append(f"Of those whose cells or rules changed, {one_line('; '.join(moves))}.")
    return {
        "kind": "suites",
        "a": sides[0],
        "b": sides[1],
        "better": leader if p_value < stats.ALPHA and difference else None,
        "difference": difference,
        "interval": [low, high],
        "p_value": p_value,
        "test": "exact sign test on paired cases",
        "extra_cost_usd": sides[1]["cost_usd"] - sides[0]["cost_usd"],
        "cost_per": "run of all cases",
        "worse_cases": [pair.described() for pair in worse],
        "better_cases": [pair.described() for pair in better],
        "undecided_cases": [pair.described() for pair in undecided],
        "unpaired_cases": unpaired,
        "replications": [],
        "single_replication": True,
        "notes": notes,
    }


def _side(cases: list[CaseResult]) -> Json:
    return {
        "cases": len(cases),
        "unknown": sum(case.verdict == "unknown" for case in cases),
        "rate": fmean(case.pass_rate for case in cases),
        "cost_usd": sum(case.committed_usd / _runs(case) for case in cases),
    }
