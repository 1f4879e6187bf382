"""A campaign's part of the report."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from qualify.base import stats
from qualify.campaign.checks import TrialCounts, tally, trials_to_settle, why_not_started
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.report.model import Cause, Distribution, RuleRate, Trials

MOST_LINKED = 5
BINS = 20


def summarise_trials(record: Record) -> Trials | None:
    planned = record.first(ev.CampaignPlanned)
    if planned is None:
        return None
    seen, ended = tally(record), sorted(record.all(ev.TrialEnded), key=lambda trial: trial.number)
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
        pass_k={str(k): stats.pass_power(seen.ok, seen.planned, k) for k in (1, 2, 5, 10, 20) if k <= seen.planned},
        latency_s=_spread([trial.duration_s for trial in measured]),
        cost_usd=_spread([trial.committed_nanousd / 1e9 for trial in measured]),
        failed_calls=sum(trial.attempts - trial.completed_calls for trial in ended),
        causes=_causes(record, ended, seen.planned),
        rules=[_rate(rule, title, ended, seen.planned) for rule, title in planned.rules.items()],
    )


def _rate(rule: str, title: str, ended: Sequence[ev.TrialEnded], planned: int) -> RuleRate:
    verdicts = Counter(trial.rules.get(rule) for trial in ended)
    seen = TrialCounts(planned, verdicts["ok"], verdicts["fail"])
    counts = {"ok": seen.ok, "fail": seen.fail, "unknown": seen.unknown}
    return RuleRate(id=rule, title=title, pass_rate=seen.ok / planned, lower_bound=seen.lower_bound, **counts)


def _spread(values: list[float]) -> Distribution | None:
    if not values:
        return None
    values.sort()
    bins, width = [0] * BINS, values[-1] / BINS or 1
    for value in values:
        bins[min(BINS - 1, int(value / width))] += 1
    p50, p90, p99 = (stats.percentile(values, percent) for percent in (50, 90, 99))
    return Distribution(p50=p50, p90=p90, p99=p99, max=values[-1], histogram=bins)


def _causes(record: Record, ended: Sequence[ev.TrialEnded], planned: int) -> list[Cause]:
    """Causes that differ only in their numbers and ids are one cause, but a status code is part of it."""
    groups: dict[tuple[ev.Verdict, str], list[ev.TrialEnded]] = defaultdict(list)
    for trial in ended:
        if trial.verdict != "ok":
            groups[trial.verdict, re.sub(r"(HTTP \d+)|[\w.]*\d[\w.]*", r"\1", trial.cause)].append(trial)
    causes = [
        Cause(verdict=verdict, cause=group[0].cause, count=len(group), trials=_linked(group))
        for (verdict, _), group in groups.items()
    ]
    if planned > len(ended):
        causes.append(Cause(verdict="unknown", cause=why_not_started(record), count=planned - len(ended), trials=[]))
    return sorted(causes, key=lambda cause: (cause.verdict, -cause.count))


def _linked(trials: list[ev.TrialEnded]) -> list[str]:
    return [trial.folder for trial in trials if trial.folder][:MOST_LINKED]
