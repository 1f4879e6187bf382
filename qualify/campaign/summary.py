"""A campaign's part of the report."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from qualify.base import stats
from qualify.base.jsonio import Json
from qualify.base.text import count, dollars
from qualify.campaign.checks import TrialCounts, count_trials, rounded_down, trials_to_settle, why_not_started
from qualify.checks import GradedCheck, Record
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.report.model import Report, ReportModel
from qualify.report.parts import ReportPart, Rows, TerminalBlock, TextTable

MOST_LINKED = 5  # Trials, for each cause.
BINS = 20
_PASS_K = (1, 2, 5, 10, 20)
_NUMBERS_BUT_STATUSES = re.compile(r"(HTTP \d+)|[\w.]*\d[\w.]*")  # Any word with a digit. Group 1 is a status.


class Distribution(ReportModel):
    """How a number was spread over the trials."""

    p50: float
    p90: float
    p99: float
    max: float
    histogram: list[int]  # Equal bins from zero to `max`.


class Cause(ReportModel):
    """Trials that did not pass, and for the same reason."""

    verdict: Verdict
    cause: str
    count: int
    trials: list[str]  # The folders of the first few.


class RuleRate(ReportModel):
    """How often one of the user's rules held."""

    id: str
    title: str
    ok: int
    fail: int
    unknown: int
    pass_rate: float
    lower_bound: float


class Trials(ReportModel):
    """`trials` in the report: what a campaign's trials came to."""

    planned: int
    ok: int
    fail: int
    unknown: int
    pass_rate: float
    lower_bound: float
    upper_bound: float
    min_pass_rate: float | None
    trials_to_settle: int | None  # About how many trials in all would decide on `min_pass_rate`.
    pass_k: dict[str, float]  # For several k, the chance that k trials in a row all pass.
    latency_s: Distribution | None
    cost_usd: Distribution | None
    failed_calls: int
    causes: list[Cause]
    rules: list[RuleRate] = []


class TrialsPart(ReportPart):
    """Shows a campaign's pass rate, each rule's, and its failures by cause."""

    html = "campaign/trials.html"
    markdown = "campaign/trials.md"

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        return {"trials": summarise_trials(record)}

    def terminal(self, report: Report) -> Iterator[TerminalBlock]:
        if trials := report.trials:
            yield "\n".join(self.lines(trials))
            yield Rows([(c.count, c.verdict, c.trials[0] if c.trials else "", c.cause) for c in trials.causes[:10]])
            yield from self.tables(report, 40)

    def run_to_read(self, report: Report) -> str | None:
        return next(self.linked_runs(report), None)

    def linked_runs(self, report: Report) -> Iterator[str]:
        """Yield one trial's folder for each of the commonest causes. The report's page links to them."""
        if trials := report.trials:
            yield from (cause.trials[0] for cause in trials.causes[:20] if cause.trials)

    def tables(self, report: Report, most: int) -> Iterator[TextTable]:
        """Yield the table of each rule's rate, if the trials have rules."""
        if report.trials and report.trials.rules:
            head = ("rule", "pass rate", "at least", "ok", "fail", "unknown", "")
            yield TextTable.of(head, list(map(_rate_row, report.trials.rules)), most)

    def lines(self, trials: Trials) -> Iterator[str]:
        """Yield the campaign's figures, a line for each."""
        yield f"{trials.ok} ok, {trials.fail} fail, {trials.unknown} unknown of {trials.planned}"
        bounds = f"between {trials.lower_bound:.4f} and {trials.upper_bound:.4f} (each exact, one-sided, 95%)"
        yield f"pass rate {trials.pass_rate:.4f}, {bounds}"
        yield ", ".join(f"pass^{k} {chance:.3f}" for k, chance in trials.pass_k.items())
        time = trials.latency_s
        cost = trials.cost_usd
        if time and cost:
            yield f"latency: median {time.p50:.2f} s, p90 {time.p90:.2f} s, p99 {time.p99:.2f} s"
            yield f"cost: median {dollars(cost.p50)}, p90 {dollars(cost.p90)}, p99 {dollars(cost.p99)}"
        if trials.failed_calls:
            yield f"{count(trials.failed_calls, 'attempt')} did not complete"


def _rate_row(rate: RuleRate) -> list[str]:
    counts = map(str, (rate.ok, rate.fail, rate.unknown))
    return [rate.id, f"{rate.pass_rate:.3f}", f"{rounded_down(rate.lower_bound):.3f}", *counts, rate.title]


def summarise_trials(record: Record) -> Trials | None:
    """Return the report's `trials`, or None if the campaign ended before it planned any."""
    planned = record.first(ev.CampaignPlanned)
    if planned is None:
        return None
    seen = count_trials(record)
    ended = sorted(record.all(ev.TrialEnded), key=lambda trial: trial.number)
    measured = [trial for trial in ended if trial.verdict != "unknown"]
    return Trials(
        planned=seen.planned,
        ok=seen.ok,
        fail=seen.fail,
        unknown=seen.unknown,
        pass_rate=seen.ok / seen.planned,
        lower_bound=seen.lower_bound,
        upper_bound=seen.upper_bound,
        min_pass_rate=planned.min_pass_rate,
        trials_to_settle=trials_to_settle(seen, planned.min_pass_rate) if planned.min_pass_rate else None,
        pass_k={str(k): stats.pass_power(seen.ok, seen.planned, k) for k in _PASS_K if k <= seen.planned},
        latency_s=_distribution([trial.duration_s for trial in measured]),
        cost_usd=_distribution([trial.committed_nanousd / 1e9 for trial in measured]),
        failed_calls=sum(trial.attempts - trial.completed_calls for trial in ended),
        causes=_causes(record, ended, seen.planned),
        rules=[_rule_rate(rule, title, ended, seen.planned) for rule, title in planned.rules.items()],
    )


def _rule_rate(rule: str, title: str, ended: Sequence[ev.TrialEnded], planned: int) -> RuleRate:
    verdicts = Counter(trial.rules.get(rule) for trial in ended)
    seen = TrialCounts(planned, verdicts["ok"], verdicts["fail"])
    counts = {"ok": seen.ok, "fail": seen.fail, "unknown": seen.unknown}
    return RuleRate(id=rule, title=title, pass_rate=seen.ok / planned, lower_bound=seen.lower_bound, **counts)


def _distribution(values: list[float]) -> Distribution | None:
    if not values:
        return None
    values.sort()
    bins = [0] * BINS
    width = values[-1] / BINS or 1
    for value in values:
        bins[min(BINS - 1, int(value / width))] += 1
    p50, p90, p99 = (stats.percentile(values, percent) for percent in (50, 90, 99))
    return Distribution(p50=p50, p90=p90, p99=p99, max=values[-1], histogram=bins)


def without_numbers(cause: str) -> str:
    """Return what like causes have in common. They differ in their numbers and ids, but not in a status code."""
    return _NUMBERS_BUT_STATUSES.sub(r"\1", cause)


def _causes(record: Record, ended: Sequence[ev.TrialEnded], planned: int) -> list[Cause]:
    """Group the trials that did not pass by cause, failures first and then the commonest."""
    groups: dict[tuple[ev.Verdict, str], list[ev.TrialEnded]] = defaultdict(list)
    for trial in ended:
        if trial.verdict != "ok":
            groups[trial.verdict, without_numbers(trial.cause)].append(trial)
    causes = [
        Cause(verdict=verdict, cause=group[0].cause, count=len(group), trials=_first_folders(group))
        for (verdict, _), group in groups.items()
    ]
    if planned > len(ended):
        causes.append(Cause(verdict="unknown", cause=why_not_started(record), count=planned - len(ended), trials=[]))
    return sorted(causes, key=lambda cause: (cause.verdict, -cause.count))


def _first_folders(trials: list[ev.TrialEnded]) -> list[str]:
    return [trial.folder for trial in trials if trial.folder][:MOST_LINKED]
