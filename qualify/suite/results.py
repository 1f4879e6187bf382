"""What came of each case of a suite, from the ends of its runs."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Literal

from qualify.base.text import printable
from qualify.campaign.checks import TrialCounts, why_not_started
from qualify.checks import Record, worst
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.report.model import ReportModel
from qualify.suite.coverage import Tested, in_suite_terms, never_tested, suite_ids
from qualify.suite.events import PlannedCase, SuitePlanned

RuleVerdict = Verdict | Literal["untested"]  # The last is a rule that holds, since another case tested it.
RunsByCase = Mapping[str, Sequence[ev.TrialEnded]]


class CaseResult(ReportModel):
    """One of `cases` in the report."""

    id: str
    verdict: Verdict
    directory: str | None  # Of its worst run, within the suite's. None if it never ran.
    cause: str
    rules: dict[str, RuleVerdict]  # By the suite's id for each.
    reasons: dict[str, str]  # Why each rule is not ok. Any other cause is under "".
    ok: int  # Of its runs. One that never started is unknown.
    fail: int
    unknown: int
    pass_rate: float
    committed_usd: float
    command: str  # The one that runs it again.


def runs_by_case(record: Record) -> dict[str, list[ev.TrialEnded]]:
    """Return each case's runs in order, over all of the suite's sittings."""
    runs: dict[str, list[ev.TrialEnded]] = {}
    for run in sorted(record.all(ev.TrialEnded), key=attrgetter("number")):
        runs.setdefault(run.case_id, []).append(run)
    return runs


class SuiteResults:
    """Judges each case of a suite by its own runs, and by what the other cases put to the test."""

    def __init__(self, record: Record, planned: SuitePlanned, runs: RunsByCase) -> None:
        campaign = record.all(ev.CampaignPlanned)[0]
        self.planned = planned
        self.trials = campaign.trials
        self.min_pass_rate = campaign.min_pass_rate
        self._record = record
        self._all_runs = runs
        # A resume runs a spoilt case again, and then only its last run counts.
        self.runs = {case["id"]: runs.get(case["id"], ())[-self.trials :] for case in planned.cases}
        counted = [(case, run) for case in planned.cases for run in self.runs[case["id"]]]
        self.tested = {each for case, run in counted for each in in_suite_terms(case, run.tested)}
        self.gaps = list(dict.fromkeys(gap for case, run in counted for gap in self._gaps(case, run)))
        self.cases = [self._result(case) for case in planned.cases]

    def _gaps(self, case: PlannedCase, run: ev.TrialEnded) -> list[Tested]:
        """Return what neither this run nor any other put to the test."""
        return [each for each in in_suite_terms(case, run.untested) if each not in self.tested]

    def _verdict_of(self, case: PlannedCase, run: ev.TrialEnded) -> Verdict:
        return "ok" if run.is_ok_if_tested and not self._gaps(case, run) else run.verdict

    def _result(self, case: PlannedCase) -> CaseResult:
        runs = self.runs[case["id"]]
        verdicts = Counter(self._verdict_of(case, run) for run in runs)
        counts = TrialCounts(self.trials, verdicts["ok"], verdicts["fail"])
        worst_first = sorted(runs, key=lambda run: ("fail", "unknown", "ok").index(self._verdict_of(case, run)))
        shown = worst_first[0] if runs else None
        if shown and self._verdict_of(case, shown) != "ok":
            reasons = self._reasons(case, shown)
            cause = next(iter(reasons.values())) if shown.is_ok_if_tested else shown.cause
        elif len(runs) < self.trials:
            cause = printable(case.get("not_run") or why_not_started(self._record))
            reasons = {"": cause}
        else:
            cause = "every rule held"
            reasons = {}
        verdict = _by_the_bounds(counts, self.min_pass_rate)
        if verdict == "unknown" and not reasons:
            cause = f"its trials are too few to show a pass rate of {self.min_pass_rate:g}"
            reasons = {"": cause}
        command = f"{shlex.join(['qualify', 'scenario', case['file'], '--case', case['id']])} {self.planned.flags}"
        return CaseResult(
            id=case["id"],
            verdict=verdict,
            directory=(shown.folder or None) if shown else None,
            cause=cause,
            rules=self._rule_verdicts(case),
            reasons=reasons,
            ok=counts.ok,
            fail=counts.fail,
            unknown=counts.unknown,
            pass_rate=counts.ok / self.trials,
            committed_usd=sum(run.committed_nanousd for run in self._all_runs.get(case["id"], ())) / 1e9,
            command=printable(command.strip()),
        )

    def _reasons(self, case: PlannedCase, run: ev.TrialEnded) -> dict[str, str]:
        """Say why a run did not pass, by the suite's id for each rule."""
        rules = suite_ids(case)
        reasons = {rules.get(check_id, ""): reason for check_id, reason in run.reasons.items()}
        for gap in self._gaps(case, run) if run.is_ok_if_tested else ():
            reasons[gap.check if gap.check in self.planned.rules else ""] = never_tested(gap, self.planned.rules)
        return reasons or {"": run.cause}

    def _rule_verdicts(self, case: PlannedCase) -> dict[str, RuleVerdict]:
        """Return each rule's worst verdict in the case's runs."""
        seen: dict[str, list[Verdict]] = {rule: [] for rule in case["rules"]}
        for run in self.runs[case["id"]]:
            with_gaps = {gap.check for gap in self._gaps(case, run)}
            for own_id, rule in suite_ids(case).items():
                if own_id not in run.untested or rule in with_gaps:
                    seen[rule].append(run.rules.get(own_id, "unknown"))
        has_run = bool(self.runs[case["id"]])
        return {rule: "untested" if has_run and not verdicts else worst(verdicts) for rule, verdicts in seen.items()}


def _by_the_bounds(counts: TrialCounts, min_pass_rate: float | None) -> Verdict:
    """Judge one case's runs as a campaign's trials are judged."""
    if min_pass_rate is None:
        has_passed, has_failed = counts.ok == counts.planned, counts.fail > 0
    else:
        has_passed, has_failed = counts.lower_bound >= min_pass_rate, counts.upper_bound < min_pass_rate
    if has_passed:
        return "ok"
    return "fail" if has_failed else "unknown"
