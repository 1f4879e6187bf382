"""A suite's part of the report: its cases against its rules, and its failures by rule."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.base.text import count
from qualify.campaign.summary import without_numbers
from qualify.checks import GradedCheck, Record
from qualify.evidence.events.core import Verdict
from qualify.report.model import Report, ReportModel
from qualify.report.parts import Coloured, ReportPart, TerminalBlock, TextTable
from qualify.suite.checks import suite_results, tally
from qualify.suite.results import CaseResult, SuiteResults

MOST_ROWS = 500  # Of the page's grid. Each has a page of its own.
MOST_COLUMNS = 60
_MOST_GROUPS = 10  # In the terminal.
_MOST_OF_A_GROUP = 5
_MOST_DIFFERENCES = 3
_WORST_FIRST = ("fail", "unknown", "ok")


class SuiteRule(ReportModel):
    """One rule of a suite, with how many cases gave it each verdict."""

    id: str
    title: str
    ok: int
    fail: int
    unknown: int
    untested: int


class SuiteSummary(ReportModel):
    """`suite` in the report."""

    ok: int
    fail: int
    unknown: int
    trials: int  # Of each case.
    min_pass_rate: float | None
    passed_every_time: float  # The share of the cases.
    rules: list[SuiteRule]


class Trouble(NamedTuple):
    """The cases that one rule, or one other cause, kept from passing."""

    verdict: Verdict
    rule: str  # Empty for another cause.
    title: str
    cases: list[CaseResult]


class CasesPart(ReportPart):
    """Shows each case's verdict, and groups those that did not pass."""

    html = "suite/cases.html"
    markdown = "suite/cases.md"

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        results = suite_results(record)
        return case_fields(results, results.cases) if results else {}

    def terminal(self, report: Report) -> Iterator[TerminalBlock]:
        if not report.cases:
            return
        yield from self.rule_table(report, 40)
        if report.suite.trials > 1:
            yield from self.rate_table(report, 40)
            yield self.every_time(report)
        troubles = self.troubles(report)
        for trouble in troubles[:_MOST_GROUPS]:
            lines = [f" in {count(len(trouble.cases), 'case')}: {trouble.title}"]
            if trouble.rule:
                lines += [f"  {case.id}: {self.reason(case, trouble)}" for case in trouble.cases[:_MOST_OF_A_GROUP]]
                if len(trouble.cases) > _MOST_OF_A_GROUP:
                    lines.append(f"  and {len(trouble.cases) - _MOST_OF_A_GROUP:,} more")
            else:
                lines.append(f"  {self.names(trouble.cases)}")
            lines.append(f"  Run it again: {trouble.cases[0].command}")
            yield Coloured(trouble.verdict, trouble.verdict, "\n".join(lines))
        if len(troubles) > _MOST_GROUPS:
            yield f"{count(len(troubles) - _MOST_GROUPS, 'more cause')}, in the report."

    def private_lines(self, report: Report) -> Iterator[Coloured]:
        """Yield the values or the drift that broke the first case of each of the first few groups."""
        firsts = {each.cases[0].id: each.cases[0] for each in self.troubles(report)}
        for case in list(firsts.values())[:_MOST_DIFFERENCES]:
            folder = Path(report.directory, case.directory or "", "private")
            text = _text_of(folder / "drift.txt") or _text_of(folder / "differences.txt")
            for line in f"{case.id}\n{text}".split("\n") if text else ():
                is_a_title = line.startswith("rule.")  # With the case's own number, and not the suite's.
                shown = f"  {line.partition(': ')[2]}" if is_a_title else line
                yield Coloured(shown, {"  -": "ok", "  +": "fail"}.get(line[:3], ""))

    def junit_cases(self, report: Report) -> Iterator[tuple[str, Verdict, str]]:
        return ((case.id, case.verdict, case.cause) for case in report.cases or ())

    def history_checks(self, report: Report) -> Iterator[tuple[str, Verdict]]:
        return ((f"case.{case.id}", case.verdict) for case in report.cases or ())

    def run_to_read(self, report: Report) -> str | None:
        return next((trouble.cases[0].directory for trouble in self.troubles(report)), None)

    def linked_runs(self, report: Report) -> Iterator[str]:
        linked = [*self.rows(report), *(trouble.cases[0] for trouble in self.troubles(report)[:_MOST_GROUPS])]
        return iter(dict.fromkeys(case.directory for case in linked if case.directory))

    def tally(self, report: Report) -> str:
        return tally(report.cases)

    def rows(self, report: Report) -> list[CaseResult]:
        """Return the cases that the page's grid shows, the worst first."""
        return sorted(report.cases or (), key=lambda case: _WORST_FIRST.index(case.verdict))[:MOST_ROWS]

    def columns(self, report: Report) -> list[SuiteRule]:
        """Return the rules that the page's grid shows. If they are too many, it keeps those that went wrong most."""
        kept = {rule.id for rule in _worst_first(report.suite.rules)[:MOST_COLUMNS]}
        return [rule for rule in report.suite.rules if rule.id in kept]

    def rule_table(self, report: Report, most: int) -> Iterator[TextTable]:
        rules = report.suite.rules if len(report.suite.rules) <= most else _worst_first(report.suite.rules)
        rows = [[each.id, *map(str, (each.ok, each.fail, each.unknown, each.untested)), each.title] for each in rules]
        yield TextTable.of(("rule", "ok", "fail", "unknown", "untested", ""), rows, most)

    def rate_table(self, report: Report, most: int) -> Iterator[TextTable]:
        """Yield each case's pass rate, the lowest first."""
        cases = sorted(report.cases, key=lambda case: case.pass_rate)
        rows = [[each.id, f"{each.pass_rate:.3f}", *map(str, (each.ok, each.fail, each.unknown))] for each in cases]
        yield TextTable.of(("case", "pass rate", "ok", "fail", "unknown"), rows, most)

    def every_time(self, report: Report) -> str:
        suite = report.suite
        passed = sum(case.ok == suite.trials for case in report.cases)
        share = f"{passed:,} of {count(len(report.cases), 'case')} ({suite.passed_every_time:.0%})"
        return f"{share} passed all {suite.trials} trials"

    def troubles(self, report: Report) -> list[Trouble]:
        """Group the cases that did not pass. Failures come first, and then the largest groups."""
        titles = {rule.id: f"{rule.id}, {rule.title}" for rule in report.suite.rules} if report.suite else {}
        groups: dict[tuple[Verdict, str], Trouble] = {}
        for case in report.cases or ():
            for rule, reason in case.reasons.items() if case.verdict != "ok" else ():
                verdict: Verdict = "unknown" if case.rules.get(rule) == "unknown" else case.verdict
                new = Trouble(verdict, rule, titles.get(rule, reason), [])
                groups.setdefault((verdict, rule or without_numbers(reason)), new).cases.append(case)
        return sorted(groups.values(), key=lambda trouble: (trouble.verdict, -len(trouble.cases)))

    def reason(self, case: CaseResult, trouble: Trouble) -> str:
        """Return why a case is in a group, without the rule's name, which the group has."""
        return case.reasons[trouble.rule].removeprefix(f"{trouble.title.partition(', ')[2]}: ")

    def names(self, cases: Sequence[CaseResult], most: int = 8) -> str:
        named = ", ".join(case.id for case in cases[:most])
        return f"{named} and {len(cases) - most:,} more" if len(cases) > most else named


def _text_of(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8")
    return ""


def _worst_first(rules: Sequence[SuiteRule]) -> list[SuiteRule]:
    return sorted(rules, key=lambda rule: (-rule.fail, -rule.unknown))


def case_fields(results: SuiteResults, cases: Sequence[CaseResult]) -> Json:
    """Return `cases` and `suite` for the report."""
    verdicts = Counter(case.verdict for case in cases)
    by_rule = Counter(each for case in cases for each in case.rules.items())
    rules = [
        SuiteRule(id=rule, title=title, **{name: by_rule[rule, name] for name in ("ok", "fail", "unknown", "untested")})
        for rule, title in results.planned.rules.items()
    ]
    summary = SuiteSummary(
        ok=verdicts["ok"],
        fail=verdicts["fail"],
        unknown=verdicts["unknown"],
        trials=results.trials,
        min_pass_rate=results.min_pass_rate,
        passed_every_time=sum(case.ok == results.trials for case in cases) / len(cases),
        rules=rules,
    )
    return {"cases": list(cases), "suite": summary}
